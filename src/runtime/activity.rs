//! The joins, inputs and leaves that a world's publisher has not read yet, in order.

use std::collections::{HashMap, VecDeque, hash_map::Entry};

use viewcast_proto::{ViewerEvent, viewer_event::Event};

use crate::Limits;

/// One response stays far under the 4 MiB that gRPC clients accept by default.
const BATCH_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct Activity {
    events: VecDeque<ViewerEvent>,
    bytes: usize,
    /// By viewer rather than by connection, so that reconnecting earns no more room.
    bytes_by_viewer: HashMap<u64, usize>,
}

fn weight(event: &ViewerEvent) -> usize {
    let data = if let Some(Event::Input(input)) = &event.event { input.data.len() } else { 0 };
    size_of::<ViewerEvent>() + data
}

impl Activity {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether the viewer may add one more event.
    pub fn has_room(&self, viewer: u64, limits: &Limits) -> bool {
        let own = self.bytes_by_viewer.get(&viewer).copied().unwrap_or(0);
        own < limits.viewer_activity_bytes && self.bytes < limits.world_activity_bytes
    }

    pub fn push(&mut self, event: ViewerEvent) {
        self.bytes += weight(&event);
        *self.bytes_by_viewer.entry(event.viewer).or_default() += weight(&event);
        self.events.push_back(event);
    }

    /// The oldest events: none only if there are none.
    pub fn take_batch(&mut self) -> Vec<ViewerEvent> {
        let (mut batch, floor) = (Vec::new(), self.bytes.saturating_sub(BATCH_BYTES));
        while self.bytes > floor
            && let Some(event) = self.events.pop_front()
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
        for event in std::mem::take(self).events {
            let is_input = matches!(event.event, Some(Event::Input(_)));
            if is_input && is_connected(event.viewer, event.connection) {
                self.push(event);
            }
        }
    }
}
