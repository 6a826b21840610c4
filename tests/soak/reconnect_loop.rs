//! One viewer that reconnects as fast as it is let, with a burst of inputs each time.

use std::{convert::Infallible, iter::repeat, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use viewcast_client::Error;
use viewcast_testkit::relay::{ALL_TRANSPORTS, CloseReason};

use crate::{counters::Counters, life::Life, player::is_void, run::PLAYERS};

const VIEWER: u64 = PLAYERS as u64;
/// This many joins are tried together, so that even a busy machine meets the limit.
const ATTEMPTS: usize = 12;
const INPUTS: usize = 250;
/// The loop ignores the delay in a refusal, and waits only this long.
const RETRY: Duration = Duration::from_millis(500);

pub async fn run(
    world: String,
    lives: watch::Receiver<Life>,
    counters: Arc<Counters>,
) -> Result<Infallible> {
    loop {
        let life = lives.borrow().clone();
        let outcome = life.over.run_until_cancelled(live(&world, &life, &counters)).await;
        if let Some(Err(error)) = outcome.filter(|_| !life.over.is_cancelled())
            && !is_void(&error)
        {
            return Err(error.context("the reconnect loop"));
        }
        sleep(RETRY).await;
    }
}

async fn live(world: &str, life: &Life, counters: &Counters) -> Result<Infallible> {
    let token = life.relay.try_token(world, VIEWER, Some(30 * 86_400)).await?;
    let (started, mut joins) = (Instant::now(), 0);
    loop {
        let transports = ALL_TRANSPORTS.into_iter().chain(repeat("ws")).take(ATTEMPTS);
        for outcome in join_all(transports.map(|it| life.relay.connect(it, &token))).await {
            match outcome {
                Ok(mut connection) => {
                    joins += 1;
                    (0..INPUTS).for_each(|_| drop(connection.send_input(b"a step", None)));
                }
                Err(Error::Closed(close))
                    if close.detail.ends_with("(limits.joins_per_second)") =>
                {
                    counters.joins_refused.add();
                }
                Err(Error::Closed(close)) if close.reason == CloseReason::WorldNotFound => {}
                Err(error) => return Err(error.into()),
            }
        }
        let seconds = started.elapsed().as_secs();
        ensure!(joins <= 10 + seconds, "{joins} joins were let in within {seconds} s");
        sleep(RETRY).await;
    }
}
