//! The order in which entities are listed, page by page, while the world changes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::ids::{Seat, Slot};

const FREE: Slot = Slot(u32::MAX);

#[derive(Default)]
pub(crate) struct Seats {
    /// Each seat has its entity's slot here, or `FREE`.
    holders: Vec<Slot>,
    /// The lowest is used first, so that a listing has few gaps to step over.
    free: BinaryHeap<Reverse<Seat>>,
}

impl Seats {
    /// Every seat in use is under this.
    pub fn end(&self) -> usize {
        self.holders.len()
    }

    /// The seats in `range` that are in use, each with its entity.
    pub fn holders(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Slot)> {
        let all = (range.start..range.end.min(self.end())).map(|at| (at, self.holders[at]));
        all.filter(|&(_, holder)| holder != FREE)
    }

    pub(super) fn take(&mut self, holder: Slot) -> Seat {
        let taken = self.free.pop().map(|Reverse(free)| free).unwrap_or_else(|| {
            self.holders.push(FREE);
            Seat(self.holders.len() as u32 - 1)
        });
        self.holders[taken.0 as usize] = holder;
        taken
    }

    pub(super) fn release(&mut self, seat: Seat) {
        self.holders[seat.0 as usize] = FREE;
        self.free.push(Reverse(seat));
    }

    /// Gives the entities' new slots to their seats, and forgets the free ones at the end.
    pub(super) fn compact(&mut self, in_slot_order: impl Iterator<Item = Seat>) {
        let mut end = 0;
        for (slot, seat) in (0..).map(Slot).zip(in_slot_order) {
            self.holders[seat.0 as usize] = slot;
            end = end.max(seat.0 + 1);
        }
        if (end as usize) < self.end() {
            self.holders.truncate(end as usize);
            self.holders.shrink_to_fit();
            self.free.retain(|Reverse(free)| free.0 < end);
            self.free.shrink_to_fit();
        }
    }
}
