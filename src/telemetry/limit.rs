//! The limits at which the relay refuses something.

use std::fmt;

/// A limit prints as `(limits.KEY)`. A refusal ends with that, to tell an operator what to raise.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limit(&'static str);

impl Limit {
    pub const MEMORY_BYTES: Self = Self("memory_bytes");
    pub const WORLDS: Self = Self("worlds");
    pub const SOCKETS: Self = Self("sockets");
    pub const UNAUTHENTICATED_SOCKETS: Self = Self("unauthenticated_sockets");
    pub const CONNECTIONS: Self = Self("connections");
    pub const REVOCATIONS: Self = Self("revocations");
    pub const MESSAGE_BYTES: Self = Self("message_bytes");
    pub const MESSAGE_ENTRIES: Self = Self("message_entries");
    pub const TICK_BYTES: Self = Self("tick_bytes");
    pub const TICK_ENTRIES: Self = Self("tick_entries");
    pub const JOINS_PER_SECOND: Self = Self("joins_per_second");
    pub const INPUT_BYTES: Self = Self("input_bytes");
    pub const INPUTS_PER_SECOND: Self = Self("inputs_per_second");
    /// This stands for both a viewer's limit and a world's.
    pub const ACTIVITY_BYTES: Self = Self("activity_bytes");
    /// This one is a timeout.
    pub const HANDSHAKE: Self = Self("handshake");

    pub(super) const ALL: [Self; 18] = [
        Self::MEMORY_BYTES,
        Self::WORLDS,
        Self(viewcast_core::Limit::Entities.key()),
        Self(viewcast_core::Limit::Viewers.key()),
        Self(viewcast_core::Limit::PayloadBytes.key()),
        Self::SOCKETS,
        Self::UNAUTHENTICATED_SOCKETS,
        Self::CONNECTIONS,
        Self::REVOCATIONS,
        Self::MESSAGE_BYTES,
        Self::MESSAGE_ENTRIES,
        Self::TICK_BYTES,
        Self::TICK_ENTRIES,
        Self::JOINS_PER_SECOND,
        Self::INPUT_BYTES,
        Self::INPUTS_PER_SECOND,
        Self::ACTIVITY_BYTES,
        Self::HANDSHAKE,
    ];

    pub fn key(self) -> &'static str {
        self.0
    }

    /// Reverses [`key`](Self::key), which is how a limit travels between nodes.
    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|limit| limit.0 == key)
    }
}

impl From<viewcast_core::Limit> for Limit {
    fn from(limit: viewcast_core::Limit) -> Self {
        Self(limit.key())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(limits.{})", self.0)
    }
}
