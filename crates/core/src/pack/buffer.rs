//! One viewer's records for one revision, and where to cut them into frames.

use std::ops::Range;

use arrayvec::ArrayVec;
use viewcast_wire::{Cursor, FRAME_BYTES, FrameHeader, Handle, HeaderCoder, Record};

use crate::encode::Arena;
use crate::ids::Slot;

/// Room before the first record for its frame's header.
const HEADROOM: usize = FrameHeader::MAX_BYTES;
const RECORD_BYTES: usize = FRAME_BYTES - HEADROOM;
/// A stretch this long goes to the sink straight from its arena.
const BORROW_BYTES: usize = 2048;
const MAX_PIECES: usize = 2 * (FRAME_BYTES / BORROW_BYTES) + 1;
/// Memory beyond this is given back after an unusually large revision.
const KEPT_BYTES: usize = 1 << 20;

/// A stretch of the buffer that is left unwritten, and the span of an arena that fills it.
struct BorrowedSpan {
    at: usize,
    arena: usize,
    span: Range<usize>,
}

/// The buffer as it was between two records.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    used: usize,
    cursor: Cursor,
}

#[derive(Default)]
pub(super) struct FrameBuffer {
    /// The vector is always longer than `used`, so that copies need not grow it.
    bytes: Vec<u8>,
    used: usize,
    cursor: Cursor,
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
        self.cursor = Cursor::default();
        self.cuts.clear();
        self.borrowed.clear();
        self.reserve(RECORD_BYTES);
    }

    /// The size of the records so far.
    pub fn len(&self) -> usize {
        self.used - HEADROOM
    }

    pub fn mark(&self) -> Mark {
        Mark { used: self.used, cursor: self.cursor }
    }

    /// Forgets the records that came after the mark.
    pub fn rewind(&mut self, Mark { used, cursor }: Mark) {
        (self.used, self.cursor) = (used, cursor);
        self.cuts.retain(|&cut| cut < used);
        self.borrowed.retain(|borrowed| borrowed.at < used);
    }

    /// Adds records that must stay in one frame, and returns their size.
    #[inline]
    pub fn add(&mut self, write: impl FnOnce(&mut Cursor, &mut Vec<u8>)) -> usize {
        let mut pending = std::mem::take(&mut self.pending);
        pending.clear();
        write(&mut self.cursor, &mut pending);
        self.append(&pending);
        self.pending = pending;
        self.pending.len()
    }

    #[inline]
    pub fn record(&mut self, record: Record<'_>) -> usize {
        self.add(|cursor, out| record.encode(cursor, out))
    }

    /// Adds records that have no handle.
    #[inline]
    pub fn append(&mut self, records: &[u8]) {
        let at = self.advance(records.len());
        self.bytes[at..self.used].copy_from_slice(records);
    }

    /// Adds one entity's shared records under this viewer's handle for it.
    #[inline]
    pub fn add_shared(&mut self, records: &[u8], handle: Handle) {
        let rest = self.add_head(records, handle);
        self.bytes[self.used - rest.len()..self.used].copy_from_slice(rest);
    }

    /// Does `add_shared`, but only makes room for what follows the handle, and returns that.
    #[inline]
    fn add_head<'a>(&mut self, records: &'a [u8], handle: Handle) -> &'a [u8] {
        let (tag, rest) = Cursor::split(records);
        self.pending.clear();
        self.cursor.put(tag, handle, &mut self.pending);
        let at = self.advance(self.pending.len() + rest.len());
        match self.pending[..] {
            [tag, step] => self.bytes[at..at + 2].copy_from_slice(&[tag, step]),
            _ => self.bytes[at..][..self.pending.len()].copy_from_slice(&self.pending),
        }
        rest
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

    /// Copies the fragments of `count` entities, whose slots and handles count up from the first's.
    /// One alone must have a fragment. Does nothing once the buffer has more than `limit` bytes.
    #[inline]
    pub fn copy_fragments(
        &mut self,
        arenas: &[Arena],
        index: usize,
        (first, first_handle): (Slot, Handle),
        count: u32,
        limit: usize,
    ) {
        let (arena, alone) = (&arenas[index], [first]);
        let slots = if count == 1 { &alone } else { arena.slots_among(first, count) };
        let handle = |slot: Slot| Handle(first_handle.0 + (slot.0 - first.0));
        let Some((&slot, mut others)) = slots.split_first().filter(|_| self.len() <= limit) else {
            return;
        };
        let span = arena.span(slot);
        let rest = self.add_head(&arena.bytes[span.clone()], handle(slot));
        self.fill(arena, index, span.end - rest.len()..span.end);

        // The steps between the others' handles are those between their slots, as in the arena.
        while let Some(&next) = others.first().filter(|_| self.len() <= limit) {
            let start = arena.span(next).start;
            let fitting =
                others.partition_point(|&slot| arena.span(slot).end - start <= self.room());
            let last = others[fitting.max(1) - 1];
            self.advance(arena.span(last).end - start);
            self.fill(arena, index, start..arena.span(last).end);
            self.cursor = Cursor(handle(last));
            others = &others[fitting.max(1)..];
        }
    }

    /// Fills the bytes that were taken last.
    #[inline]
    fn fill(&mut self, arena: &Arena, index: usize, span: Range<usize>) {
        let at = self.used - span.len();
        if span.len() < BORROW_BYTES {
            self.bytes[at..self.used].copy_from_slice(&arena.bytes[span]);
        } else {
            self.borrowed.push(BorrowedSpan { at, arena: index, span });
        }
    }

    /// Hands over each frame, in pieces. `header` is told the last one, and whether more frames follow.
    #[inline]
    pub fn finish(
        &mut self,
        arenas: &[Arena],
        headers: &mut HeaderCoder,
        mut header: impl FnMut(FrameHeader, bool) -> FrameHeader,
        mut send: impl FnMut(&[&[u8]], u64),
    ) {
        let (mut start, mut borrowed) = (HEADROOM, self.borrowed.iter().peekable());
        for end in self.cuts.iter().copied().chain([self.used]) {
            let header = header(headers.last(), end < self.used);
            self.pending.clear();
            headers.encode(header, &mut self.pending);
            // The header overwrites the tail of the frame before, which has been sent.
            start -= self.pending.len();
            self.bytes[start..][..self.pending.len()].copy_from_slice(&self.pending);

            let mut pieces = ArrayVec::<&[u8], MAX_PIECES>::new();
            while let Some(BorrowedSpan { at, arena, span }) =
                borrowed.next_if(|borrowed| borrowed.at < end)
            {
                pieces.extend([&self.bytes[start..*at], &arenas[*arena].bytes[span.clone()]]);
                start = at + span.len();
            }
            pieces.push(&self.bytes[start..end]);
            send(&pieces, header.sequence);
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
        self.bytes.resize(self.bytes.len().max(self.used + bytes), 0);
    }
}
