//! The ways in which a relay can break the protocol.

use viewcast_wire::DecodeError;

/// A message from the relay is malformed, or does not fit what came before it. The text says how.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct ProtocolError(#[from] Fault);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("{0}")]
    Unexpected(&'static str),
    #[error("frame {received} came where frame {expected} was due")]
    Sequence { expected: u64, received: u64 },
    #[error("slot {0} holds no entity")]
    UnknownSlot(u32),
    #[error("slot {0} entered twice")]
    SlotInUse(u32),
    #[error("entity {0} entered twice")]
    IdInUse(u64),
    #[error("entity {0} would be its own ancestor")]
    ParentCycle(u64),
    #[error("entity {0} left before its children")]
    ParentLeftFirst(u64),
    #[error("entity {0} has no position to add a delta to")]
    NoPosition(u64),
    #[error("entity {0} is beyond the largest coordinate")]
    TooFar(u64),
    #[error("a datagram has a record that belongs in a frame")]
    NotForDatagrams,
    #[error("the view has more than {limit} {what}")]
    OverLimit { what: &'static str, limit: usize },
}
