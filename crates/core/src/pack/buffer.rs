//! One viewer's records for one revision, and where to cut them into frames.

use std::ops::Range;

use arrayvec::ArrayVec;
use viewcast_wire::{FRAME_BYTES, FrameHeader, Record};

use crate::encode::{Arena, PADDING};
use crate::ids::Slot;
use crate::view::Run;

/// Room before the first record for its frame's header.
const HEADROOM: usize = FrameHeader::MAX_BYTES;
const RECORD_BYTES: usize = FRAME_BYTES - HEADROOM;
/// This many bytes after the used ones can always be written to.
const WINDOW_BYTES: usize = FRAME_BYTES + PADDING;
/// A run of only a motion or two fits in this.
const MOTION_BYTES: usize = 16;
/// A run this long goes to the sink straight from its arena.
const BORROW_BYTES: usize = 2048;
const MAX_PIECES: usize = 2 * (FRAME_BYTES / BORROW_BYTES) + 1;
/// Memory beyond this is given back after an unusually large revision.
const KEPT_BYTES: usize = 1 << 20;

/// A stretch of the buffer that is left unwritten, and the span of a lane's arena that fills it.
struct BorrowedSpan {
    at: usize,
    lane: usize,
    span: Range<usize>,
}

#[derive(Default)]
pub(super) struct FrameBuffer {
    /// The vector is always longer than `used`, so that copies need not grow it and may overrun.
    bytes: Vec<u8>,
    used: usize,
    /// Where each frame after the first starts.
    cuts: Vec<usize>,
    borrowed: Vec<BorrowedSpan>,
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
        self.borrowed.clear();
        self.reserve(RECORD_BYTES);
    }

    /// The size of the records so far.
    pub fn len(&self) -> usize {
        self.used - HEADROOM
    }

    /// Forgets all but the first `len` bytes, which must end where an `add` did.
    pub fn truncate(&mut self, len: usize) {
        self.used = HEADROOM + len;
        self.cuts.retain(|&cut| cut < HEADROOM + len);
        self.borrowed.retain(|borrowed| borrowed.at < HEADROOM + len);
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

    #[inline]
    fn append(&mut self, records: &[u8]) {
        let at = self.advance(records.len());
        self.bytes[at..self.used].copy_from_slice(records);
    }

    /// Takes `len` bytes, in a new frame if they do not fit the last, and returns where they start.
    #[inline]
    fn advance(&mut self, len: usize) -> usize {
        if len > self.room() {
            if self.used > self.frame_start() {
                self.cuts.push(self.used);
            }
            self.reserve(len.max(RECORD_BYTES));
        }
        self.used += len;
        self.used - len
    }

    /// Copies the runs' fragments, but may stop once the buffer has more than `limit` bytes.
    pub fn gather(&mut self, lane: usize, arena: &Arena, mut runs: &[Run], limit: usize) {
        while !runs.is_empty() && self.len() <= limit {
            let room = self.room();
            let window = self.bytes[self.used..].first_chunk_mut().expect("a frame is reserved");
            let (copied, bytes) = copy_short_runs(arena, runs, window, room);
            self.used += bytes;
            runs = &runs[copied..];
            if let Some(&run) = runs.split_off_first() {
                self.copy_run(lane, arena, run);
            }
        }
    }

    #[inline]
    fn copy_run(&mut self, lane: usize, arena: &Arena, run: Run) {
        let (mut first, mut left) = (run.first(), run.count());
        while left > 0 {
            let (mut span, mut count) = (arena.span(first, left), left);
            if span.len() > self.room() {
                let (ends, frame_end) =
                    (&arena.starts[first.0 as usize + 1..], span.start + self.room());
                count = ends[..left as usize]
                    .partition_point(|&end| end as usize <= frame_end)
                    .max(1) as u32;
                span = arena.span(first, count);
            }
            if span.len() < BORROW_BYTES {
                self.append(&arena.bytes[span]);
            } else {
                let at = self.advance(span.len());
                self.borrowed.push(BorrowedSpan { at, lane, span });
            }
            first = Slot(first.0 + count);
            left -= count;
        }
    }

    /// Hands over each frame, in pieces. `header` is told whether more frames follow.
    pub fn finish(
        &mut self,
        lanes: &[Arena],
        mut header: impl FnMut(bool) -> FrameHeader,
        mut send: impl FnMut(&[&[u8]], &FrameHeader),
    ) {
        let (mut start, mut borrowed) = (HEADROOM, self.borrowed.iter().peekable());
        for end in self.cuts.iter().copied().chain([self.used]) {
            let header = header(end < self.used);
            self.pending.clear();
            header.encode(&mut self.pending);
            // The header overwrites the tail of the frame before, which has been sent.
            start -= self.pending.len();
            self.bytes[start..][..self.pending.len()].copy_from_slice(&self.pending);

            let mut pieces = ArrayVec::<&[u8], MAX_PIECES>::new();
            while let Some(BorrowedSpan { at, lane, span }) =
                borrowed.next_if(|borrowed| borrowed.at < end)
            {
                pieces.extend([&self.bytes[start..*at], &lanes[*lane].bytes[span.clone()]]);
                start = at + span.len();
            }
            pieces.push(&self.bytes[start..end]);
            send(&pieces, &header);
            start = end;
        }
    }

    /// All the records in one piece, and where in that each frame ends.
    pub fn whole(&mut self, lanes: &[Arena]) -> (&[u8], impl Iterator<Item = usize>) {
        for BorrowedSpan { at, lane, span } in self.borrowed.drain(..) {
            self.bytes[at..][..span.len()].copy_from_slice(&lanes[lane].bytes[span]);
        }
        let ends = self.cuts.iter().copied().chain([self.used]).map(|end| end - HEADROOM);
        (&self.bytes[HEADROOM..self.used], ends)
    }

    fn frame_start(&self) -> usize {
        self.cuts.last().copied().unwrap_or(HEADROOM)
    }

    /// What the last frame can still take.
    fn room(&self) -> usize {
        (self.frame_start() + RECORD_BYTES).saturating_sub(self.used)
    }

    fn reserve(&mut self, bytes: usize) {
        self.bytes.resize(self.bytes.len().max(self.used + bytes + WINDOW_BYTES), 0);
    }
}

/// The loop that most of a tick is spent in. Copies runs until one is longer than [`PADDING`] or
/// does not fit in `room`, and returns their number and size.
#[inline(never)]
fn copy_short_runs(
    arena: &Arena,
    runs: &[Run],
    out: &mut [u8; WINDOW_BYTES],
    room: usize,
) -> (usize, usize) {
    let (starts, bytes) = (arena.starts.as_slice(), arena.bytes.as_slice());
    let runs = &runs[..runs.len().min(room / PADDING)];
    let mut used = 0;
    for (index, run) in runs.iter().enumerate() {
        let first = run.first().0 as usize;
        let Some(&to) = starts.get(first + run.count() as usize) else { return (index, used) };
        let from = starts[first] as usize;
        let len = to as usize - from;
        let Some(padded) = bytes.get(from..from + PADDING) else { return (index, used) };
        // A fixed length is a few instructions, where a variable one is a call and branches.
        // The remainder changes nothing, and spares a bounds check.
        let out = &mut out[used % FRAME_BYTES..][..PADDING];
        out[..MOTION_BYTES].copy_from_slice(&padded[..MOTION_BYTES]);
        if len > MOTION_BYTES {
            if len > PADDING {
                return (index, used);
            }
            out.copy_from_slice(padded);
        }
        used += len;
    }
    (runs.len(), used)
}
