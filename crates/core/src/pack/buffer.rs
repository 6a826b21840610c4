//! One viewer's records for one step, and where to cut them into frames.

use viewcast_wire::{FRAME_BYTES, FrameHeader, Record, Slot};

use crate::fragments::{Arena, PADDING};
use crate::view::Run;

/// Room before the first record for its frame's header.
const HEADROOM: usize = FrameHeader::MAX_BYTES;
const RECORD_BYTES: usize = FRAME_BYTES - HEADROOM;
/// Memory beyond this is given back after an unusually large step.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct FrameBuffer {
    /// Always longer than what is used, so that copies need not grow it and may overrun.
    bytes: Vec<u8>,
    used: usize,
    /// Where each frame after the first starts.
    cuts: Vec<usize>,
    /// Records are encoded here first, to learn their size.
    pending: Vec<u8>,
}

impl FrameBuffer {
    pub fn clear(&mut self) {
        if self.bytes.len() > KEPT_BYTES {
            *self = Self::default();
        }
        self.used = HEADROOM;
        self.cuts.clear();
        self.reserve(RECORD_BYTES);
    }

    /// Bytes of records.
    pub fn len(&self) -> usize {
        self.used - HEADROOM
    }

    /// Forgets all but the first `len` bytes, which must end where an `add` did.
    pub fn truncate(&mut self, len: usize) {
        self.used = HEADROOM + len;
        self.cuts.retain(|&cut| cut < HEADROOM + len);
    }

    /// Adds records that must stay in one frame, and returns their size.
    #[inline]
    pub fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let mut pending = std::mem::take(&mut self.pending);
        pending.clear();
        write(&mut pending);
        self.append(&pending);
        self.pending = pending;
        self.pending.len()
    }

    #[inline]
    pub fn record(&mut self, record: Record<'_>) {
        self.add(|out| record.encode(out));
    }

    fn append(&mut self, records: &[u8]) {
        if records.len() > self.room() {
            if self.used > self.frame_start() {
                self.cuts.push(self.used);
            }
            self.reserve(records.len().max(RECORD_BYTES));
        }
        self.bytes[self.used..][..records.len()].copy_from_slice(records);
        self.used += records.len();
    }

    /// Copies the runs' fragments. May stop early once there are more than `limit` bytes in all.
    pub fn gather(&mut self, arena: &Arena, mut runs: &[Run], limit: usize) {
        if arena.starts.is_empty() {
            return;
        }
        while !runs.is_empty() && self.len() <= limit {
            let window = self.used..self.used + self.room() + PADDING;
            let (copied, bytes) = copy_runs(arena, runs, &mut self.bytes[window]);
            self.used += bytes;
            runs = &runs[copied..];
            if let Some(&run) = runs.split_off_first() {
                self.split_across_frames(arena, run);
            }
        }
    }

    fn split_across_frames(&mut self, arena: &Arena, run: Run) {
        let (mut first, mut left) = (run.first(), run.count());
        while left > 0 {
            let ends = &arena.starts[first.0 as usize + 1..][..left as usize];
            let frame_end = arena.span(first, 0).start + self.room();
            let count = ends.partition_point(|&end| end as usize <= frame_end).max(1) as u32;
            self.append(&arena.bytes[arena.span(first, count)]);
            (first, left) = (Slot(first.0 + count), left - count);
        }
    }

    /// Hands over each frame. `header` is told whether more follow.
    pub fn finish(
        &mut self,
        mut header: impl FnMut(bool) -> FrameHeader,
        mut send: impl FnMut(&[u8], &FrameHeader),
    ) {
        let mut start = HEADROOM;
        for end in self.cuts.iter().copied().chain([self.used]) {
            let header = header(end < self.used);
            self.pending.clear();
            header.encode(&mut self.pending);
            // Over the tail of the frame before, which has been sent.
            let frame = &mut self.bytes[start - self.pending.len()..end];
            frame[..self.pending.len()].copy_from_slice(&self.pending);
            send(frame, &header);
            start = end;
        }
    }

    fn frame_start(&self) -> usize {
        self.cuts.last().copied().unwrap_or(HEADROOM)
    }

    /// What the last frame can still take.
    fn room(&self) -> usize {
        (self.frame_start() + RECORD_BYTES).saturating_sub(self.used)
    }

    fn reserve(&mut self, bytes: usize) {
        self.bytes.resize(self.bytes.len().max(self.used + bytes + PADDING), 0);
    }
}

/// The loop that most of a tick is spent in. Copies as many whole runs as fit before `out`'s
/// last [`PADDING`] bytes, and returns their number and size.
#[inline(never)]
fn copy_runs(arena: &Arena, runs: &[Run], out: &mut [u8]) -> (usize, usize) {
    let (starts, bytes) = (arena.starts.as_slice(), arena.bytes.as_slice());
    let mut used = 0;
    for (index, run) in runs.iter().enumerate() {
        let first = run.first().0 as usize;
        let (to, from) = (starts[first + run.count() as usize] as usize, starts[first] as usize);
        let len = to - from;
        if used + len + PADDING > out.len() {
            return (index, used);
        }
        // A fixed length is a few instructions, where a variable one is a call and branches.
        out[used..used + PADDING].copy_from_slice(&bytes[from..from + PADDING]);
        if len > PADDING {
            out[used..used + len].copy_from_slice(&bytes[from..to]);
        }
        used += len;
    }
    (runs.len(), used)
}
