//! One WebTransport session with one stream, on a QUIC connection of its own.
//!
//! The relay and `viewcast-client` share this crate, which is of no use alone.
//!
//! It uses `web-transport-proto` for the bytes, but not the session of `web-transport-quinn`. That
//! session reads the request stream in a task of its own, with no limit and a warning for each
//! unknown capsule, so a peer without a token could burn CPU and flood the log. The relay must count
//! that stream against the client's rate limit, and must own every task to free its port on stopping.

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
pub use pins::{PROVIDER, Pins};
pub use session::{Error, Session, SessionGuard};

/// The protocol that TLS negotiates.
pub const ALPN: &[u8] = b"h3";

/// The settings that both ends share. Each end adds its own windows, buffers and timeouts.
pub fn transport_config() -> TransportConfig {
    // A tick's packets come together, and one ack does for up to four. Browsers may ignore this.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(3u32.into());
    let mut config = TransportConfig::default();
    config
        // HTTP/3 has a control stream and two for QPACK, and a browser may open a reserved one.
        .max_concurrent_uni_streams(4u32.into())
        // With the usual 333 ms, one lost packet of the handshake would cost a second.
        .initial_rtt(Duration::from_millis(100))
        .ack_frequency_config(Some(acks))
        .congestion_controller_factory(Arc::new(congestion::Factory));
    config
}
