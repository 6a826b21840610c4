//! Why a connection failed or ended.

use std::time::Duration;

use viewcast_wire::{Close, DecodeError};

use crate::ReplicaError;

/// Why a connection failed or ended.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL is malformed, or names a transport that this build does not have.
    #[error("cannot use the URL {url:?}: {problem}")]
    Url { url: String, problem: &'static str },
    /// The transport could not be set up.
    #[error("cannot connect to {url}: {cause}")]
    Connect { url: String, cause: String },
    /// Connecting took longer than this.
    #[error("no welcome from the relay within {0:?}")]
    Timeout(Duration),
    /// The relay refused or closed the connection, and says whether to retry.
    #[error("the relay closed the connection: {0}")]
    Closed(Close),
    /// The transport failed.
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// The relay answered none of this many pings, a second apart.
    #[error("the connection was lost: {0} pings in a row went unanswered")]
    Silent(u32),
    /// The callback for a token failed.
    #[error("cannot get a token: {0}")]
    Token(String),
    /// The input was not taken, because the client is between connections.
    #[error("the client is not connected")]
    NotConnected,
    /// The transport ended without a close. From `send_input`: it has ended, and `next` says why.
    #[error("the connection has ended")]
    Ended,
    /// A message from the relay is malformed.
    #[error("the relay sent a malformed message: {0}")]
    Decode(DecodeError),
    /// A frame does not fit what came before it.
    #[error("the relay sent a faulty frame: {0}")]
    Replica(ReplicaError),
    /// The relay sent the named thing, which the protocol does not allow there.
    #[error("the relay sent {0}")]
    Unexpected(&'static str),
    /// The input was not taken, because this many are still unsent. Try it again later.
    #[error("{0} inputs are still waiting to be sent")]
    InputsWaiting(usize),
}

// Not `#[from]`: that makes the cause a source too, and error reports would print it twice.
impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}

impl From<ReplicaError> for Error {
    fn from(error: ReplicaError) -> Self {
        Self::Replica(error)
    }
}

/// Transport libraries wrap "connection refused" in layers that say only "transport error".
pub(super) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
