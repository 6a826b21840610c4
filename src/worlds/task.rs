//! A world's task. It waits for work, and runs it on the [`WorldActor`] as one job at a time.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, task::spawn_blocking};
use viewcast_core::Declaration;

use super::actor::{Command, WorldActor};
use super::{Error, WorldHandle, sessions::SessionTable};
use crate::clock::now;

/// After this many, a world gives up its place to the others that are waiting.
const COMMANDS_PER_JOB: usize = 16;

pub(crate) async fn run(
    world: Arc<WorldHandle>,
    declaration: Declaration,
    mut inbox: mpsc::Receiver<Command>,
) {
    tracing::info!(world = world.name, "world opened");
    let mut driver = Box::new(WorldActor::new(world.clone(), declaration));
    let mut idle_at = None;
    let reason = loop {
        let mut batch = Vec::new();
        let expires_at = expires_at(&world, &world.roster.lock());
        tokio::select! {
            biased;
            _ = inbox.recv_many(&mut batch, COMMANDS_PER_JOB) => {}
            () = world.changed.notified() => {}
            () = sleep_until(idle_at.into_iter().chain(expires_at).min()) => {}
        }
        let _place = world.runtime.jobs.acquire().await;
        if let Some(reason) = closed_or_expired(&world) {
            // Freeing a large world takes a while.
            spawn_blocking(move || drop(driver));
            break reason;
        }
        // More may have come during the wait for a place.
        let room = COMMANDS_PER_JOB - batch.len();
        batch.extend(std::iter::from_fn(|| inbox.try_recv().ok()).take(room));
        match spawn_blocking(move || (driver.work(batch), driver)).await {
            Ok(outcome) => (idle_at, driver) = outcome,
            Err(error) => {
                tracing::error!(world = world.name, %error, "a fault closed the world");
                world.runtime.telemetry.world_panics.increment(1);
                world.close(Error::Internal);
                break Error::Internal;
            }
        }
    };
    world.runtime.forget(&world);
    world.closed.cancel();
    tracing::info!(world = world.name, %reason, "world closed");
}

fn expires_at(world: &WorldHandle, roster: &SessionTable) -> Option<Duration> {
    roster.abandoned_at()?.checked_add(world.runtime.timeouts.abandoned_world)
}

/// Under one lock, so that a publisher either claims the world in time or finds it closed.
fn closed_or_expired(world: &WorldHandle) -> Option<Error> {
    let mut roster = world.roster.lock();
    if expires_at(world, &roster).is_some_and(|at| at <= now()) {
        roster.close(Error::Abandoned);
    }
    roster.closed()
}

async fn sleep_until(at: Option<Duration>) {
    match at {
        Some(at) => tokio::time::sleep(at.saturating_sub(now())).await,
        None => std::future::pending().await,
    }
}
