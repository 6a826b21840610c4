//! Decides whether there is room for more records, in the byte budget and in the backlog.

use viewcast_wire::Record;

use super::PackInput;
use super::budget::{Allowance, ByteBudget};
use super::buffer::FrameBuffer;
use crate::encode::Delivery;
use crate::sink::{DatagramPath, FrameSink};
use crate::stats::Stats;

/// A ready sink may just have stalled, so one revision sends it at most this beyond its budget.
const MAX_URGENT_BYTES: usize = 4 * 1024 * 1024;

/// What a connection's room depends on, from one revision to the next.
#[derive(Default)]
pub(super) struct Flow {
    pub budget: ByteBudget,
    /// The bytes sent since the sink was last ready.
    backlog_bytes: usize,
    /// The client has been told `Missed` since the sink was last ready.
    overflowed: bool,
}

pub(super) struct Output<'a> {
    pub buffer: &'a mut FrameBuffer,
    pub stats: &'a mut Stats,
    pub path: Option<DatagramPath>,
    pub sink_is_ready: bool,
    /// The sink is ready, and the revision is not coalesced.
    pub takes_state: bool,
    pub allowance: Allowance,
    /// Those of the buffer's bytes that count against the allowance.
    pub state_bytes: usize,
    flow: &'a mut Flow,
    backlog_limit: usize,
}

impl<'a> Output<'a> {
    #[inline]
    pub fn new(
        &PackInput { context, relevance, delivery, .. }: &PackInput<'_>,
        sink: &mut impl FrameSink,
        flow: &'a mut Flow,
        buffer: &'a mut FrameBuffer,
        stats: &'a mut Stats,
    ) -> Self {
        let path = if delivery == Delivery::Lossy { sink.datagram_path() } else { None };
        let rates = [relevance.bytes_per_second(), path.map_or(0, |path| path.bytes_per_second)];
        let rate = rates.into_iter().filter(|&rate| rate != 0).min().unwrap_or(0);
        let sink_is_ready = sink.is_ready(context.now);
        if sink_is_ready {
            flow.backlog_bytes = 0;
            flow.overflowed = false;
        }
        stats.viewers_skipped += u64::from(!sink_is_ready);
        buffer.clear();
        Self {
            buffer,
            stats,
            path,
            sink_is_ready,
            takes_state: sink_is_ready && !context.coalesce,
            allowance: flow.budget.refill(rate, relevance.world.declaration.tick_rate, context.now),
            state_bytes: 0,
            flow,
            backlog_limit: context.backlog_bytes,
        }
    }

    pub fn has_budget(&self) -> bool {
        self.flow.budget.is_limited()
    }

    pub fn has_allowance(&self) -> bool {
        (self.state_bytes as i64) < self.allowance.bytes
    }

    pub fn backlog_is_full(&self) -> bool {
        match self.sink_is_ready {
            true => self.buffer.len() - self.state_bytes >= MAX_URGENT_BYTES,
            false => self.flow.backlog_bytes + self.buffer.len() >= self.backlog_limit,
        }
    }

    /// Writes an event or a message. If the backlog is full, the client is told that it missed it.
    pub fn send_once(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.backlog_is_full() {
            self.stats.events_missed += 1;
            if !std::mem::replace(&mut self.flow.overflowed, true) {
                self.buffer.record(Record::Missed);
            }
        } else {
            self.stats.events_sent += 1;
            self.buffer.add(write);
        }
    }

    /// Charges the connection for the revision's frames and datagrams.
    pub fn charge(self, bytes: usize) {
        self.stats.frame_bytes += bytes as u64;
        self.flow.budget.spend(self.state_bytes, bytes - self.state_bytes);
        if !self.sink_is_ready {
            self.flow.backlog_bytes += bytes;
        }
    }
}
