//! One connection of a viewer, as the core holds it.

use std::{sync::Arc, time::Duration};

use viewcast_core::DatagramPath;

use super::{admission::Admission, sessions::Applicant};
use crate::clock::now;
use crate::outbox::Outbox;

/// The roster has a copy too, whose figures stay as they started.
#[derive(Clone)]
pub(crate) struct ClientSink {
    pub connection: u64,
    pub admission: Admission,
    pub link: Arc<Outbox>,
    pub since: Duration,
    /// The link's last answer. Asking it again could change its mind.
    pub was_ready: bool,
    pub frames_sent: u64,
    pub bytes_sent: u64,
}

impl ClientSink {
    pub fn new(applicant: &Applicant, connection: u64, admission: Admission) -> Self {
        let (link, since) = (applicant.link.clone(), applicant.since);
        Self { connection, admission, link, since, was_ready: true, frames_sent: 0, bytes_sent: 0 }
    }
}

impl viewcast_core::FrameSink for ClientSink {
    fn is_ready(&mut self, now: Duration) -> bool {
        self.was_ready = self.link.is_ready(now);
        self.was_ready
    }

    fn inputs_received(&self) -> u64 {
        self.link.inputs_received()
    }

    fn send(&mut self, pieces: &[&[u8]], sequence: u64, _now: Duration) {
        self.frames_sent = sequence;
        self.bytes_sent += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        // The core's time is the start of its work, which a client cannot be held to.
        self.link.send_frame(pieces, now());
    }

    fn datagram_path(&mut self) -> Option<DatagramPath> {
        self.link.datagram_path()
    }

    fn send_datagram(&mut self, datagram: &[u8], now: Duration) {
        self.bytes_sent += datagram.len() as u64;
        self.link.send_datagram(datagram, now);
    }
}
