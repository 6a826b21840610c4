//! A view's entities in the client's order, which is that of their handles.

use viewcast_wire::Handle;

use super::ViewEntry;
use super::sorted::{insert_all, remove_all};
use crate::encode::Key;
use crate::world::Compaction;

/// The two lists are apart because most ticks read only the keys.
#[derive(Default)]
pub(crate) struct Roster {
    handles: Vec<Handle>,
    keys: Vec<Key>,
}

impl Roster {
    #[inline]
    pub fn handles(&self) -> &[Handle] {
        &self.handles
    }

    #[inline]
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys.capacity() * (size_of::<Key>() + size_of::<Handle>())
    }

    /// A handle's index is short of the handle by at most the number of gaps, which is mostly small.
    #[inline]
    fn index_of(&self, handle: Handle) -> usize {
        let (count, number) = (self.handles.len(), handle.0 as usize);
        let gaps = self.handles[count - 1].0 as usize + 1 - count;
        let first = number.saturating_sub(gaps);
        first + self.handles[first..number.min(count)].partition_point(|&other| other < handle)
    }

    #[inline]
    pub(super) fn update(&mut self, entry: &ViewEntry) {
        let index = self.index_of(entry.handle);
        self.keys[index] = entry.key();
    }

    /// Gives the newcomers the lowest free handles, in their order.
    pub(super) fn admit(&mut self, newcomers: &mut [ViewEntry], indexes: &mut Vec<usize>) {
        indexes.clear();
        let mut passed = 0;
        for (earlier, newcomer) in newcomers.iter_mut().enumerate() {
            // The handles below the next gap are those that are short of no more than the gaps filled.
            let mut end = self.handles.len();
            while passed < end {
                let middle = passed.midpoint(end);
                match self.handles[middle].0 as usize <= middle + earlier {
                    true => passed = middle + 1,
                    false => end = middle,
                }
            }
            newcomer.handle = Handle((passed + earlier) as u32);
            indexes.push(passed);
        }
        insert_all(&mut self.handles, indexes, |at| newcomers[at].handle);
        insert_all(&mut self.keys, indexes, |at| newcomers[at].key());
        debug_assert!(self.handles.is_sorted_by(|handle, next| handle < next));
    }

    pub(super) fn dismiss(
        &mut self,
        handles: impl Iterator<Item = Handle>,
        indexes: &mut Vec<usize>,
    ) {
        indexes.clear();
        indexes.extend(handles.map(|handle| self.index_of(handle)));
        indexes.sort_unstable();
        remove_all(&mut self.handles, indexes);
        remove_all(&mut self.keys, indexes);
    }

    pub(super) fn compact(&mut self, compaction: &Compaction) {
        self.keys.iter_mut().for_each(|key| *key = key.with_slot(compaction.new_slot(key.slot())));
    }
}
