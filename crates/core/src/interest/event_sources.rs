//! Finds events that would be lost between passes, because their entities are not in view yet.

use super::candidate::{Candidate, CandidateFlags};
use super::rules::Relevance;
use crate::view::View;

/// Whether an entity with an event for the viewer would enter if it were ranked now.
pub(super) fn lacks_event_source(relevance: &Relevance<'_>, view: &View) -> bool {
    // In a crowd most are over budget, so only the best of each class is ranked.
    let mut best: Vec<Candidate> = Vec::new();
    let mut is_due = false;
    relevance.near(&relevance.changes.event_grid, |members| {
        for slot in members.iter().map(|member| member.slot) {
            let source = Candidate::of(relevance, slot, false);
            let rival = index_of_class(&best, &source);
            let is_outdone = source.is(CandidateFlags::RANKED)
                && rival.is_ok_and(|rival| best[rival].key() <= source.key());
            if is_due || !source.is(CandidateFlags::SEEN) || is_outdone {
                continue;
            }
            // A hidden entity causes no pass, or the timing of other leaves would give it away.
            let is_hidden = || relevance.viewer.hidden.covers(slot, relevance.entities);
            if view.get(slot).is_some() || is_hidden() || !relevance.has_event_from(slot) {
                continue;
            }
            match rival {
                _ if !source.is(CandidateFlags::RANKED) || budget(&source, relevance) == 0 => {
                    is_due = true
                }
                Ok(index) => best[index] = source,
                Err(index) => best.insert(index, source),
            }
        }
    });
    is_due || any_within_budget(&best, relevance, view)
}

fn budget(candidate: &Candidate, relevance: &Relevance<'_>) -> usize {
    relevance.world.declaration.classes[usize::from(candidate.class_index)].budget as usize
}

/// The answer may be true for sources that a pass then cuts, but is never false if a pass would
/// admit one. `best` has one source for each class, and is sorted by class.
fn any_within_budget(best: &[Candidate], relevance: &Relevance<'_>, view: &View) -> bool {
    if best.is_empty() || best.iter().any(|it| view.entries().len() < budget(it, relevance)) {
        return !best.is_empty();
    }
    // The avatar, and what the viewer pins or follows, take no budget. They look like rivals only
    // without children, so a secret child would show unless exactly these are left out.
    let mut exempt: Vec<_> = relevance.exempt_from_range().collect();
    exempt.sort_unstable();
    let mut ahead = vec![0; best.len()];
    for entry in view.entries().iter().filter(|entry| exempt.binary_search(&entry.slot).is_err()) {
        let rival = Candidate::of(relevance, entry.slot, entry.has_entered());
        if let Ok(index) = index_of_class(best, &rival) {
            ahead[index] += usize::from(rival.competes() & (rival.key() < best[index].key()));
        }
    }
    best.iter().zip(ahead).any(|(source, ahead)| ahead < budget(source, relevance))
}

#[inline]
fn index_of_class(sorted: &[Candidate], candidate: &Candidate) -> Result<usize, usize> {
    sorted.binary_search_by_key(&candidate.class_index, |other| other.class_index)
}
