//! What the client of NATS has to say: lost connections, and what the server refuses.

use std::time::Duration;

use anyhow::anyhow;
use async_nats::Event;
use metrics::Gauge;
use tokio::sync::watch;

use crate::clock::now;

/// NATS refuses each message anew, so its errors are logged no more often than this.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// The server's last error that was logged, and when.
#[derive(Clone, Default)]
pub(super) struct ServerErrors(watch::Sender<Option<(String, Duration)>>);

impl ServerErrors {
    /// Fails as soon as NATS has refused anything, and at once if it has already.
    pub async fn none_during<T>(
        &self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        let mut errors = self.0.subscribe();
        let outcome = tokio::select! {
            outcome = work => Some(outcome),
            _ = errors.wait_for(Option::is_some) => None,
        };
        match (outcome, errors.borrow().clone()) {
            (Some(outcome), None) => outcome,
            (_, last) => Err(anyhow!(
                "NATS refuses this node ({}); it must be allowed to publish and subscribe to \
                 NAME.>, $KV.NAME.>, $JS.API.> and _INBOX.>, where NAME is cluster.name",
                last.unwrap_or_default().0
            )),
        }
    }

    fn note(&self, error: String) {
        if self.0.borrow().as_ref().is_none_or(|(_, at)| now() >= *at + LOG_INTERVAL) {
            tracing::warn!(error, "NATS refuses something of this node's");
            self.0.send_replace(Some((error, now())));
        }
    }
}

pub(super) fn handle(event: Event, cut_off: &Gauge, errors: &ServerErrors) {
    match event {
        Event::Connected => cut_off.set(0),
        Event::Disconnected => {
            tracing::warn!("lost the connection to NATS");
            cut_off.set(1);
        }
        Event::ServerError(error) => errors.note(error.to_string()),
        _ => {}
    }
}
