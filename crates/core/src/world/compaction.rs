//! Closes the gaps that removed entities leave, so that a world's memory and time follow its size.

use crate::collections::MultiMap;
use crate::ids::Slot;

/// New slots for all entities, in the same order as the old, so whatever is sorted by slot stays so.
/// Clients keep what they have, since handles do not change.
pub(crate) struct Compaction {
    /// Each old slot has its new one here, or `FREE`.
    new_slots: Vec<u32>,
}

const FREE: u32 = u32::MAX;

impl Compaction {
    /// `taken` are the slots in use, in order.
    pub(super) fn new(slot_count: usize, taken: impl Iterator<Item = Slot>) -> Self {
        let mut new_slots = vec![FREE; slot_count];
        (0..).zip(taken).for_each(|(new, old)| new_slots[old.0 as usize] = new);
        Self { new_slots }
    }

    fn is_free(&self, old: Slot) -> bool {
        self.new_slots[old.0 as usize] == FREE
    }

    pub fn new_slot(&self, old: Slot) -> Slot {
        debug_assert!(!self.is_free(old), "nothing refers to a free slot between revisions");
        Slot(self.new_slots[old.0 as usize])
    }

    pub fn follow(&self, slot: &mut Option<Slot>) {
        *slot = slot.map(|slot| self.new_slot(slot));
    }

    /// Follows the values of an index.
    pub fn follow_values<K: Ord + Copy>(&self, index: &mut MultiMap<K, Slot>) {
        index.0 = index.0.iter().map(|&(key, slot)| (key, self.new_slot(slot))).collect();
    }

    /// Follows the keys and the values of an index.
    pub fn follow_both(&self, index: &mut MultiMap<Slot, Slot>) {
        index.0 = index.0.iter().map(|&(a, b)| (self.new_slot(a), self.new_slot(b))).collect();
    }

    /// Drops the free slots from an array that is indexed by slot, and gives their memory back.
    pub fn shrink<T>(&self, by_slot: &mut Vec<T>) {
        let mut new_slots = self.new_slots.iter();
        by_slot.retain(|_| new_slots.next() != Some(&FREE));
        by_slot.shrink_to_fit();
    }
}
