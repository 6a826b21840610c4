//! Finds events that would be lost between passes, because their entities are not in view yet.

use super::candidate::{Candidate, Standing};
use super::rules::Sight;
use crate::view::View;

/// Whether an entity with an event for the viewer would enter if it were ranked now.
pub(super) fn lacks_event_source(sight: &Sight<'_>, view: &View) -> bool {
    // In a crowd most are over budget, so only the best of each class is ranked.
    let mut best: Vec<Candidate> = Vec::new();
    let mut is_due = false;
    sight.near(&sight.world.news.event_grid, |slots| {
        for &slot in slots {
            let source = Candidate::of(sight, slot, false);
            let rival = best.iter_mut().find(|rival| rival.class_index == source.class_index);
            let is_outdone = source.is(Standing::RANKED)
                && rival.as_ref().is_some_and(|rival| rival.key() <= source.key());
            if is_due || !source.is(Standing::SEEN) || is_outdone {
                continue;
            }
            // One that is hidden causes no pass, or the timing of other leaves would give it away.
            let is_hidden = || sight.viewer.hidden.covers(slot, sight.entities);
            if view.find(slot).is_some() || is_hidden() || !sight.hears_from(slot) {
                continue;
            }
            match rival {
                _ if !source.is(Standing::RANKED) || budget(&source, sight) == 0 => is_due = true,
                Some(rival) => *rival = source,
                None => best.push(source),
            }
        }
    });
    is_due || best.iter().any(|source| is_within_budget(source, sight, view))
}

fn budget(candidate: &Candidate, sight: &Sight<'_>) -> usize {
    sight.world.declaration.classes[usize::from(candidate.class_index)].budget as usize
}

/// It may say yes for one that a pass then cuts, but never no for one that a pass would admit.
fn is_within_budget(source: &Candidate, sight: &Sight<'_>, view: &View) -> bool {
    let (budget, key) = (budget(source, sight), source.key());
    let is_ahead = |rival: Candidate| {
        rival.competes() & (rival.class_index == source.class_index) & (rival.key() < key)
    };
    let rivals = view.pairs.iter().map(|pair| Candidate::of(sight, pair.slot, pair.is_held()));
    // The avatar, and what the viewer pins or follows, look like rivals and take no budget.
    let exempt = sight.exempt_from_range().count();
    view.pairs.len() < budget
        || rivals.map(|rival| usize::from(is_ahead(rival))).sum::<usize>() < budget + exempt
}
