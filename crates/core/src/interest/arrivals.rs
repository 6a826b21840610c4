//! Children that appear under an entity in view. They take no budget and share their parent's
//! verdict, so they enter without a pass, whatever the size of the view.

use super::rules::{Relevance, Verdict};
use crate::apply::ChangeSet;
use crate::view::{View, ViewEntry};

/// Adds an entry for each such child that the viewer may see, and for its descendants.
/// No entity in view may have the `RELEVANCE` flag, or the parents' entries could be wrong.
pub(super) fn find(relevance: &Relevance<'_>, view: &View, found: &mut Vec<ViewEntry>) {
    let Relevance { entities, changes, world, .. } = relevance;
    let entry_under = |parent: ViewEntry| {
        move |slot| {
            let enters =
                view.get(slot).is_none() && relevance.evaluate(slot, false) == Verdict::AsParent;
            enters.then(|| ViewEntry::new(slot, parent.score, parent.shift, world.revision))
        }
    };
    view.for_each_dirty(
        entities,
        ChangeSet::RELEVANCE_DIRTY,
        &changes.relevance_dirty,
        |&parent| {
            found.extend(changes.relevance_children(parent.slot).filter_map(entry_under(parent)));
        },
    );
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(entities.children_of(parent.slot).filter_map(entry_under(parent)));
        next += 1;
    }
}
