//! How frames leave the core.

use std::time::Duration;

/// The core's end of one connection. Its methods run on compute threads, and must never block.
pub trait FrameSink: Send {
    /// Whether the client is keeping up. While it is not, state is held back; events, messages
    /// and leaves are still sent, up to [`Limits::backlog_bytes`](crate::Limits::backlog_bytes).
    fn is_ready(&mut self, now: Duration) -> bool;

    /// The highest input sequence that has come in.
    fn inputs_received(&self) -> u64;

    /// When the viewer's last connection on another node ended, if it has had one of late.
    fn moved_at(&self) -> Option<Duration> {
        None
    }

    /// Takes one frame, as pieces to be joined. Every frame must reach the client, in order.
    fn send(&mut self, pieces: &[&[u8]], sequence: u64, now: Duration);

    /// Asks for the memory that the connection takes, each time that it has been served. A sink that
    /// returns false must end its client and drop all later frames, because its view is forgotten.
    fn reserve(&mut self, _bytes: usize) -> bool {
        true
    }

    /// A sink that also carries datagrams returns their path. Whether it does must never change.
    fn datagram_path(&mut self) -> Option<DatagramPath> {
        None
    }

    /// Takes one datagram, which may be lost, repeated or reordered. Dropping beats queueing.
    fn send_datagram(&mut self, _datagram: &[u8], _now: Duration) {}
}

/// How a sink's datagrams are doing now.
#[derive(Debug, Clone, Copy)]
pub struct DatagramPath {
    /// The largest datagram that the path carries.
    pub max_bytes: usize,
    /// What congestion control allows, which lowers the viewer's byte budget. 0 is unlimited.
    pub bytes_per_second: u32,
    /// The client has acknowledged every frame up to this sequence.
    pub frames_acked: u64,
}
