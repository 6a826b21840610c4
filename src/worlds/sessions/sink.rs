//! The core's way to one client: it takes the client's frames, and counts them for the admin API.

use std::{sync::Arc, time::Duration};

use viewcast_core::{ConnectionId, DatagramPath, FrameSink};

use super::Session;
use crate::clock::now;
use crate::outbox::Outbox;

pub(crate) struct ClientSink {
    pub connection: ConnectionId,
    pub outbox: Arc<Outbox>,
    /// The last answer of `is_ready` is kept, because asking the outbox updates its flow control.
    pub was_ready: bool,
    pub frames_sent: u64,
    pub bytes_sent: u64,
}

impl ClientSink {
    /// Returns `None` for a remote session.
    pub(super) fn of(session: &Session) -> Option<Self> {
        let (connection, outbox) = (session.connection, session.outbox()?.clone());
        Some(Self { connection, outbox, was_ready: true, frames_sent: 0, bytes_sent: 0 })
    }
}

impl FrameSink for ClientSink {
    fn is_ready(&mut self, now: Duration) -> bool {
        self.was_ready = self.outbox.is_ready(now);
        self.was_ready
    }

    fn inputs_received(&self) -> u64 {
        self.outbox.inputs_received()
    }

    fn send(&mut self, pieces: &[&[u8]], sequence: u64, _now: Duration) {
        self.frames_sent = sequence;
        self.bytes_sent += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        // The core's time is the start of its work, which a client's ack cannot be measured from.
        self.outbox.send_frame(pieces, now());
    }

    fn datagram_path(&mut self) -> Option<DatagramPath> {
        self.outbox.datagram_path()
    }

    fn send_datagram(&mut self, datagram: &[u8], now: Duration) {
        self.bytes_sent += datagram.len() as u64;
        self.outbox.send_datagram(datagram, now);
    }
}
