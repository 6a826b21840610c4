//! Fragments of records, in order of slot. They are written as if each entity's handle were its
//! slot, so that neighbours in both are a single copy.

use std::ops::Range;

use viewcast_wire::{Cursor, Handle};

use crate::collections::Trim;
use crate::ids::Slot;

/// A fragment's first tag, and where in the arena all that follows the step to its handle is.
#[derive(Clone, Copy, Default)]
struct Span {
    tag: u8,
    start: usize,
    len: u32,
}

#[derive(Default)]
pub(crate) struct Arena {
    pub bytes: Vec<u8>,
    /// The slots that have a fragment.
    slots: Vec<Slot>,
    /// Indexed by slot, and out of date for the other slots.
    spans: Vec<Span>,
    cursor: Cursor,
    /// How much of the capacity of `bytes` earlier revisions have made resident.
    touched: usize,
}

impl Arena {
    /// The slot's first tag, and all that follows the step to its handle. It must have a fragment.
    #[inline]
    pub fn fragment(&self, slot: Slot) -> (u8, Range<usize>) {
        let Span { tag, start, len } = self.spans[slot.0 as usize];
        (tag, start..start + len as usize)
    }

    /// Those of `count` slots from `first` on that have a fragment.
    pub fn slots_among(&self, first: Slot, count: u32) -> &[Slot] {
        let index = |slot: u32| self.slots.partition_point(|other| other.0 < slot);
        &self.slots[index(first.0)..index(first.0 + count)]
    }

    /// Writes the slot's fragment, and returns whether it has any bytes. Slots must rise.
    #[inline]
    pub(super) fn write(
        &mut self,
        slot: Slot,
        write: impl FnOnce(Handle, &mut Cursor, &mut Vec<u8>),
    ) -> bool {
        let start = self.bytes.len();
        write(Handle(slot.0), &mut self.cursor, &mut self.bytes);
        if self.bytes.len() == start {
            return false;
        }
        let (tag, rest) = Cursor::split(&self.bytes[start..]);
        self.spans.resize(self.spans.len().max(slot.0 as usize + 1), Span::default());
        self.spans[slot.0 as usize] =
            Span { tag, start: self.bytes.len() - rest.len(), len: rest.len() as u32 };
        self.slots.push(slot);
        true
    }

    pub(super) fn clear(&mut self) {
        self.bytes.trim();
        self.touched = self.touched.max(self.bytes.len()).min(self.bytes.capacity());
        self.bytes.clear();
        self.slots.trim();
        self.slots.clear();
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.bytes.len().max(self.touched)
            + self.slots.capacity() * size_of::<Slot>()
            + size_of_val(&self.spans[..])
    }
}
