//! Viewers' `hidden` lists. Unlike a grant, an id stays in one when its entity is removed.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use viewcast_wire::Slot;

use super::Entities;
use super::entity::Change;

/// One viewer's list.
#[derive(Debug, Default)]
pub(crate) struct Hidden {
    /// Sorted.
    ids: Vec<u64>,
    /// The removed ids that this step has taken off the list, sorted. Their removed entities
    /// stay hidden, or tidying the list would show where each one ended.
    former: Vec<u64>,
}

impl Hidden {
    pub fn ids(&self) -> &[u64] {
        &self.ids
    }

    #[inline]
    pub fn covers(&self, slot: Slot, entities: &Entities) -> bool {
        let has = |ids: &[u64]| !ids.is_empty() && ids.binary_search(&entities[slot].id).is_ok();
        has(&self.ids) || (has(&self.former) && entities.has(slot, Change::REMOVED))
    }

    /// Returns whether that changed anything. `ids` are sorted.
    pub(super) fn replace(
        &mut self,
        ids: Vec<u64>,
        is_removed: impl Fn(&u64) -> bool,
        counts: &mut HiddenCounts,
    ) -> bool {
        if ids == self.ids {
            return false;
        }
        counts.subtract(self);
        self.former.extend(std::mem::replace(&mut self.ids, ids).into_iter().filter(is_removed));
        self.former.sort();
        self.former.dedup();
        counts.add(self);
        true
    }

    pub(super) fn forget_removed(&mut self) {
        self.former.clear();
    }
}

/// By entity id, how many declared viewers have it in their list.
#[derive(Default)]
pub(super) struct HiddenCounts(HashMap<u64, usize>);

impl HiddenCounts {
    pub fn is_hidden_from_anyone(&self, id: u64) -> bool {
        self.0.contains_key(&id)
    }

    pub fn subtract(&mut self, list: &Hidden) {
        for &id in &list.ids {
            if let Entry::Occupied(mut count) = self.0.entry(id) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }

    fn add(&mut self, list: &Hidden) {
        list.ids.iter().for_each(|&id| *self.0.entry(id).or_default() += 1);
    }
}
