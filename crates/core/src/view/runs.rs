//! A view's current entries as runs of consecutive slots, each of which is one copy from a lane.

use std::hint::select_unpredictable;

use super::ViewEntry;
use crate::config::Access;
use crate::encode::{LANES, OWNER_LANE, TEAM_LANE};
use crate::ids::Slot;
use crate::prefetch;
use crate::world::MAX_SLOTS;

/// A first slot and a count, in 32 bits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run(u32);

impl Run {
    const COUNT_BITS: u32 = 32 - MAX_SLOTS.ilog2();
    const MAX_COUNT: u32 = (1 << Self::COUNT_BITS) - 1;

    pub fn first(self) -> Slot {
        Slot(self.0 >> Self::COUNT_BITS)
    }

    pub fn count(self) -> u32 {
        self.0 & Self::MAX_COUNT
    }
}

#[derive(Default)]
pub(crate) struct Runs {
    /// The runs of each lane in turn.
    runs: Vec<Run>,
    lane_ends: [u32; LANES],
}

impl Runs {
    #[inline]
    pub fn in_lane(&self, lane: usize) -> &[Run] {
        let start = lane.checked_sub(1).map_or(0, |before| self.lane_ends[before]);
        &self.runs[start as usize..self.lane_ends[lane] as usize]
    }

    pub(super) fn bytes(&self) -> usize {
        self.runs.capacity() * size_of::<Run>()
    }

    /// Reads each cache line, for [`prefetch`](prefetch::prefetch).
    pub(super) fn prefetch_keys(&self) -> impl Iterator<Item = u32> {
        prefetch::lines(&self.runs).map(|run| run.0)
    }

    pub(super) fn rebuild(&mut self, entries: &[ViewEntry], lanes: u16, scratch: &mut Vec<Run>) {
        scratch.resize(scratch.len().max(3 * entries.len() + 1), Run(0));
        let mut count = 0;
        for (lane, end) in self.lane_ends.iter_mut().enumerate() {
            let out = &mut scratch[count..];
            count += match lane {
                _ if lanes >> lane & 1 == 0 => 0,
                TEAM_LANE => find_runs(entries, out, |entry| entry.access >= Access::Team),
                OWNER_LANE => find_runs(entries, out, |entry| entry.access == Access::Owner),
                _ => find_runs(entries, out, |entry| usize::from(entry.sent_shift) == lane),
            };
            *end = count as u32;
        }
        self.runs.clear();
        if !(count..=2 * count + 64).contains(&self.runs.capacity()) {
            self.runs = Vec::with_capacity(count + count / 8);
        }
        self.runs.extend_from_slice(&scratch[..count]);
    }
}

/// Writes the runs of the current entries in a lane, and returns their number.
/// Whether an entry extends a run is too irregular to branch on.
#[inline]
fn find_runs(
    entries: &[ViewEntry],
    out: &mut [Run],
    in_lane: impl Fn(&ViewEntry) -> bool,
) -> usize {
    let (mut count, mut run, mut next_slot) = (0, 0u32, u32::MAX);
    for entry in entries {
        let (slot, is_member) = (entry.slot.0, entry.is_current() & in_lane(entry));
        let extends = (slot == next_slot) & (run & Run::MAX_COUNT < Run::MAX_COUNT);
        run = select_unpredictable(extends, run.wrapping_add(1), slot << Run::COUNT_BITS | 1);
        next_slot = select_unpredictable(is_member, slot + 1, u32::MAX);
        count += usize::from(is_member & !extends);
        // An entry outside the lane writes past the end, where the next run will go.
        out[count - usize::from(is_member)] = Run(run);
    }
    count
}
