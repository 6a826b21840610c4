//! The gather floor: the least that any relay must do to hand every viewer its bytes.
//!
//! It makes one copy of run-time length for each visible pair, from one shared arena into the
//! viewer's own buffer, and writes exactly as many bytes as that viewer's frames had. All else is
//! in its favour: views are in arena order, lengths are predictable, and there is no span table.

use std::hint::black_box;

use anyhow::Result;
use viewcast_testkit::bench::BenchWorld;
use viewcast_wire::Record;

#[derive(Default)]
struct View {
    /// The slots in view, in ascending order.
    slots: Vec<u32>,
    bytes: usize,
    buffer: Vec<u8>,
}

#[derive(Default)]
pub struct Floor {
    views: Vec<View>,
    arena: Vec<u8>,
    /// The distance from one entity's record in the arena to the next.
    stride: usize,
}

impl Floor {
    /// Takes every viewer's visible set and byte count from the frames in its buffer.
    pub fn follow(&mut self, bench: &mut BenchWorld) -> Result<()> {
        self.views.resize_with(bench.viewers as usize, View::default);
        for (viewer, view) in (0..).zip(&mut self.views) {
            let buffer = bench.buffer(viewer);
            for frame in buffer.frames() {
                for record in frame?.records {
                    view.note(record?);
                }
            }
            view.bytes = buffer.byte_count();
            view.buffer.clear();
            view.buffer.reserve(view.bytes);
        }

        self.stride = self.bytes().div_ceil(self.pairs().max(1));
        let ends = self.views.iter().filter_map(|view| {
            let last = *view.slots.last()? as usize;
            Some(last * self.stride + view.bytes / view.slots.len() + 1)
        });
        self.arena.resize(ends.max().unwrap_or(0), 1);
        Ok(())
    }

    pub fn pairs(&self) -> usize {
        self.views.iter().map(|view| view.slots.len()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.views.iter().map(|view| view.bytes).sum()
    }

    /// Does the work that is timed, and returns the number of bytes written.
    pub fn gather(&mut self) -> usize {
        let (arena, stride) = (self.arena.as_slice(), self.stride);
        let mut written = 0;
        for view in self.views.iter_mut().filter(|view| !view.slots.is_empty()) {
            let length = view.bytes / view.slots.len();
            let (longer, shorter) = view.slots.split_at(view.bytes % view.slots.len());
            // A local lets the compiler keep the buffer's length in a register.
            let mut buffer = std::mem::take(&mut view.buffer);
            for (slots, length) in [(longer, length + 1), (shorter, length)] {
                for &slot in slots {
                    buffer.extend_from_slice(&arena[slot as usize * stride..][..length]);
                }
            }
            view.buffer = buffer;
            written += black_box(&view.buffer).len();
        }
        written
    }
}

impl View {
    fn note(&mut self, record: Record<'_>) {
        match record {
            Record::Enter { slot, .. } => {
                let place = self.slots.partition_point(|&held| held < slot.0);
                self.slots.insert(place, slot.0);
            }
            Record::Leave { slot, .. } => self.slots.retain(|&held| held != slot.0),
            _ => {}
        }
    }
}
