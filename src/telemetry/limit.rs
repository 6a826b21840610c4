//! The limits at which the relay refuses something.

use std::fmt;

/// It prints as `(limits.KEY)`. A refusal ends with that, which tells an operator what to raise,
/// and is how the refusals of the core, which knows no metrics, are counted.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limit(&'static str);

impl Limit {
    pub const SOCKETS: Self = Self("sockets");
    pub const UNAUTHENTICATED_SOCKETS: Self = Self("unauthenticated_sockets");
    pub const CONNECTIONS: Self = Self("connections");
    pub const REVOCATIONS: Self = Self("revocations");
    pub const MESSAGE_BYTES: Self = Self("message_bytes");
    pub const MESSAGE_ENTRIES: Self = Self("message_entries");
    pub const TICK_BYTES: Self = Self("tick_bytes");
    pub const TICK_ENTRIES: Self = Self("tick_entries");
    pub const INPUT_BYTES: Self = Self("input_bytes");
    pub const INPUTS_PER_SECOND: Self = Self("inputs_per_second");
    /// A viewer's or a world's.
    pub const ACTIVITY_BYTES: Self = Self("activity_bytes");
    /// The timeout.
    pub const HANDSHAKE: Self = Self("handshake");

    pub(super) const ALL: [Self; 16] = [
        Self("worlds"),
        Self("world.entities"),
        Self("world.viewers"),
        Self("payload_bytes"),
        Self::SOCKETS,
        Self::UNAUTHENTICATED_SOCKETS,
        Self::CONNECTIONS,
        Self::REVOCATIONS,
        Self::MESSAGE_BYTES,
        Self::MESSAGE_ENTRIES,
        Self::TICK_BYTES,
        Self::TICK_ENTRIES,
        Self::INPUT_BYTES,
        Self::INPUTS_PER_SECOND,
        Self::ACTIVITY_BYTES,
        Self::HANDSHAKE,
    ];

    pub(super) fn key(self) -> &'static str {
        self.0
    }

    pub fn named_by(refusal: &str) -> Option<Self> {
        let (_, key) = refusal.strip_suffix(')')?.rsplit_once("(limits.")?;
        Self::ALL.into_iter().find(|limit| limit.0 == key)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(limits.{})", self.0)
    }
}
