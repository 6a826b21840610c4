//! A world that grows until the relay's memory limit refuses it, and then keeps asking for more.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use tokio::{sync::watch, time::sleep};
use viewcast_testkit::relay::{publish_response::Response, *};

use crate::{counters::Counters, life::Life};

const BLOCK_BYTES: usize = 64 * 1024;
/// The world grows by this many blocks in a tick.
const STEP: u64 = 16;
/// Once refused it asks for this many, which is too much for any dip in the others' use to make
/// room. So its size stays the same, and the relay's memory can still be judged.
const DEMAND: u64 = 8 * STEP;
const PAUSE: Duration = Duration::from_secs(1);

pub async fn run(lives: watch::Receiver<Life>, counters: Arc<Counters>) -> Result<Infallible> {
    loop {
        let life = lives.borrow().clone();
        let outcome = life.over.run_until_cancelled(live(&life, &counters)).await;
        if let Some(Err(error)) = outcome.filter(|_| !life.over.is_cancelled()) {
            return Err(error.context("the greedy world"));
        }
        sleep(PAUSE / 10).await;
    }
}

async fn live(life: &Life, counters: &Counters) -> Result<Infallible> {
    let (mut entities, mut step) = (0, STEP);
    loop {
        // A refusal ends the stream, and the world keeps what it had.
        let mut game = life.relay.try_open(world("greedy")).await?;
        while grow(&mut game, entities..entities + step).await? {
            entities += step;
        }
        ensure!(entities > 0, "the limit left it no room at all");
        counters.memory_refusals.add();
        step = DEMAND;
        sleep(PAUSE).await;
    }
}

/// Returns false if the relay has no memory for these entities.
async fn grow(game: &mut Publisher, ids: std::ops::Range<u64>) -> Result<bool> {
    let block = Bytes::from(vec![1; BLOCK_BYTES]);
    let spawn = |id| EntityUpdate { blocks: [(0, block.clone())].into(), ..at(id, 0.0) };
    game.send(tick(ids.end, ids.map(spawn))).await;
    match game.response().await {
        Ok(Some(Response::Applied(_))) => Ok(true),
        Err(status)
            if status.code() == Code::ResourceExhausted
                && status.message().ends_with("(limits.memory_bytes)") =>
        {
            Ok(false)
        }
        other => bail!("the answer to a tick was {other:?}"),
    }
}
