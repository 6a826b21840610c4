//! The joins, inputs and leaves that a world's publisher has not read yet, in order.

use std::collections::{HashMap, VecDeque, hash_map::Entry};

use viewcast_proto::{ViewerEvent, viewer_event::Event};

use crate::Limits;

/// One response stays far under the 4 MiB that gRPC clients accept by default.
const BATCH_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub(crate) struct UpstreamQueue {
    /// Each with its serial.
    events: VecDeque<(u64, ViewerEvent)>,
    pushed: u64,
    bytes: usize,
    /// By viewer rather than by connection, so that reconnecting earns no more room.
    bytes_by_viewer: HashMap<u64, usize>,
}

fn weight(event: &ViewerEvent) -> usize {
    let data = if let Some(Event::Input(input)) = &event.event { input.data.len() } else { 0 };
    size_of::<ViewerEvent>() + data
}

impl UpstreamQueue {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_any_of(&self, viewer: u64) -> bool {
        self.bytes_by_viewer.contains_key(&viewer)
    }

    /// Whether the viewer may add one more event.
    pub fn has_room(&self, viewer: u64, limits: &Limits) -> bool {
        let own = self.bytes_by_viewer.get(&viewer).copied().unwrap_or(0);
        own < limits.activity_bytes && self.bytes < limits.world_activity_bytes
    }

    /// That of the event which is pushed next, from 1.
    pub fn next_serial(&self) -> u64 {
        self.pushed + 1
    }

    /// Whether the event of this serial has left the queue.
    pub fn has_passed(&self, serial: u64) -> bool {
        self.events.front().is_none_or(|&(oldest, _)| oldest > serial)
    }

    pub fn push(&mut self, event: ViewerEvent) {
        self.pushed += 1;
        self.queue(self.pushed, event);
    }

    fn queue(&mut self, serial: u64, event: ViewerEvent) {
        self.bytes += weight(&event);
        *self.bytes_by_viewer.entry(event.viewer).or_default() += weight(&event);
        self.events.push_back((serial, event));
    }

    /// The oldest events: none only if there are none.
    fn batch(&self) -> impl Iterator<Item = &ViewerEvent> {
        let mut bytes = 0;
        let events = self.events.iter().map(|(_, event)| event);
        events.take_while(move |event| (bytes < BATCH_BYTES, bytes += weight(event)).0)
    }

    pub fn peek_batch(&self) -> Vec<ViewerEvent> {
        self.batch().cloned().collect()
    }

    pub fn take_batch(&mut self) -> Vec<ViewerEvent> {
        self.take(self.batch().count())
    }

    pub fn take(&mut self, count: usize) -> Vec<ViewerEvent> {
        let mut batch = Vec::with_capacity(count);
        while batch.len() < count
            && let Some((_, event)) = self.events.pop_front()
        {
            self.bytes -= weight(&event);
            if let Entry::Occupied(mut own) = self.bytes_by_viewer.entry(event.viewer) {
                *own.get_mut() -= weight(&event);
                if *own.get() == 0 {
                    own.remove();
                }
            }
            batch.push(event);
        }
        batch
    }

    /// For a new publisher, which is told who is connected: keeps only those connections' inputs.
    pub fn keep_inputs_of(&mut self, is_connected: impl Fn(u64, u64) -> bool) {
        let emptied = Self { pushed: self.pushed, ..Self::default() };
        for (serial, event) in std::mem::replace(self, emptied).events {
            let is_input = matches!(event.event, Some(Event::Input(_)));
            if is_input && is_connected(event.viewer, event.connection) {
                self.queue(serial, event);
            }
        }
    }
}
