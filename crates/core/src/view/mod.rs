//! The entities that one client should have. `interest` chooses them, and `pack` sends them.

mod entry;
mod runs;

use std::collections::BTreeMap;

pub(crate) use entry::{Progress, ViewEntry};
pub(crate) use runs::Run;

use crate::collections::MultiMap;
use crate::config::Access;
use crate::ids::{Revision, Slot};
use crate::world::{Compaction, DirtyFlags, Entities};
use runs::Runs;

#[derive(Default)]
pub(crate) struct View {
    /// Sorted by slot.
    entries: Vec<ViewEntry>,
    runs: Runs,
    runs_are_valid: bool,
    /// The hierarchy as the client has been told it, which the world may since have changed.
    parents: BTreeMap<Slot, Slot>,
    children: MultiMap<Slot, Slot>,
}

impl View {
    #[inline]
    pub fn entries(&self) -> &[ViewEntry] {
        &self.entries
    }

    /// Roughly the memory that the view takes.
    #[inline]
    pub fn bytes(&self) -> usize {
        /// A child is in two trees, whose nodes may be half empty.
        const CHILD_BYTES: usize = 4 * size_of::<(Slot, Slot)>();
        self.entries.capacity() * size_of::<ViewEntry>()
            + self.runs.bytes()
            + self.parents.len() * CHILD_BYTES
    }

    pub fn index_of(&self, slot: Slot) -> Option<usize> {
        self.entries.binary_search_by_key(&slot, |entry| entry.slot).ok()
    }

    /// Does `index_of`, at once if the entry is at `guess`. Leaves `guess` at the entry after it.
    #[inline]
    pub fn index_from(&self, guess: &mut usize, slot: Slot) -> Option<usize> {
        if self.entries.get(*guess).is_none_or(|entry| entry.slot != slot) {
            *guess = self.index_of(slot)?;
        }
        *guess += 1;
        Some(*guess - 1)
    }

    pub fn get(&self, slot: Slot) -> Option<&ViewEntry> {
        self.index_of(slot).map(|index| &self.entries[index])
    }

    /// Whether the client has the entity.
    pub fn has_entered(&self, slot: Slot) -> bool {
        self.get(slot).is_some_and(ViewEntry::has_entered)
    }

    pub fn children_of(&self, parent: Slot) -> impl Iterator<Item = Slot> {
        self.children.get(parent)
    }

    /// Visits in order the entries whose entities have any of `flags`, given the sorted list of
    /// all such entities. The search starts from whichever list is shorter.
    pub fn for_each_dirty(
        &self,
        entities: &Entities,
        flags: DirtyFlags,
        dirty: &[Slot],
        visit: impl FnMut(&ViewEntry),
    ) {
        const SEARCH_COST: usize = 8;
        if dirty.len() * SEARCH_COST < self.entries.len() {
            dirty.iter().filter_map(|&slot| self.get(slot)).for_each(visit);
        } else if !dirty.is_empty() {
            self.entries.iter().filter(|entry| entities.has(entry.slot, flags)).for_each(visit);
        }
    }

    /// `lanes` has a bit for each lane that the world has.
    #[inline]
    pub fn runs(&mut self, lanes: u16, scratch: &mut Vec<Run>) -> &Runs {
        if !std::mem::replace(&mut self.runs_are_valid, true) {
            self.runs.rebuild(&self.entries, lanes, scratch);
        }
        &self.runs
    }

    /// Reads what a revision without a pass will, for [`prefetch`](crate::prefetch::prefetch).
    pub fn prefetch_keys(&self) -> impl Iterator<Item = u32> {
        self.runs.prefetch_keys()
    }

    /// `edit` must return true if it made any entry stale. Returns what `edit` did.
    #[inline]
    pub fn edit(&mut self, edit: impl FnOnce(&mut [ViewEntry]) -> bool) -> bool {
        let made_stale = edit(&mut self.entries);
        self.runs_are_valid &= !made_stale;
        made_stale
    }

    /// Adds entries for slots that have none.
    pub fn admit(&mut self, newcomers: &mut [ViewEntry]) {
        newcomers.sort_unstable_by_key(|entry| entry.slot);
        let entries = &mut self.entries;
        let mut unmoved = entries.len();
        if entries.capacity() - unmoved < newcomers.len() {
            // Views are many and their sizes steady, so doubling would waste a lot.
            entries.reserve_exact(newcomers.len() + unmoved / 16);
        }
        entries.extend_from_slice(newcomers);
        for (earlier, &newcomer) in newcomers.iter().enumerate().rev() {
            let index = entries[..unmoved].partition_point(|entry| entry.slot < newcomer.slot);
            entries.copy_within(index..unmoved, index + earlier + 1);
            entries[index + earlier] = newcomer;
            unmoved = index;
        }
        debug_assert!(entries.is_sorted_by(|entry, next| entry.slot < next.slot));
    }

    /// Drops the entries of the sorted `slots`, none of which the client may still have.
    pub fn dismiss(&mut self, slots: &[Slot]) {
        let (entries, mut kept, mut next) = (&mut self.entries, 0, 0);
        for &slot in slots {
            let gap = next + entries[next..].iter().take_while(|entry| entry.slot < slot).count();
            debug_assert!(entries[gap].slot == slot && !entries[gap].has_entered());
            entries.copy_within(next..gap, kept);
            kept += gap - next;
            next = gap + 1;
        }
        entries.drain(kept..next);
        if entries.capacity() > 2 * entries.len() + 64 {
            entries.shrink_to_fit();
        }
    }

    pub fn compact(&mut self, compaction: &Compaction) {
        let new = |slot| compaction.new_slot(slot);
        self.entries.iter_mut().for_each(|entry| entry.slot = new(entry.slot));
        self.parents = self.parents.iter().map(|(&child, &at)| (new(child), new(at))).collect();
        compaction.follow_both(&mut self.children);
        self.runs_are_valid = false;
    }

    /// Notes that the client has been sent an enter or an update.
    pub fn mark_sent(&mut self, index: usize, access: Access, present: Revision, in_lanes: bool) {
        self.entries[index].mark_sent(access, present, in_lanes);
        self.runs_are_valid = false;
    }

    /// Notes that the client has been sent a leave. The entity enters again unless it is dismissed.
    pub fn mark_left(&mut self, index: usize, present: Revision) {
        let ViewEntry { slot, score, shift, .. } = self.entries[index];
        debug_assert!(self.children_of(slot).next().is_none(), "children leave first");
        self.entries[index] = ViewEntry::new(slot, score, shift, present);
        self.set_parent(slot, None);
        self.runs_are_valid = false;
    }

    /// Notes the parent that the client has been told for `child`.
    pub fn set_parent(&mut self, child: Slot, parent: Option<Slot>) {
        debug_assert!(parent.is_none_or(|parent| self.has_entered(parent)), "parents enter first");
        let old = self.parents.remove(&child);
        self.parents.extend(parent.map(|parent| (child, parent)));
        self.children.rekey(child, old, parent);
    }
}
