//! A publisher's two ends: ticks in, responses out.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use viewcast_core::Declaration;
use viewcast_proto::{Opened, Tick, TickApplied, ViewerActivity, publish_response::Response};

use super::actor::{Command, QueuedTick};
use super::{Error, WorldHandle};
use crate::clock::now;
use crate::cluster::Log;

/// One publisher's time in charge of a world.
pub(crate) struct PublisherSession {
    pub epoch: u64,
    /// In a cluster, where its ticks go on to.
    pub log: Option<Arc<Log>>,
    /// It stands for a publisher on another node.
    pub is_stand_in: bool,
    /// Tells its responses that the roster has activity for them.
    pub activity: Notify,
    error: OnceLock<Error>,
    ended: CancellationToken,
}

impl PublisherSession {
    pub fn new(epoch: u64, log: Option<Arc<Log>>, is_stand_in: bool) -> Self {
        let (error, ended) = (OnceLock::new(), CancellationToken::new());
        Self { epoch, log, is_stand_in, activity: Notify::new(), error, ended }
    }

    /// None of its ticks applies from now on. Only the first call counts.
    pub fn end(&self, error: Error) {
        let _ = self.error.set(error);
        self.ended.cancel();
    }

    pub fn error(&self) -> Option<&Error> {
        self.error.get()
    }

    pub async fn ended(&self) -> Error {
        self.ended.cancelled().await;
        self.error().cloned().unwrap_or(Error::Internal)
    }
}

/// Holds a world for a publisher. Dropping it leaves the world without one.
pub(crate) struct Claim {
    pub world: Arc<WorldHandle>,
    pub tenure: Arc<PublisherSession>,
}

impl Claim {
    pub async fn open(self, declaration: Declaration) -> Result<(Publisher, Responses), Error> {
        let (world, tenure) = (self.world.clone(), self.tenure.clone());
        let (reply, opened) = oneshot::channel();
        // If it cannot be sent it is dropped, and the reply with it.
        let open = Command::Open { tenure: tenure.clone(), declaration, reply };
        let _ = world.commands.send(open).await;
        let opened =
            opened.await.map_err(|_| tenure.error().cloned().unwrap_or(Error::Internal))?;

        let limits = &world.runtime.limits;
        let (replies, applied) = mpsc::channel(limits.queued_ticks.min(Semaphore::MAX_PERMITS));
        let memory = Arc::new(Semaphore::new(limits.queued_tick_bytes as usize));
        let publisher = Publisher { world, tenure, replies, memory };
        Ok((publisher, Responses { claim: self, opened: Some(opened), applied, answer: None }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.world.roster.lock().detach(&self.tenure);
        self.world.changed.notify_one();
    }
}

/// Takes a publisher's ticks. Once it is dropped, the responses end after the last tick's.
pub(crate) struct Publisher {
    world: Arc<WorldHandle>,
    tenure: Arc<PublisherSession>,
    replies: mpsc::Sender<TickApplied>,
    memory: Arc<Semaphore>,
}

impl Publisher {
    /// Queues all the parts of one tick, which take about `bytes` of memory. `encoded` are the
    /// messages that they came in, for other nodes.
    ///
    /// Waits while too much is queued or unanswered. Does nothing once the stream has [`ended`].
    ///
    /// [`ended`]: Self::ended
    pub async fn submit(&self, parts: Vec<Tick>, encoded: Vec<Bytes>, bytes: usize) {
        let arrived_at = now();
        let bytes = bytes.min(self.world.runtime.limits.queued_tick_bytes as usize) as u32;
        let Ok(reply) = self.replies.clone().reserve_owned().await else { return };
        let Ok(_memory) = self.memory.clone().acquire_many_owned(bytes).await else { return };
        let (tenure, reply) = (self.tenure.clone(), Some(reply));
        let tick = QueuedTick { tenure, parts, encoded, arrived_at, reply, _memory };
        let _ = self.world.commands.send(Command::Tick(tick)).await;
    }

    /// Completes when no more ticks are wanted. The responses say why.
    pub async fn ended(&self) {
        tokio::select! {
            _ = self.tenure.ended() => {}
            () = self.replies.closed() => {}
        }
    }
}

/// What a publisher is told.
pub(crate) struct Responses {
    claim: Claim,
    opened: Option<Opened>,
    applied: mpsc::Receiver<TickApplied>,
    /// The next of those, while it waits for urgent activity.
    answer: Option<TickApplied>,
}

impl Responses {
    /// `Ok(None)` once the [`Publisher`] is gone and all its ticks are answered.
    pub async fn next(&mut self) -> Result<Option<Response>, Error> {
        let Claim { world, tenure } = &self.claim;
        if let Some(opened) = self.opened.take() {
            tenure.activity.notify_one();
            return Ok(Some(Response::Opened(opened)));
        }
        loop {
            if self.answer.is_some() {
                let events = world.roster.lock().take_urgent_activity(tenure);
                if events.is_empty() {
                    return Ok(self.answer.take().map(Response::Applied));
                }
                world.activity_taken.notify_waiters();
                return Ok(Some(Response::Activity(ViewerActivity { events })));
            }
            // Unbiased: neither a flood of ticks nor one of inputs starves the other.
            tokio::select! {
                applied = self.applied.recv() => match applied {
                    Some(applied) => self.answer = Some(applied),
                    None => return self.ending(),
                },
                () = tenure.activity.notified() => {
                    let events = world.roster.lock().take_activity(tenure);
                    world.activity_taken.notify_waiters();
                    if !events.is_empty() {
                        // One batch may not have been all of it.
                        tenure.activity.notify_one();
                        return Ok(Some(Response::Activity(ViewerActivity { events })));
                    }
                }
            }
        }
    }

    fn ending(&self) -> Result<Option<Response>, Error> {
        self.claim.tenure.error().cloned().map_or(Ok(None), Err)
    }
}
