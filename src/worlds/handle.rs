//! The handle to a world: what its task shares with its publisher, its connections and calls.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use viewcast_core::Declaration;
use viewcast_proto::cluster::Closure;

use super::actor::{Command, WorldActor};
use super::publisher::Claim;
use super::sessions::SessionTable;
use super::stats::WorldStats;
use super::{Error, Worlds, task};
use crate::api::types::{Uint64, WorldSummary};
use crate::clock::now;
use crate::cluster::{Claimant, Place};
use crate::telemetry::Census;

const QUEUED_COMMANDS: usize = 64;

pub(crate) struct WorldHandle {
    pub(crate) name: String,
    pub(crate) runtime: Arc<Worlds>,
    pub(crate) roster: Mutex<SessionTable>,
    pub(crate) commands: mpsc::Sender<Command>,
    /// Tells the task that the roster has changed.
    pub(crate) changed: Notify,
    pub(crate) meter: Mutex<WorldStats>,
    /// Wakes those who wait for the publisher to read.
    pub(crate) activity_taken: Notify,
    /// In a cluster, the way to the world's agent, once that has started.
    pub(crate) agent: OnceLock<mpsc::Sender<Claimant>>,
    /// A latch: see [`mark_declared`](Self::mark_declared).
    declared: CancellationToken,
    /// Cancelled once it has closed, and its last job has ended.
    pub(crate) closed: CancellationToken,
    /// One permit, for [`call_in_turn`](Self::call_in_turn).
    turn: Arc<Semaphore>,
}

impl WorldHandle {
    pub(crate) fn spawn(runtime: Arc<Worlds>, declaration: Declaration) -> Arc<Self> {
        let (commands, inbox) = mpsc::channel(QUEUED_COMMANDS);
        let world = Arc::new(Self {
            name: declaration.name().to_owned(),
            roster: Mutex::new(SessionTable::new(declaration.clone(), runtime.revocations.clone())),
            runtime,
            commands,
            changed: Notify::new(),
            meter: Mutex::default(),
            activity_taken: Notify::new(),
            agent: OnceLock::new(),
            declared: CancellationToken::new(),
            closed: CancellationToken::new(),
            turn: Arc::new(Semaphore::new(1)),
        });
        tokio::spawn(task::run(world.clone(), declaration, inbox));
        world
    }

    /// From now on a publisher's or an owner's declaration is in force.
    pub(crate) fn mark_declared(&self) {
        self.declared.cancel();
    }

    pub(crate) fn is_declared(&self) -> bool {
        self.declared.is_cancelled()
    }

    pub(crate) async fn until_declared(&self) {
        self.declared.cancelled().await;
    }

    /// Fences the current publisher at once: none of its queued ticks will apply.
    /// The epoch is a lease's, or else the next.
    pub(crate) fn claim(self: &Arc<Self>, epoch: Option<u64>) -> Result<Claim, Error> {
        let mut roster = self.roster.lock();
        match roster.closed() {
            Some(error) => Err(error),
            None => Ok(Claim { world: self.clone(), tenure: roster.fence(epoch, false) }),
        }
    }

    /// Runs `call` on the world's state, between ticks and off the I/O threads.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut WorldActor) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let command = Command::Call(Box::new(move |driver| drop(reply.send(call(driver)))));
        // If it cannot be sent it is dropped, and the reply with it.
        let _ = self.commands.send(command).await;
        answer.await.map_err(|_| self.roster.lock().closed().unwrap_or(Error::Internal))
    }

    /// As [`call`](Self::call), but one at a time: however many are looking, a tick waits for one.
    pub(crate) async fn call_in_turn<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut WorldActor) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.turn.clone().acquire_owned().await;
        // The turn goes with the call, which runs even if its caller has given up.
        self.call(move |driver| (call(driver), drop(turn)).0).await
    }

    /// Ends a follower's connections as the owner says.
    pub(crate) fn obey(&self, closures: &[Closure]) {
        for closure in closures {
            self.roster.lock().obey(closure);
            self.changed.notify_one();
        }
    }

    pub(crate) fn close(&self, error: Error) {
        self.roster.lock().close(error);
        self.changed.notify_one();
    }

    /// Voids its tokens under the roster's lock, so that none gets in between that and the close.
    pub(crate) fn delete(&self) {
        let mut roster = self.roster.lock();
        self.runtime.revocations.void_world(&self.name);
        roster.close(Error::Deleted);
        self.changed.notify_one();
    }

    pub(crate) fn place_of(&self, viewer: Option<u64>) -> Place {
        self.roster.lock().place_of(viewer)
    }

    pub(crate) fn count(&self, census: &mut Census) {
        self.roster.lock().count(census);
        let meter = self.meter.lock();
        census.entities += meter.entities;
        census.viewers += meter.viewers;
    }

    pub(crate) fn summary(&self) -> WorldSummary {
        let roster = self.roster.lock();
        let (has_publisher, connections) =
            (roster.abandoned_at().is_none(), roster.connection_count());
        let followers = roster.followers_summaries();
        drop(roster);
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
        drop(meter);
        let followers = followers.iter().filter_map(|json| serde_json::from_slice(json).ok());
        followers.fold(own, WorldSummary::with_follower)
    }
}
