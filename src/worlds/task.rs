//! A world's task. It waits for work, and runs it on the [`WorldActor`] as one job at a time.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, task::spawn_blocking};

use super::{Error, WorldActor, WorldHandle, actor::Command, source::SourceSlot};
use crate::clock::now;

/// After this many commands, a world gives up its turn to the others that are waiting.
const COMMANDS_PER_JOB: usize = 16;

pub(super) async fn run(world: Arc<WorldHandle>, mut inbox: mpsc::Receiver<Command>) {
    tracing::info!(world = world.name, "world opened");
    // There is no actor until the world is declared.
    let mut actor: Option<Box<WorldActor>> = None;
    let mut idle_at = None;
    let reason = loop {
        let mut batch = Vec::new();
        let expires_at = expires_at(&world, &world.source.lock());
        tokio::select! {
            biased;
            _ = inbox.recv_many(&mut batch, COMMANDS_PER_JOB), if actor.is_some() => {}
            () = world.signals.wake_task.notified() => {}
            () = sleep_until(idle_at.into_iter().chain(expires_at).min()) => {}
        }
        let cost = actor.as_ref().map(|actor| actor.cost);
        let turn = world.worlds.tiers.wait_for_turn(cost.unwrap_or_default()).await;
        close_if_expired(&world);
        if let Some(reason) = world.close_cause() {
            // Freeing a large world takes a while.
            spawn_blocking(move || drop(actor));
            break reason;
        }
        let Some(mut working) = actor.take().or_else(|| WorldActor::start(&world)) else {
            continue;
        };
        // More commands may have come during the wait for the turn.
        let room = COMMANDS_PER_JOB - batch.len();
        batch.extend(std::iter::from_fn(|| inbox.try_recv().ok()).take(room));
        let pool = turn.pool();
        let job = spawn_blocking(move || (working.run_job(batch, pool), Some(working)));
        match turn.last_for(job).await {
            Ok(outcome) => (idle_at, actor) = outcome,
            Err(error) => {
                tracing::error!(world = world.name, %error, "a fault closed the world");
                world.worlds.telemetry.world_panics.increment(1);
                world.close(Error::Internal);
                break Error::Internal;
            }
        }
    };
    world.worlds.forget(&world);
    world.closed.cancel();
    tracing::info!(world = world.name, %reason, "world closed");
}

fn expires_at(world: &WorldHandle, source: &SourceSlot) -> Option<Duration> {
    source.vacant_since()?.checked_add(world.worlds.timeouts.abandoned_world)
}

fn close_if_expired(world: &WorldHandle) {
    // With this lock held, a publisher either attaches in time or finds the world closed.
    let source = world.source.lock();
    if expires_at(world, &source).is_some_and(|at| at <= now()) {
        world.sessions().close(&Error::Abandoned);
    }
}

async fn sleep_until(at: Option<Duration>) {
    match at {
        Some(at) => tokio::time::sleep(at.saturating_sub(now())).await,
        None => std::future::pending().await,
    }
}
