//! The advice on retrying that the relay gives when it closes or refuses a connection.

use std::time::Duration;

use viewcast_wire::CloseReason::{self, *};
use viewcast_wire::{Close, Retry};

/// A close with its reason's usual advice on retrying.
pub(crate) fn close(reason: CloseReason, detail: impl ToString) -> Close {
    let retry = match reason {
        ProtocolError | UnsupportedVersion | WorldClosed | Replaced | ViewerRemoved | Kicked => {
            Retry::Never
        }
        BadToken => Retry::WithFreshToken,
        WorldReset | ShuttingDown => Retry::After(Duration::ZERO),
        Overloaded => Retry::After(Duration::from_secs(5)),
        _ => Retry::After(Duration::from_secs(1)),
    };
    Close::new(reason, retry, detail.to_string())
}
