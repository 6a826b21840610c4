//! What can go wrong with a world, and what its clients are then told.

use std::time::Duration;

use viewcast_wire::{Close, CloseReason, Retry};

use crate::close::close;
use crate::memory::Exhausted;
use crate::telemetry::{Limit, Telemetry};

/// A drained relay may go on turning clients away for long. Without a delay, one that has no
/// back-off of its own would ask in a tight loop.
const DRAINED_DELAY: Duration = Duration::from_millis(250);

/// Why a call failed, or a publisher's stream ended.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Invalid(String),
    /// `limit` is `None` for a bound that cannot be configured.
    #[error("{message}")]
    OverLimit { limit: Option<Limit>, message: String },
    #[error("{0}")]
    NotFound(String),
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
    /// NATS or another node of the cluster has failed.
    #[error("{0}")]
    Unreachable(String),
}

impl Error {
    /// The message ends with the limit's key, which tells an operator what to raise.
    pub fn over(limit: Limit, cause: &str) -> Self {
        Self::OverLimit { limit: Some(limit), message: format!("{cause} {limit}") }
    }

    pub fn out_of_memory(subject: &str, cause: Exhausted) -> Self {
        Self::over(Limit::MEMORY_BYTES, &format!("{subject}: {cause}"))
    }

    pub fn is_bad_request(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::OverLimit { .. } | Self::NotFound(_))
    }

    pub fn limit(&self) -> Option<Limit> {
        if let Self::OverLimit { limit, .. } = self { *limit } else { None }
    }

    pub fn count_as_bad_tick(&self, telemetry: &Telemetry) {
        telemetry.bad_tick(matches!(self, Self::OverLimit { .. }));
        if let Some(limit) = self.limit() {
            telemetry.limit_hit(limit);
        }
    }
}

impl From<viewcast_core::Error> for Error {
    fn from(error: viewcast_core::Error) -> Self {
        match error {
            viewcast_core::Error::Invalid(message) => Self::Invalid(message),
            viewcast_core::Error::OverLimit { limit, message } => {
                Self::OverLimit { limit: limit.map(Limit::from), message }
            }
            viewcast_core::Error::NotFound(message) => Self::NotFound(message),
        }
    }
}

/// A world's clients are told this when the error closes the world, or keeps them out of it.
impl From<&Error> for Close {
    fn from(error: &Error) -> Self {
        match error {
            Error::NoWorld(name) => close(
                CloseReason::WorldNotFound,
                format!("no game server has opened the world {name:?}"),
            ),
            Error::Deleted => close(CloseReason::WorldClosed, error),
            // Unlike a deleted world, an abandoned one may well come back.
            Error::Abandoned => Self::new(
                CloseReason::WorldClosed,
                Retry::After(Duration::from_secs(5)),
                "the world's game server has gone",
            ),
            Error::ShuttingDown => close(CloseReason::ShuttingDown, error),
            Error::Unreachable(_) => close(CloseReason::CutOff, error),
            Error::OverLimit { .. } => close(CloseReason::Overloaded, error),
            Error::Invalid(_) | Error::NotFound(_) | Error::Fenced | Error::Internal => {
                close(CloseReason::Internal, error)
            }
        }
    }
}

/// Why a client is turned away, and the limit that it met, if any.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub close: Close,
    pub limit: Option<Limit>,
}

impl Refusal {
    /// The close's detail ends with the limit's key, which tells an operator what to raise.
    pub fn over(limit: Limit, reason: CloseReason, cause: &str) -> Self {
        Self { close: close(reason, format!("{cause} {limit}")), limit: Some(limit) }
    }
}

impl From<Close> for Refusal {
    fn from(close: Close) -> Self {
        Self { close, limit: None }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let mut close = Close::from(&error);
        if let Error::ShuttingDown = error {
            close.retry = Retry::After(DRAINED_DELAY);
        }
        Self { close, limit: error.limit() }
    }
}
