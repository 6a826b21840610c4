//! One WebTransport session with one stream, on a QUIC connection of its own.
//!
//! It is what the relay and `viewcast-client` share, and is of no use alone.

mod congestion;
mod datagrams;
mod dial;
mod messages;
mod pins;
mod session;

use std::{sync::Arc, time::Duration};

use quinn::{AckFrequencyConfig, TransportConfig};

pub use datagrams::Datagrams;
pub use dial::Trust;
pub use messages::{Messages, ReadError};
pub use pins::Pins;
pub use session::{Error, Lifeline, Session};

/// The protocol that TLS negotiates.
pub const ALPN: &[u8] = b"h3";

/// What both ends set alike. Windows, buffers and timeouts are for each to add.
pub fn transport_config() -> TransportConfig {
    // A tick's packets come together, and one ack does for up to four. Browsers may ignore this.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(3u32.into());
    let mut config = TransportConfig::default();
    config
        // HTTP/3's control stream, two for QPACK, and one that a browser may open to test us.
        .max_concurrent_uni_streams(4u32.into())
        // With the usual 333 ms, one lost packet of the handshake would cost a second.
        .initial_rtt(Duration::from_millis(100))
        .ack_frequency_config(Some(acks))
        .congestion_controller_factory(Arc::new(congestion::Factory));
    config
}
