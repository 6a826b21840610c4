//! Which of an `https://` URL's two transports has the head start.

use std::time::Duration;

use super::{Error, Transport};

/// A session that is lost this young casts doubt on its path. Noticing the loss takes 10 s of it.
const PROBATION: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lead {
    WebTransport,
    Fallback,
}

impl Lead {
    /// Some paths let QUIC's handshake through and then drop UDP. WebTransport would win every race
    /// there, and never carry a game.
    pub fn after(transport: Transport, error: &Error, lasted: Duration) -> Self {
        if transport == Transport::WebTransport && error.is_path_failure() && lasted < PROBATION {
            Self::Fallback
        } else {
            Self::WebTransport
        }
    }
}

#[cfg(test)]
mod tests {
    use viewcast_wire::{Close, CloseReason, Retry};

    use super::*;

    #[test]
    fn the_fallback_leads_only_after_a_young_session_is_lost() {
        let (lost, young) = (Error::ended(), PROBATION / 2);
        let closed = Error::Closed(Close::new(CloseReason::Unknown, Retry::WithFreshToken, ""));
        assert_eq!(Lead::after(Transport::WebTransport, &lost, young), Lead::Fallback);
        assert_eq!(Lead::after(Transport::WebTransport, &lost, PROBATION), Lead::WebTransport);
        assert_eq!(Lead::after(Transport::WebTransport, &closed, young), Lead::WebTransport);
        assert_eq!(Lead::after(Transport::WebSocket, &lost, young), Lead::WebTransport);
    }
}
