//! Waiting under a deadline, so that a test that fails does not hang.

use std::time::Duration;

/// The length of a timeout that a test waits out.
pub const SHORT: Duration = Duration::from_millis(300);
/// Only a test that fails waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

pub async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it did not happen in time")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}
