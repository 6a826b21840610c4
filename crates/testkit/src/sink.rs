use std::time::Duration;

use viewcast_core::{DatagramPath, FrameSink};

/// The core's end of a connection, which keeps all that it is sent.
pub struct MemorySink {
    pub ready: bool,
    /// The highest input sequence that the relay has received.
    pub inputs: u64,
    /// Each frame is here with its sequence, and each datagram with `None`.
    pub sent: Vec<(Option<u64>, Vec<u8>)>,
    pub path: Option<DatagramPath>,
}

impl FrameSink for MemorySink {
    fn is_ready(&mut self, _: Duration) -> bool {
        self.ready
    }

    fn inputs_received(&self) -> u64 {
        self.inputs
    }

    fn send(&mut self, pieces: &[&[u8]], sequence: u64, _: Duration) {
        self.sent.push((Some(sequence), pieces.concat()));
    }

    fn datagram_path(&mut self) -> Option<DatagramPath> {
        self.path
    }

    fn send_datagram(&mut self, datagram: &[u8], _: Duration) {
        assert!(self.path.is_some_and(|path| datagram.len() <= path.max_bytes));
        self.sent.push((None, datagram.to_vec()));
    }
}
