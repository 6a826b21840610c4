//! The handle to a world, and its task.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use viewcast_core::Declaration;
use viewcast_proto::ViewerInput;
use viewcast_wire::{Close, CloseReason};

use super::cluster::{Claimant, Place};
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
const QUEUED_CLAIMANTS: usize = 16;

pub(crate) struct World {
    pub(super) name: String,
    pub(super) runtime: Arc<Runtime>,
    pub(super) roster: Mutex<Roster>,
    pub(super) commands: mpsc::Sender<Command>,
    /// Tells the task that the roster has changed.
    pub(super) changed: Notify,
    pub(super) meter: Mutex<Meter>,
    /// Wakes those who wait for the publisher to read.
    pub(super) activity_taken: Notify,
    /// In a cluster, the way to the world's agent.
    pub(super) claimants: mpsc::Sender<Claimant>,
    /// Cancelled once a publisher's or an owner's declaration is in force.
    pub(super) declared: CancellationToken,
    /// Cancelled once it has closed, and its last job has ended.
    pub(super) closed: CancellationToken,
    /// One permit, for [`call_in_turn`](Self::call_in_turn).
    turn: Arc<Semaphore>,
}

impl World {
    pub(super) fn spawn(
        runtime: Arc<Runtime>,
        declaration: Declaration,
    ) -> (Arc<Self>, mpsc::Receiver<Claimant>) {
        let (commands, inbox) = mpsc::channel(QUEUED_COMMANDS);
        let (claimants, claims) = mpsc::channel(QUEUED_CLAIMANTS);
        let world = Arc::new(Self {
            name: declaration.name().to_owned(),
            runtime,
            roster: Mutex::new(Roster::new(declaration.clone())),
            commands,
            changed: Notify::new(),
            meter: Mutex::default(),
            activity_taken: Notify::new(),
            claimants,
            declared: CancellationToken::new(),
            closed: CancellationToken::new(),
            turn: Arc::new(Semaphore::new(1)),
        });
        tokio::spawn(world.clone().run(declaration, inbox));
        (world, claims)
    }

    /// Fences the current publisher at once: none of its queued ticks will apply.
    /// The epoch is a lease's, or else the next.
    pub(super) fn claim(self: &Arc<Self>, epoch: Option<u64>) -> Result<Claim, Error> {
        let mut roster = self.roster.lock();
        match roster.closed() {
            Some(error) => Err(error),
            None => Ok(Claim { world: self.clone(), tenure: roster.fence(epoch, false) }),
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
    pub(super) async fn call<T: Send + 'static>(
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
    pub(super) async fn call_in_turn<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Driver) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.turn.clone().acquire_owned().await;
        // The turn goes with the call, which runs even if its caller has given up.
        self.call(move |driver| (call(driver), drop(turn)).0).await
    }

    /// Does nothing if that is no longer the viewer's connection.
    pub(super) fn disconnect(&self, viewer: u64, connection: u64, close: &Close) {
        self.roster.lock().leave(viewer, connection, Some(close));
        self.changed.notify_one();
    }

    pub(super) fn close(&self, error: Error) {
        self.roster.lock().close(error);
        self.changed.notify_one();
    }

    pub(super) fn place_of(&self, viewer: Option<u64>) -> Place {
        self.roster.lock().place_of(viewer)
    }

    pub(super) fn count(&self, census: &mut Census) {
        self.roster.lock().count(census);
        let meter = self.meter.lock();
        census.entities += meter.entities;
        census.viewers += meter.viewers;
    }

    pub(super) fn summary(&self) -> WorldSummary {
        let (has_publisher, connections, followers) = {
            let roster = self.roster.lock();
            (
                roster.abandoned_at().is_none(),
                roster.connections().count(),
                roster.followers_summaries(),
            )
        };
        let followers =
            Vec::from_iter(followers.iter().filter_map(|json| serde_json::from_slice(json).ok()));
        let mut meter = self.meter.lock();
        let own = WorldSummary {
            name: self.name.clone(),
            has_publisher,
            tick: meter.tick.map(Uint64),
            entities: meter.entities,
            viewers: meter.viewers,
            connections,
            last_pass: meter.last_pass,
            last_second: meter.last_second(now()),
        };
        followers.into_iter().fold(own, WorldSummary::with_follower)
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
                    self.close(Error::Internal);
                    break Error::Internal;
                }
            }
        };
        self.runtime.forget(&self);
        self.closed.cancel();
        tracing::info!(world = self.name, %reason, "world closed");
    }

    fn expires_at(&self, roster: &Roster) -> Option<Duration> {
        roster.abandoned_at()?.checked_add(self.runtime.timeouts.abandoned_world)
    }

    /// Under one lock, so that a publisher either claims the world in time or finds it closed.
    fn closed_or_expired(&self) -> Option<Error> {
        let mut roster = self.roster.lock();
        if self.expires_at(&roster).is_some_and(|at| at <= now()) {
            roster.close(Error::Abandoned);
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
