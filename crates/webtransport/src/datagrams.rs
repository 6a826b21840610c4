//! A session's unreliable datagrams.

use bytes::Bytes;
use web_transport_proto::VarInt;

use crate::congestion::HEADROOM_BYTES;
use crate::session::SESSION_ID;

/// Every datagram starts with a quarter of its session's id.
const PREFIX: [u8; 1] = [SESSION_ID / 4];

/// Sends and receives a session's datagrams.
#[derive(Debug, Clone)]
pub struct Datagrams(pub(crate) quinn::Connection);

impl Datagrams {
    /// The largest datagram that the path carries now, or `None` if the peer takes none.
    pub fn max_bytes(&self) -> Option<usize> {
        self.0.max_datagram_size()?.checked_sub(PREFIX.len())
    }

    /// The rate of one congestion window for each round trip. It is never 0.
    pub fn bytes_per_second(&self) -> u32 {
        let path = self.0.stats().path;
        let window = path.cwnd.saturating_sub(HEADROOM_BYTES);
        ((window as f64 / path.rtt.as_secs_f64()) as u32).max(1)
    }

    /// The free bytes in the queue of datagrams that congestion control has not let out yet.
    pub fn room(&self) -> usize {
        self.0.datagram_send_buffer_space()
    }

    /// Sends without waiting. A full queue drops its oldest datagram, and a failure counts as a loss.
    pub fn send(&self, datagram: &[u8]) {
        let _ = self.0.send_datagram([&PREFIX, datagram].concat().into());
    }

    /// Returns `Ok(None)` for a datagram of another session. This is cancel safe.
    pub async fn receive(&self) -> Result<Option<Bytes>, quinn::ConnectionError> {
        let mut datagram = self.0.read_datagram().await?;
        let quarter = VarInt::decode(&mut datagram).ok().map(VarInt::into_inner);
        Ok((quarter == Some(PREFIX[0].into())).then_some(datagram))
    }
}
