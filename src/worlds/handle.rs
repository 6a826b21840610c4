//! The handle to a world: what its task shares with its source, its connections and calls.

use std::{sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use viewcast_core::Declaration;
use viewcast_proto::cluster::WorldInfo;

use super::actor::Command;
use super::{Error, SessionTable, SourceKind, WorldActor, WorldMemory, Worlds};
use super::{source::SourceSlot, stats::WorldStats, task};
use crate::clock::now;
use crate::telemetry::Gauges;

const QUEUED_COMMANDS: usize = 64;
/// The least wait for a paced input, so that several share a response.
const PACE_STEP: Duration = Duration::from_millis(4);

pub(crate) struct WorldHandle {
    pub name: String,
    pub memory: Arc<WorldMemory>,
    pub(super) worlds: Arc<Worlds>,
    pub(super) source: Mutex<SourceSlot>,
    sessions: Mutex<SessionTable>,
    pub(super) stats: Mutex<WorldStats>,
    pub(super) commands: mpsc::Sender<Command>,
    pub(super) signals: Arc<Signals>,
    /// The one permit lets one [`query`](Self::query) at a time into the queue of commands.
    query_permit: Arc<Semaphore>,
    /// This latch is set once the actor has applied an open or a snapshot.
    pub opened: CancellationToken,
    /// This latch is set once the world has closed, and its last job has ended.
    pub closed: CancellationToken,
}

/// The session table and the upstream queue raise these themselves, as they change.
#[derive(Default)]
pub(super) struct Signals {
    pub wake_task: Notify,
    pub upstream_pushed: Notify,
    pub upstream_taken: Notify,
}

impl WorldHandle {
    pub(super) fn spawn(worlds: Arc<Worlds>, name: &str, memory: Arc<WorldMemory>) -> Arc<Self> {
        let (commands, inbox) = mpsc::channel(QUEUED_COMMANDS);
        let signals = Arc::<Signals>::default();
        let world = Arc::new(Self {
            name: name.to_owned(),
            source: Mutex::new(SourceSlot::new()),
            sessions: Mutex::new(SessionTable::new(name, &worlds, signals.clone(), memory.clone())),
            memory,
            worlds,
            stats: Mutex::default(),
            commands,
            signals,
            query_permit: Arc::new(Semaphore::new(1)),
            opened: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        tokio::spawn(task::run(world.clone(), inbox));
        world
    }

    /// Starts a new world's actor, with no entities. Only the first call counts.
    pub fn declare(&self, declaration: &Declaration) {
        self.sessions().declare(declaration);
    }

    /// Returns the declaration that the world was last opened with, whatever retunes followed.
    pub fn declared(&self) -> Result<viewcast_proto::World, Error> {
        self.sessions().declaration().map(Declaration::to_proto)
    }

    pub fn sessions(&self) -> MutexGuard<'_, SessionTable> {
        self.sessions.lock()
    }

    /// Queues `job` to run on the actor, after the changes that are queued now.
    pub async fn enqueue(&self, job: impl FnOnce(&mut WorldActor) + Send + 'static) {
        // A world that has closed drops the job.
        let _ = self.commands.send(Command::Call(Box::new(job))).await;
    }

    /// Queues `job`, and waits for its result.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut WorldActor) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.enqueue(move |actor| drop(reply.send(job(actor)))).await;
        answer.await.map_err(|_| self.close_cause().unwrap_or(Error::Internal))
    }

    /// Calls `job` after any other query has ended, so that a tick waits for one query at most.
    pub async fn query<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut WorldActor) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let permit = self.query_permit.clone().acquire_owned().await;
        self.call(move |actor| {
            // The job holds the permit, because it runs even if its caller has given up.
            let _permit = permit;
            job(actor)
        })
        .await
    }

    /// Runs `poll` now and whenever an upstream event is new or falls due, until it returns a value.
    pub async fn poll_upstream<T>(&self, poll: impl Fn(&mut SessionTable) -> Option<T>) -> T {
        loop {
            let pushed = self.signals.upstream_pushed.notified();
            let next_due = {
                let mut sessions = self.sessions();
                if let Some(value) = poll(&mut sessions) {
                    return value;
                }
                sessions.upstream.next_due()
            };
            match next_due {
                Some(due) => drop(timeout(due.saturating_sub(now()).max(PACE_STEP), pushed).await),
                None => pushed.await,
            }
        }
    }

    /// The future completes when upstream events are first taken after this call.
    pub fn upstream_taken(&self) -> impl Future<Output = ()> {
        self.signals.upstream_taken.notified()
    }

    /// Ends the source and every connection. Only the first call counts.
    pub fn close(&self, cause: Error) {
        let mut source = self.source.lock();
        self.sessions().close(&cause);
        source.end(cause);
    }

    /// Returns why the world closed, once it has.
    pub fn close_cause(&self) -> Option<Error> {
        self.sessions().close_cause().cloned()
    }

    pub fn delete(self: &Arc<Self>) {
        {
            // The locks keep a token from getting in between the voiding and the close.
            let mut source = self.source.lock();
            let mut sessions = self.sessions();
            self.worlds.revocations.void_world(&self.name);
            sessions.close(&Error::Deleted);
            source.end(Error::Deleted);
        }
        self.worlds.forget(self);
    }

    pub(super) fn count(&self, gauges: &mut Gauges) {
        match self.source_kind() {
            Some(SourceKind::Publisher) => gauges.publishers += 1,
            Some(SourceKind::Journal) => gauges.followed_worlds += 1,
            None => {}
        }
        gauges.stalled_worlds += usize::from(self.stalled_for().is_some());
        self.sessions().count(gauges);
        let stats = self.stats.lock();
        gauges.entities += stats.entities;
        gauges.viewers += stats.viewers;
    }

    /// Returns the world's figures without waiting for its actor.
    pub fn summary(&self) -> WorldInfo {
        let has_publisher = self.source_kind().is_some();
        let stalled_seconds = self.stalled_for().map(|time| time.as_secs_f64());
        let connections = self.sessions().len() as u64;
        let mut stats = self.stats.lock();
        WorldInfo {
            name: self.name.clone(),
            has_publisher,
            stalled_seconds,
            tick: stats.tick,
            entities: stats.entities as u64,
            viewers: stats.viewers as u64,
            connections,
            memory_bytes: self.memory.bytes() as u64,
            last_pass: stats.last_pass,
            last_second: Some(stats.last_second(now())),
            declaration: None,
            declared: None,
        }
    }
}
