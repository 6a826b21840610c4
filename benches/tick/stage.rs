//! A live world whose viewers' frames land in buffers.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::time::{ClockId, clock_gettime};
use viewcast_core::{ConnectionId, Declaration, FrameSink, Limits, Packing, Replicator, ViewerId};
use viewcast_proto as proto;
use viewcast_wire::{Frame, RelayMessage};

/// Runs `work`, and says how many milliseconds of this thread's CPU time it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    let result = work();
    let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
    (result, spent.tv_sec as f64 * 1e3 + spent.tv_nsec as f64 / 1e6)
}

/// One viewer's frames since they were last cleared.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl FrameSink for Buffer {
    fn is_ready(&mut self, _: Duration) -> bool {
        true
    }

    fn inputs_received(&self) -> u64 {
        0
    }

    fn send(&mut self, pieces: &[&[u8]], _: u64, _: Duration) {
        pieces.iter().for_each(|piece| self.bytes.extend_from_slice(piece));
        self.ends.push(self.bytes.len());
    }
}

impl Buffer {
    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    pub fn messages(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.bytes[start..end])
    }

    pub fn frames(&self) -> impl Iterator<Item = Result<Frame<'_>>> {
        self.messages().map(|message| match RelayMessage::decode(message)? {
            RelayMessage::Frame(frame) => Ok(frame),
            other => bail!("expected a frame, got {other:?}"),
        })
    }
}

pub struct Stage {
    pub world: Replicator<Buffer>,
    /// Their ids count from 0.
    pub viewers: u64,
    now: Duration,
}

impl Stage {
    pub fn new(world: &proto::World, viewers: u64) -> Result<Self> {
        let world = Replicator::new(Declaration::new(world)?, Limits::default());
        Ok(Self { world, viewers, now: Duration::ZERO })
    }

    pub fn connect_all(&mut self) {
        for viewer in 0..self.viewers {
            self.world.connect(ViewerId(viewer), ConnectionId(1), Buffer::default(), self.now);
        }
    }

    pub fn apply(&mut self, parts: &[proto::Tick]) -> Result<()> {
        self.now += self.world.declaration().tick_interval();
        let applied = self.world.apply(parts, self.now, Packing::Now)?;
        ensure!(applied.rejections.is_empty(), "rejected: {:?}", applied.rejections[0]);
        Ok(())
    }

    pub fn buffer(&mut self, viewer: u64) -> &mut Buffer {
        self.world.sink_mut(ViewerId(viewer)).expect("viewers stay connected")
    }

    pub fn clear_buffers(&mut self) {
        for viewer in 0..self.viewers {
            let buffer = self.buffer(viewer);
            buffer.bytes.clear();
            buffer.ends.clear();
        }
    }

    /// Ticks from one pass of a viewer to its next.
    pub fn pass_ticks(&self) -> usize {
        self.world.declaration().pass_interval_ticks() as usize
    }
}
