//! The reasons for which the relay closes or refuses a connection, and its advice on retrying.

use std::time::Duration;

use viewcast_wire::CloseReason::{self, *};
use viewcast_wire::{Close, Retry};

/// Every reason that the relay gives.
pub(crate) const REASONS: [CloseReason; 15] = [
    ProtocolError,
    UnsupportedVersion,
    BadToken,
    WorldNotFound,
    WorldClosed,
    WorldReset,
    Replaced,
    ViewerRemoved,
    TooSlow,
    InputOverflow,
    Overloaded,
    ShuttingDown,
    Internal,
    Kicked,
    CutOff,
];

/// A close with its reason's usual advice on retrying.
pub(crate) fn close(reason: CloseReason, detail: impl ToString) -> Close {
    let retry = match reason {
        ProtocolError | UnsupportedVersion | WorldClosed | Replaced | ViewerRemoved | Kicked => {
            Retry::Never
        }
        BadToken => Retry::WithFreshToken,
        WorldReset => Retry::After(Duration::ZERO),
        Overloaded => Retry::After(Duration::from_secs(5)),
        _ => Retry::After(Duration::from_secs(1)),
    };
    Close::new(reason, retry, detail.to_string())
}
