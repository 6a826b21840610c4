//! Two ways of connecting in a race, where the first has a head start.

use std::{pin::pin, time::Duration};

use tokio::time::{Instant, timeout_at};

/// The first has this long to itself, as blocked UDP often gives no error, only silence.
const HEAD_START: Duration = Duration::from_secs(2);
/// It has this long in all if the second fails, which leaves time to report both causes.
const PATIENCE: Duration = Duration::from_secs(6);

/// The first to open, or both causes in order. `silence` is the cause of a first that never ends.
pub(super) async fn race<T>(
    first: impl Future<Output = Result<T, String>>,
    second: impl Future<Output = Result<T, String>>,
    silence: &str,
) -> Result<T, (String, String)> {
    let (mut first, mut second, started) = (pin!(first), pin!(second), Instant::now());
    let mut first_cause = match timeout_at(started + HEAD_START, &mut first).await {
        Ok(Ok(opened)) => return Ok(opened),
        Ok(Err(cause)) => Some(cause),
        Err(_) => None,
    };
    let second_cause = loop {
        tokio::select! {
            biased;
            dialed = &mut first, if first_cause.is_none() => match dialed {
                Ok(opened) => return Ok(opened),
                Err(cause) => first_cause = Some(cause),
            },
            dialed = &mut second => match dialed {
                Ok(opened) => return Ok(opened),
                Err(cause) => break cause,
            },
        }
    };
    let dialed = match first_cause {
        Some(cause) => Err(cause),
        None => timeout_at(started + PATIENCE, first).await.unwrap_or_else(|_| Err(silence.into())),
    };
    dialed.map_err(|first_cause| (first_cause, second_cause))
}
