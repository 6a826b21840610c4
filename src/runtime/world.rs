//! The handle to a world, and its task.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio::task::spawn_blocking;
use viewcast_core::Declaration;
use viewcast_proto::ViewerInput;
use viewcast_wire::{Close, CloseReason, Retry};

use super::driver::{Command, Driver};
use super::meter::Meter;
use super::model::{Uint64, WorldSummary};
use super::publisher::Claim;
use super::roster::Roster;
use super::seat::Seat;
use super::{Error, Runtime};
use crate::link::{Link, close, now};
use crate::telemetry::Census;

const QUEUED_COMMANDS: usize = 64;
/// After this many, a world gives up its place to the others that are waiting.
const COMMANDS_PER_JOB: usize = 16;

pub(super) struct World {
    pub(super) name: String,
    pub(super) runtime: Arc<Runtime>,
    pub(super) roster: Mutex<Roster>,
    pub(super) commands: mpsc::Sender<Command>,
    /// Tells the task that the roster has changed.
    pub(super) changed: Notify,
    pub(super) meter: Mutex<Meter>,
    /// One permit, for [`call_in_turn`](Self::call_in_turn).
    turn: Arc<Semaphore>,
}

impl World {
    /// Starts a world, claimed by its first publisher.
    pub(super) fn spawn(runtime: Arc<Runtime>, declaration: Declaration) -> (Arc<Self>, Claim) {
        let (commands, inbox) = mpsc::channel(QUEUED_COMMANDS);
        let mut roster = Roster::new(declaration.clone());
        let tenure = roster.fence();
        let world = Arc::new(Self {
            name: declaration.name().to_owned(),
            runtime,
            roster: Mutex::new(roster),
            commands,
            changed: Notify::new(),
            meter: Mutex::default(),
            turn: Arc::new(Semaphore::new(1)),
        });
        tokio::spawn(world.clone().run(declaration, inbox));
        (world.clone(), Claim { world, tenure })
    }

    /// Fences the current publisher at once: none of its queued ticks will apply.
    pub(super) fn claim(self: &Arc<Self>) -> Result<Claim, Error> {
        let mut roster = self.roster.lock();
        match roster.closed() {
            Some(error) => Err(error),
            None => Ok(Claim { world: self.clone(), tenure: roster.fence() }),
        }
    }

    pub(super) fn join(
        self: Arc<Self>,
        viewer: u64,
        connection: u64,
        link: Arc<Link>,
    ) -> Result<Member, Close> {
        self.roster.lock().join(viewer, Seat::new(connection, link), &self.runtime.limits)?;
        self.changed.notify_one();
        Ok(Member { world: self, viewer, connection })
    }

    /// Runs `call` on the world's state, between ticks and off the I/O threads.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Driver) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let command = Command::Call(Box::new(move |driver| drop(reply.send(call(driver)))));
        // If it cannot be sent it is dropped, and the reply with it.
        let _ = self.commands.send(command).await;
        answer.await.map_err(|_| self.roster.lock().closed().unwrap_or(Error::Internal))
    }

    /// As [`call`](Self::call), but one at a time: however many are looking, a tick waits for one.
    pub async fn call_in_turn<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Driver) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.turn.clone().acquire_owned().await;
        // The turn goes with the call, which runs even if its caller has given up.
        self.call(move |driver| (call(driver), drop(turn)).0).await
    }

    pub(super) fn close(&self, close: Close, error: Error) {
        self.roster.lock().close(close, error);
        self.changed.notify_one();
    }

    pub(super) fn count(&self, census: &mut Census) {
        self.roster.lock().count(census);
        let meter = self.meter.lock();
        census.entities += meter.entities;
        census.viewers += meter.viewers;
    }

    pub(super) fn summary(&self) -> WorldSummary {
        let (has_publisher, connections) = {
            let roster = self.roster.lock();
            (roster.abandoned_at().is_none(), roster.connections())
        };
        let mut meter = self.meter.lock();
        WorldSummary {
            name: self.name.clone(),
            has_publisher,
            tick: meter.tick.map(Uint64),
            entities: meter.entities,
            viewers: meter.viewers,
            connections,
            last_pass: meter.last_pass,
            last_second: meter.last_second(now()),
        }
    }

    async fn run(self: Arc<Self>, declaration: Declaration, mut inbox: mpsc::Receiver<Command>) {
        tracing::info!(world = self.name, "world opened");
        let mut driver = Box::new(Driver::new(self.clone(), declaration));
        let mut idle_at = None;
        let reason = loop {
            let mut batch = Vec::new();
            let expires_at = self.expires_at(&self.roster.lock());
            tokio::select! {
                biased;
                _ = inbox.recv_many(&mut batch, COMMANDS_PER_JOB) => {}
                () = self.changed.notified() => {}
                () = sleep_until(idle_at.into_iter().chain(expires_at).min()) => {}
            }
            let _place = self.runtime.jobs.acquire().await;
            if let Some(reason) = self.closed_or_expired() {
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
                    tracing::error!(world = self.name, %error, "a fault closed the world");
                    self.runtime.telemetry.world_panics.increment(1);
                    self.close(close(CloseReason::Internal, Error::Internal), Error::Internal);
                    break Error::Internal;
                }
            }
        };
        self.runtime.forget(&self);
        tracing::info!(world = self.name, %reason, "world closed");
    }

    fn expires_at(&self, roster: &Roster) -> Option<Duration> {
        roster.abandoned_at()?.checked_add(self.runtime.timeouts.abandoned_world)
    }

    /// Under one lock, so that a publisher either claims the world in time or finds it closed.
    fn closed_or_expired(&self) -> Option<Error> {
        let mut roster = self.roster.lock();
        if self.expires_at(&roster).is_some_and(|at| at <= now()) {
            let closed = close(CloseReason::WorldClosed, "the world's game server has gone");
            // Unlike a deleted world, it may well come back.
            let retry = Retry::After(Duration::from_secs(5));
            roster.close(Close { retry, ..closed }, Error::Abandoned);
        }
        roster.closed()
    }
}

async fn sleep_until(at: Option<Duration>) {
    match at {
        Some(at) => tokio::time::sleep(at.saturating_sub(now())).await,
        None => std::future::pending().await,
    }
}

/// A connection's place in a world. Dropping it leaves.
pub(crate) struct Member {
    world: Arc<World>,
    viewer: u64,
    connection: u64,
}

impl Member {
    /// Queues an input for the publisher, or for the next one if there is none.
    pub fn forward(&self, input: ViewerInput) -> Result<(), Close> {
        let Runtime { limits, telemetry, .. } = &*self.world.runtime;
        let bytes = input.data.len() as u64;
        if !self.world.roster.lock().forward(self.viewer, self.connection, input, limits) {
            return Err(close(CloseReason::InputOverflow, "the game server is not reading inputs"));
        }
        telemetry.inputs.increment(1);
        telemetry.input_bytes.increment(bytes);
        Ok(())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.world.roster.lock().leave(self.viewer, self.connection, None);
        self.world.changed.notify_one();
    }
}
