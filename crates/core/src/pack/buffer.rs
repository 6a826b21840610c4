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
    bytes: Vec<u8>,
    /// Where each frame after the first starts.
    cuts: Vec<usize>,
    header: Vec<u8>,
}

impl FrameBuffer {
    pub fn clear(&mut self) {
        self.bytes.resize(HEADROOM, 0);
        self.bytes.shrink_to(KEPT_BYTES);
        self.cuts.clear();
    }

    /// Bytes of records.
    pub fn len(&self) -> usize {
        self.bytes.len() - HEADROOM
    }

    /// Forgets all but the first `len` bytes, which must end where an `add` did.
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(HEADROOM + len);
        self.cuts.retain(|&cut| cut < HEADROOM + len);
    }

    /// Adds records that must stay in one frame, and returns their size.
    #[inline]
    pub fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let (start, frame_start) = (self.bytes.len(), self.frame_start());
        write(&mut self.bytes);
        let end = self.bytes.len();
        if end - frame_start > RECORD_BYTES && frame_start < start && start < end {
            self.cuts.push(start);
        }
        end - start
    }

    #[inline]
    pub fn record(&mut self, record: Record<'_>) {
        self.add(|out| record.encode(out));
    }

    /// Copies the runs' fragments: the loop that most of a tick is spent in.
    /// May stop early once there are more than `limit` bytes in all.
    pub fn gather(&mut self, arena: &Arena, runs: &[Run], limit: usize) {
        if arena.starts.is_empty() {
            return;
        }
        let mut frame_end = self.frame_start() + RECORD_BYTES;
        for run in runs {
            let first = run.first().0 as usize;
            let (from, to) =
                (arena.starts[first] as usize, arena.starts[first + run.count() as usize] as usize);
            let end = self.bytes.len() + (to - from);
            if end > frame_end {
                for slot in (first as u32..).take(run.count() as usize) {
                    self.add(|out| out.extend_from_slice(arena.fragment(Slot(slot))));
                }
                if self.len() > limit {
                    return;
                }
                frame_end = self.frame_start() + RECORD_BYTES;
            } else if to - from <= PADDING {
                // A fixed length is two instructions, where a variable one is a call and branches.
                self.bytes.extend_from_slice(&arena.bytes[from..from + PADDING]);
                self.bytes.truncate(end);
            } else {
                self.bytes.extend_from_slice(&arena.bytes[from..to]);
            }
        }
    }

    /// Hands over each frame. `header` is told whether more follow.
    pub fn finish(
        &mut self,
        mut header: impl FnMut(bool) -> FrameHeader,
        mut send: impl FnMut(&[u8], &FrameHeader),
    ) {
        let mut start = HEADROOM;
        for end in self.cuts.iter().copied().chain([self.bytes.len()]) {
            let header = header(end < self.bytes.len());
            self.header.clear();
            header.encode(&mut self.header);
            // Over the tail of the frame before, which has been sent.
            let frame = &mut self.bytes[start - self.header.len()..end];
            frame[..self.header.len()].copy_from_slice(&self.header);
            send(frame, &header);
            start = end;
        }
    }

    fn frame_start(&self) -> usize {
        self.cuts.last().copied().unwrap_or(HEADROOM)
    }
}
