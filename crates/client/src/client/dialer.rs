//! A client's own thread, which makes its connections and runs their tasks.

use std::{error, fmt, io, thread, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::connection::{CONNECT_DEADLINE, Channel, LINGER, Lead, relies_on_pins};
use crate::{ClientOptions, Error};

type Fetch = Box<dyn FnMut() -> BoxFuture<'static, Result<String, String>> + Send>;

/// Where a [`Client`](crate::Client) gets its token. A string converts to a fixed one.
pub struct Token {
    current: Option<String>,
    fetch: Option<Fetch>,
}

impl Token {
    /// Calls `fetch` before the first connection, whenever the relay asks for a fresh token, and
    /// when one that pins a relay's own certificate reaches nothing at an `https://` URL.
    ///
    /// It runs on the client's own Tokio thread, so it should not block. If it fails or takes over
    /// 10 s, the client backs off and calls it again.
    pub fn fetch<F>(mut fetch: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<String, Box<dyn error::Error + Send + Sync>>> + Send + 'static,
    {
        let fetch = move || fetch().map(|token| token.map_err(|error| error.to_string())).boxed();
        Self { current: None, fetch: Some(Box::new(fetch)) }
    }

    pub(super) fn is_renewable(&self) -> bool {
        self.fetch.is_some()
    }

    async fn open(
        &mut self,
        url: &str,
        options: &ClientOptions,
        lead: Lead,
    ) -> Result<Channel, Error> {
        let token = self.get().await?;
        let opened = Channel::open(url, token, options, lead).await;
        // A relay that has restarted has another certificate, and cannot be reached to say so.
        let reached_nothing = opened.as_ref().is_err_and(Error::is_path_failure);
        if reached_nothing && relies_on_pins(url, token) && self.is_renewable() {
            self.current = None;
        }
        opened
    }

    async fn get(&mut self) -> Result<&str, Error> {
        if let (None, Some(fetch)) = (&self.current, &mut self.fetch) {
            let late = |_| Error::TokenUnavailable {
                detail: format!("no answer within {CONNECT_DEADLINE:?}"),
            };
            let fetched = timeout(CONNECT_DEADLINE, fetch()).await.map_err(late)?;
            self.current = Some(fetched.map_err(|detail| Error::TokenUnavailable { detail })?);
        }
        Ok(self.current.as_deref().unwrap_or_default())
    }
}

impl From<String> for Token {
    fn from(token: String) -> Self {
        Self { current: Some(token), fetch: None }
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

pub(super) type Dialed = oneshot::Receiver<Result<Channel, Error>>;

struct Attempt {
    after: Duration,
    with_fresh_token: bool,
    lead: Lead,
    outcome: oneshot::Sender<Result<Channel, Error>>,
}

/// The thread ends soon after this is dropped.
#[derive(Debug)]
pub(super) struct Dialer(mpsc::Sender<Attempt>);

impl Dialer {
    pub fn spawn(url: String, mut token: Token, options: ClientOptions) -> io::Result<Self> {
        let (sender, mut attempts) = mpsc::channel::<Attempt>(1);
        let dialing = async move {
            while let Some(attempt) = attempts.recv().await {
                let Attempt { after, with_fresh_token, lead, mut outcome } = attempt;
                token.current.take_if(|_| with_fresh_token);
                let dial = async {
                    sleep(after).await;
                    token.open(&url, &options, lead).await
                };
                tokio::select! {
                    dialed = dial => drop(outcome.send(dialed)),
                    () = outcome.closed() => {}
                }
            }
            sleep(LINGER).await;
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        thread::Builder::new().name("viewcast".into()).spawn(move || runtime.block_on(dialing))?;
        Ok(Self(sender))
    }

    /// There is one attempt at a time. If the thread has gone, the receiver says so.
    pub fn dial(&self, after: Duration, with_fresh_token: bool, lead: Lead) -> Dialed {
        let (outcome, dialed) = oneshot::channel();
        self.0.try_send(Attempt { after, with_fresh_token, lead, outcome }).ok();
        dialed
    }
}
