//! Viewers' `hidden` lists. Unlike a grant, an id stays in one when its entity is removed.

use viewcast_wire::Slot;

use super::{DirtyFlags, Entities};
use crate::collections::Counts;
use crate::ids::EntityId;

/// One viewer's list.
#[derive(Debug, Default)]
pub(crate) struct Hidden {
    /// The hidden ids, sorted.
    ids: Vec<EntityId>,
    /// The removed ids that this revision has taken off the list, sorted. Their removed entities
    /// stay hidden, or tidying the list would show where each one ended.
    former: Vec<EntityId>,
}

impl Hidden {
    pub fn ids(&self) -> &[EntityId] {
        &self.ids
    }

    #[inline]
    pub fn covers(&self, slot: Slot, entities: &Entities) -> bool {
        let has =
            |ids: &[EntityId]| !ids.is_empty() && ids.binary_search(&entities[slot].id).is_ok();
        has(&self.ids) || (has(&self.former) && entities.has(slot, DirtyFlags::REMOVED))
    }

    /// Hides the sorted `ids`. Returns whether anything changed.
    pub fn replace(
        &mut self,
        ids: Vec<EntityId>,
        is_removed: impl Fn(&EntityId) -> bool,
        counts: &mut HiddenCounts,
    ) -> bool {
        if ids == self.ids {
            return false;
        }
        counts.subtract(self);
        self.former.extend(std::mem::replace(&mut self.ids, ids).into_iter().filter(is_removed));
        self.former.sort();
        self.former.dedup();
        self.ids.iter().for_each(|&id| counts.0.increment(id));
        true
    }

    pub fn forget_removed(&mut self) {
        self.former.clear();
    }
}

/// How many declared viewers have each id in their list.
#[derive(Default)]
pub(crate) struct HiddenCounts(Counts<EntityId>);

impl HiddenCounts {
    pub fn is_hidden_from_anyone(&self, id: EntityId) -> bool {
        self.0.get(id) > 0
    }

    pub fn subtract(&mut self, list: &Hidden) {
        list.ids.iter().for_each(|&id| self.0.decrement(id));
    }
}
