//! Finds events that would be lost between passes, because their entities are not in view yet.

use super::candidate::{Candidate, CandidateFlags};
use super::rules::Relevance;
use crate::view::View;

/// Whether an entity with an event for the viewer would enter if it were ranked now.
pub(super) fn lacks_event_source(relevance: &Relevance<'_>, view: &View) -> bool {
    // In a crowd most are over budget, so only the best of each class is ranked.
    let mut best: Vec<Candidate> = Vec::new();
    let mut is_due = false;
    relevance.near(&relevance.changes.event_grid, |slots| {
        for &slot in slots {
            let source = Candidate::of(relevance, slot, false);
            let rival = best.iter_mut().find(|rival| rival.class_index == source.class_index);
            let is_outdone = source.is(CandidateFlags::RANKED)
                && rival.as_ref().is_some_and(|rival| rival.key() <= source.key());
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
                Some(rival) => *rival = source,
                None => best.push(source),
            }
        }
    });
    is_due || best.iter().any(|source| is_within_budget(source, relevance, view))
}

fn budget(candidate: &Candidate, relevance: &Relevance<'_>) -> usize {
    relevance.world.declaration.classes[usize::from(candidate.class_index)].budget as usize
}

/// The answer may be true for a source that a pass then cuts, but is never false for one that a
/// pass would admit.
fn is_within_budget(source: &Candidate, relevance: &Relevance<'_>, view: &View) -> bool {
    let (budget, key) = (budget(source, relevance), source.key());
    let is_ahead = |rival: Candidate| {
        rival.competes() & (rival.class_index == source.class_index) & (rival.key() < key)
    };
    let rivals = view
        .entries()
        .iter()
        .map(|entry| Candidate::of(relevance, entry.slot, entry.has_entered()));
    // The avatar, and what the viewer pins or follows, look like rivals and take no budget.
    let exempt = relevance.exempt_from_range().count();
    view.entries().len() < budget
        || rivals.map(|rival| usize::from(is_ahead(rival))).sum::<usize>() < budget + exempt
}
