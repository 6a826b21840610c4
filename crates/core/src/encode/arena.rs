//! One lane's fragments, in order of slot, so that neighbouring slots are a single copy.

use crate::collections::Trim;
use crate::ids::Slot;
use std::ops::Range;

/// This many bytes follow the last fragment, so that a short one can be copied at a fixed length.
pub(crate) const PADDING: usize = 64;

#[derive(Default)]
pub(crate) struct Arena {
    pub bytes: Vec<u8>,
    /// Where each slot's fragment starts, then where the last ends. A lane with no bytes has none.
    pub starts: Vec<u32>,
}

impl Arena {
    #[inline]
    pub fn span(&self, first: Slot, count: u32) -> Range<usize> {
        let start = |slot: u32| self.starts.get(slot as usize).map_or(0, |&at| at as usize);
        start(first.0)..start(first.0 + count)
    }

    #[inline]
    pub fn fragment(&self, slot: Slot) -> &[u8] {
        &self.bytes[self.span(slot, 1)]
    }

    /// Adds to the slot's fragment. Slots must come in rising order.
    #[inline]
    pub(super) fn write(
        &mut self,
        slot: Slot,
        slot_count: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) {
        if self.starts.is_empty() {
            self.starts.resize(slot_count + 1, 0);
        }
        write(&mut self.bytes);
        self.starts[slot.0 as usize + 1] = self.bytes.len() as u32;
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.starts.clear();
    }

    pub(super) fn finish(&mut self) {
        self.bytes.trim();
        if self.bytes.is_empty() {
            return self.starts.clear();
        }
        // A slot that was not written to ends where the one before it does.
        let mut end = 0;
        for start in &mut self.starts {
            end = end.max(*start);
            *start = end;
        }
        self.bytes.extend([0; PADDING]);
    }
}
