//! When to acknowledge frames.

use std::time::Duration;

use viewcast_wire::{ACK_BYTES, ACK_DELAY, ClientMessage};

#[derive(Default)]
pub(super) struct Acks {
    /// When the oldest unacknowledged frame must be acknowledged.
    pub deadline: Option<Duration>,
    pub newest_sequence: u64,
    unacked_bytes: usize,
    pub unsent: Option<ClientMessage<'static>>,
}

impl Acks {
    pub fn handle_frame(&mut self, now: Duration, bytes: usize) {
        self.deadline.get_or_insert(now + ACK_DELAY);
        self.newest_sequence += 1;
        self.unacked_bytes += bytes;
        if self.unacked_bytes >= ACK_BYTES {
            self.deadline = Some(now);
        }
        self.handle_timeout(now);
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        if self.deadline.take_if(|deadline| now >= *deadline).is_some() {
            self.unsent = Some(ClientMessage::Ack { sequence: self.newest_sequence });
            self.unacked_bytes = 0;
        }
    }
}
