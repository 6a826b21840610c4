//! The handle to a world, and its task.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::spawn_blocking;
use viewcast_core::{Declaration, LiveWorld};
use viewcast_proto::ViewerInput;
use viewcast_wire::{Close, CloseReason, Retry};

use super::driver::{Command, Driver};
use super::publisher::Claim;
use super::roster::{Roster, Seat};
use super::{Error, Runtime};
use crate::link::{Link, close, now};
use crate::telemetry::Census;

const QUEUED_COMMANDS: usize = 64;
/// After this many, a world gives up its place to the others that are waiting.
const COMMANDS_PER_JOB: usize = 16;

pub(crate) struct World {
    pub(super) name: String,
    pub(super) runtime: Arc<Runtime>,
    pub(super) roster: Mutex<Roster>,
    pub(super) commands: mpsc::Sender<Command>,
    /// Tells the task that the roster has changed.
    pub(super) changed: Notify,
    pub(super) entities: AtomicUsize,
    pub(super) viewers: AtomicUsize,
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
            entities: AtomicUsize::new(0),
            viewers: AtomicUsize::new(0),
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
        self.roster.lock().join(viewer, Seat { connection, link }, &self.runtime.limits)?;
        self.changed.notify_one();
        Ok(Member { world: self, viewer, connection })
    }

    /// Runs `call` on the world's state, between ticks and off the I/O threads.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut LiveWorld<Seat>, Duration) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let command = Command::Call(Box::new(move |live, now| drop(reply.send(call(live, now)))));
        // If it cannot be sent it is dropped, and the reply with it.
        let _ = self.commands.send(command).await;
        answer.await.map_err(|_| self.roster.lock().closed().unwrap_or(Error::Internal))
    }

    pub(super) fn close(&self, close: Close, error: Error) {
        self.roster.lock().close(close, error);
        self.changed.notify_one();
    }

    pub(super) fn count(&self, census: &mut Census) {
        census.entities += self.entities.load(Ordering::Relaxed);
        census.viewers += self.viewers.load(Ordering::Relaxed);
        self.roster.lock().count(census);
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
