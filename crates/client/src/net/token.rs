//! A fixed token, or a callback that fetches one.

use std::{error, fmt};

use futures_util::{FutureExt, future::BoxFuture};

pub(super) type Fetch = Box<dyn FnMut() -> BoxFuture<'static, Result<String, String>> + Send>;

/// Where a [`Client`](crate::Client) gets its token. A string converts to a fixed one.
pub struct Token {
    pub(super) fixed: Option<String>,
    pub(super) fetch: Option<Fetch>,
}

impl Token {
    /// Calls `fetch` before the first connection, whenever the relay asks for a fresh token, and
    /// when one that pins a relay's own certificate reaches nothing at an `https://` URL.
    ///
    /// The callback runs on the client's own Tokio thread, so it should not block. If it fails or
    /// takes over 10 s, the client backs off and calls it again.
    pub fn fetch<F>(mut fetch: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<String, Box<dyn error::Error + Send + Sync>>> + Send + 'static,
    {
        let fetch = move || fetch().map(|token| token.map_err(|error| error.to_string())).boxed();
        Self { fixed: None, fetch: Some(Box::new(fetch)) }
    }
}

impl From<String> for Token {
    fn from(token: String) -> Self {
        Self { fixed: Some(token), fetch: None }
    }
}

impl From<&str> for Token {
    fn from(token: &str) -> Self {
        token.to_owned().into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}
