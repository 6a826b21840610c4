//! The core as the benchmarks measure it, with each viewer's frames landing in a buffer.
//!
//! What is timed is `#[inline]`, so that it is compiled with the benchmark that calls it.

mod check;

use std::time::Duration;

use anyhow::{Result, ensure};
use viewcast_core::{ConnectionId, Declaration, FrameSink, Limits, Packing, Replicator, ViewerId};
use viewcast_proto as proto;

pub use check::{Published, SampleChecker};

/// Runs `work`, and says how many milliseconds of this thread's CPU time it took.
#[cfg(unix)]
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    use rustix::time::{ClockId, clock_gettime};

    let start = clock_gettime(ClockId::ThreadCPUTime);
    let result = work();
    let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
    (result, spent.tv_sec as f64 * 1e3 + spent.tv_nsec as f64 / 1e6)
}

/// Windows counts a thread's CPU time in steps of 16 ms, so there it is the time that has passed.
#[cfg(not(unix))]
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = std::time::Instant::now();
    let result = work();
    (result, start.elapsed().as_secs_f64() * 1e3)
}

/// One viewer's frames since they were last cleared. Unlike a [`MemorySink`](crate::MemorySink),
/// this does not allocate for each frame, which would be most of what was measured.
#[derive(Default)]
pub struct FrameBuffer {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl FrameSink for FrameBuffer {
    #[inline]
    fn is_ready(&mut self, _: Duration) -> bool {
        true
    }

    #[inline]
    fn inputs_received(&self) -> u64 {
        0
    }

    #[inline]
    fn send(&mut self, pieces: &[&[u8]], _: u64, _: Duration) {
        pieces.iter().for_each(|piece| self.bytes.extend_from_slice(piece));
        self.ends.push(self.bytes.len());
    }
}

impl FrameBuffer {
    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    pub fn messages(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.bytes[start..end])
    }
}

pub struct BenchWorld {
    pub core: Replicator<FrameBuffer>,
    /// The number of viewers, whose ids count from 0.
    pub viewers: u64,
    now: Duration,
}

impl BenchWorld {
    pub fn new(world: &proto::World, viewers: u64) -> Result<Self> {
        let core = Replicator::new(Declaration::new(world)?, Limits::default());
        Ok(Self { core, viewers, now: Duration::ZERO })
    }

    #[inline]
    pub fn connect_all(&mut self) {
        for viewer in 0..self.viewers {
            self.core.connect(ViewerId(viewer), ConnectionId(1), FrameBuffer::default(), self.now);
        }
    }

    #[inline]
    pub fn apply(&mut self, parts: &[impl proto::AsPart]) -> Result<()> {
        self.now += self.core.declaration().tick_interval();
        let applied = self.core.apply(parts, self.now, Packing::Now)?;
        ensure!(applied.rejections.is_empty(), "rejected: {:?}", applied.rejections[0]);
        Ok(())
    }

    pub fn buffer(&mut self, viewer: u64) -> &mut FrameBuffer {
        self.core.sink_mut(ViewerId(viewer)).expect("viewers stay connected")
    }

    pub fn clear_buffers(&mut self) {
        for viewer in 0..self.viewers {
            let buffer = self.buffer(viewer);
            buffer.bytes.clear();
            buffer.ends.clear();
        }
    }

    /// Returns the number of ticks from one pass of a viewer to its next.
    pub fn pass_ticks(&self) -> usize {
        self.core.declaration().pass_interval_ticks() as usize
    }
}
