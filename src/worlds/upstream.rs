//! The joins, inputs and leaves that a world's publisher has not read yet, in order.

use std::collections::{HashMap, VecDeque, hash_map::Entry};
use std::sync::Arc;

use viewcast_core::{ConnectionId, ViewerId};
use viewcast_proto::{Disconnected, ViewerEvent, viewer_event::Event};

use super::{handle::Signals, memory::ActivityMemory};
use crate::Limits;

/// One response stays far under the 4 MiB that gRPC clients accept by default.
const BATCH_BYTES: usize = 64 * 1024;

pub(crate) struct UpstreamQueue {
    /// Each event comes with its serial number, which counts from 1.
    events: VecDeque<(u64, ViewerEvent)>,
    last_serial: u64,
    /// The publisher must hear the events up to this serial before any more answers to its ticks.
    urgent_serial: u64,
    bytes: usize,
    /// Bytes are counted by viewer rather than by connection, so reconnecting earns no more room.
    bytes_by_viewer: HashMap<ViewerId, usize>,
    viewer_limit: usize,
    world_limit: usize,
    memory: ActivityMemory,
    signals: Arc<Signals>,
}

fn weight(event: &ViewerEvent) -> usize {
    let data = if let Some(Event::Input(input)) = &event.event { input.data.len() } else { 0 };
    size_of::<ViewerEvent>() + data
}

impl UpstreamQueue {
    pub(super) fn new(limits: &Limits, signals: Arc<Signals>, memory: ActivityMemory) -> Self {
        Self {
            events: VecDeque::new(),
            last_serial: 0,
            urgent_serial: 0,
            bytes: 0,
            bytes_by_viewer: HashMap::new(),
            viewer_limit: limits.activity_bytes,
            world_limit: limits.world_activity_bytes,
            memory,
            signals,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= self.world_limit || self.memory.is_short
    }

    pub fn has_events_of(&self, viewer: ViewerId) -> bool {
        self.bytes_by_viewer.contains_key(&viewer)
    }

    pub(super) fn has_room_for(&self, viewer: ViewerId) -> bool {
        !self.is_full() && *self.bytes_by_viewer.get(&viewer).unwrap_or(&0) < self.viewer_limit
    }

    /// Returns whether the event with this serial has left the queue.
    pub fn has_passed(&self, serial: u64) -> bool {
        self.events.front().is_none_or(|&(oldest, _)| oldest > serial)
    }

    /// Makes every event that is queued now urgent.
    pub(super) fn mark_urgent(&mut self) {
        self.urgent_serial = self.last_serial;
    }

    pub(super) fn has_urgent(&self) -> bool {
        !self.has_passed(self.urgent_serial)
    }

    /// Returns the event's serial.
    pub fn push(&mut self, viewer: ViewerId, connection: ConnectionId, event: Event) -> u64 {
        self.last_serial += 1;
        let event = ViewerEvent { viewer: viewer.0, connection: connection.0, event: Some(event) };
        self.queue(self.last_serial, event);
        self.memory.follow(self.bytes);
        self.signals.upstream_pushed.notify_waiters();
        self.last_serial
    }

    pub fn push_leave(&mut self, viewer: ViewerId, connection: ConnectionId, reason: &str) {
        self.push(viewer, connection, Event::Disconnected(Disconnected { reason: reason.into() }));
    }

    fn queue(&mut self, serial: u64, event: ViewerEvent) {
        self.bytes += weight(&event);
        *self.bytes_by_viewer.entry(ViewerId(event.viewer)).or_default() += weight(&event);
        self.events.push_back((serial, event));
    }

    /// Returns the oldest events, and at least one unless the queue is empty.
    pub fn peek_batch(&self) -> impl Iterator<Item = &ViewerEvent> {
        let mut bytes = 0;
        self.events.iter().map(|(_, event)| event).take_while(move |event| {
            let has_room = bytes < BATCH_BYTES;
            bytes += weight(event);
            has_room
        })
    }

    pub(super) fn take_batch(&mut self) -> Vec<ViewerEvent> {
        self.take(self.peek_batch().count())
    }

    pub fn take(&mut self, count: usize) -> Vec<ViewerEvent> {
        let mut batch = Vec::with_capacity(count);
        while batch.len() < count
            && let Some((_, event)) = self.events.pop_front()
        {
            self.bytes -= weight(&event);
            if let Entry::Occupied(mut own) = self.bytes_by_viewer.entry(ViewerId(event.viewer)) {
                *own.get_mut() -= weight(&event);
                if *own.get() == 0 {
                    own.remove();
                }
            }
            batch.push(event);
        }
        self.memory.follow(self.bytes);
        self.signals.upstream_taken.notify_waiters();
        batch
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&ViewerEvent) -> bool) {
        self.bytes = 0;
        self.bytes_by_viewer.clear();
        for (serial, event) in std::mem::take(&mut self.events) {
            if keep(&event) {
                self.queue(serial, event);
            }
        }
        self.memory.follow(self.bytes);
    }
}
