//! Why a connection failed or ended.

use viewcast_wire::Close;

use crate::fault::{Fault, ProtocolError};

/// Why a connection failed or ended, or an input was not sent. A `detail` is a sentence for a person.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The relay refused or closed the connection, and says whether to retry.
    #[error("the relay closed the connection: {0}")]
    Closed(Close),
    /// The transport could not connect, or broke.
    #[error("{detail}")]
    #[non_exhaustive]
    Network { detail: String },
    /// No welcome came within 10 s, or nothing answered 10 pings.
    #[error("{detail}")]
    #[non_exhaustive]
    Timeout { detail: String },
    /// The relay sent something malformed.
    #[error("the relay broke the protocol: {0}")]
    Malformed(ProtocolError),
    /// The token callback failed, or took over 10 s.
    #[error("cannot get a token: {detail}")]
    #[non_exhaustive]
    TokenUnavailable { detail: String },
    /// The URL is malformed, or names a transport whose feature is off.
    #[error("{detail}")]
    #[non_exhaustive]
    UnusableUrl { detail: String },
    /// The input was not sent, because there is no connection.
    #[error("the client is not connected")]
    NotConnected,
    /// The input was not sent, because too many before it are still unsent. Try it again later.
    #[error("too many inputs are still waiting to be sent")]
    InputsWaiting,
}

impl Error {
    pub(crate) fn url(url: &str, problem: &str) -> Self {
        Self::UnusableUrl { detail: format!("cannot use the URL {url:?}: {problem}") }
    }

    pub(crate) fn unreachable(url: &str, cause: String) -> Self {
        Self::Network { detail: format!("cannot connect to {url}: {cause}") }
    }

    pub(crate) fn lost(cause: String) -> Self {
        Self::Network { detail: format!("the connection was lost: {cause}") }
    }

    /// The transport ended without a close.
    pub(crate) fn ended() -> Self {
        Self::Network { detail: "the connection has ended".into() }
    }

    pub(crate) fn unexpected(what: &'static str) -> Self {
        Self::Malformed(Fault::Unexpected(what).into())
    }

    /// Whether the relay was out of reach, and so gave no reason.
    pub(crate) fn is_path_failure(&self) -> bool {
        matches!(self, Self::Network { .. } | Self::Timeout { .. })
    }
}

// Not `#[from]`: that makes the cause a source too, and error reports would print it twice.
impl From<ProtocolError> for Error {
    fn from(error: ProtocolError) -> Self {
        Self::Malformed(error)
    }
}

/// Transport libraries wrap "connection refused" in layers that say only "transport error".
pub(super) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
