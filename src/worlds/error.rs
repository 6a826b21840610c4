//! What can go wrong with a world, and what its clients are then told.

use std::time::Duration;

use viewcast_wire::{Close, CloseReason, Retry};

use crate::close::close;

/// Why a call failed, or a publisher's stream ended.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Error {
    /// The request was at fault.
    #[error(transparent)]
    Refused(#[from] viewcast_core::Error),
    #[error("world: no world named {0:?} is open")]
    NoWorld(String),
    #[error("a newer publisher has opened the world")]
    Fenced,
    #[error("the world was deleted")]
    Deleted,
    #[error("the world had no publisher for too long")]
    Abandoned,
    #[error("the relay is shutting down")]
    ShuttingDown,
    #[error("a fault in the relay closed the world")]
    Internal,
    /// NATS, or another node of the cluster.
    #[error("{0}")]
    Unreachable(String),
}

/// What a world's clients are told when this closes it, or keeps them from it.
impl From<&Error> for Close {
    fn from(error: &Error) -> Self {
        match error {
            Error::NoWorld(name) => close(
                CloseReason::WorldNotFound,
                format!("no game server has opened the world {name:?}"),
            ),
            Error::Deleted => close(CloseReason::WorldClosed, error),
            // Unlike a deleted world, it may well come back.
            Error::Abandoned => Self::new(
                CloseReason::WorldClosed,
                Retry::After(Duration::from_secs(5)),
                "the world's game server has gone",
            ),
            Error::ShuttingDown => close(CloseReason::ShuttingDown, error),
            Error::Unreachable(_) => close(CloseReason::CutOff, error),
            Error::Refused(viewcast_core::Error::OverLimit { .. }) => {
                close(CloseReason::Overloaded, error)
            }
            Error::Refused(_) | Error::Fenced | Error::Internal => {
                close(CloseReason::Internal, error)
            }
        }
    }
}
