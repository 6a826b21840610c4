//! A game server as a world's source: ticks come in, and responses go out.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;
use viewcast_core::Declaration;
use viewcast_proto::{Opened, TickApplied, ViewerActivity, publish_response::Response};

use super::{Error, SessionTable, Source, stall};
use crate::clock::now;
use crate::journal::{Change, TickParts};

/// Takes a publisher's ticks. Once it is dropped, the responses end after the last tick's.
pub(crate) struct Publisher {
    pub source: Arc<Source>,
    replies: mpsc::Sender<TickApplied>,
    /// If the world has a journal, a tick should keep the messages that it came in.
    pub is_journaled: bool,
    _stall_watch: AbortOnDropHandle<Result<(), Error>>,
}

impl Publisher {
    /// Fails if the publisher is fenced before the open has been applied.
    pub async fn open(
        source: Source,
        declaration: Declaration,
    ) -> Result<(Self, Responses), Error> {
        let (world, epoch) = (source.world.clone(), source.state.epoch);
        let tick_interval = declaration.tick_interval();
        source.submit(Change::Open(declaration.into()), 0, now(), None).await;
        // Listing a large world's sessions takes too long for an I/O thread.
        let (handle, state) = (world.clone(), source.state.clone());
        let introduce = world.call(move |actor| {
            let mut sessions = handle.sessions();
            state.check().map(|()| (sessions.introduce_to_publisher(epoch), actor.has_journal()))
        });
        let (opened, is_journaled) = introduce.await??;
        tracing::info!(world = world.name, epoch, "publisher attached");

        let queued_ticks = world.worlds.limits.queued_ticks.min(Semaphore::MAX_PERMITS);
        let (replies, applied) = mpsc::channel(queued_ticks);
        let watching = stall::watch(world, source.state.clone(), tick_interval);
        let _stall_watch = AbortOnDropHandle::new(tokio::spawn(watching));
        let source = Arc::new(source);
        let publisher = Self { source: source.clone(), replies, is_journaled, _stall_watch };
        Ok((publisher, Responses { source, opened: Some(opened), applied, held_back: None }))
    }

    /// Waits for the turn of a tick that takes `bytes`, if it is huge. When every world sends its
    /// whole state at once, as after a restart, each would otherwise get the others refused.
    pub async fn take_turn(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let worlds = &self.source.world.worlds;
        if !worlds.memory.is_huge(bytes) {
            return None;
        }
        // A publisher that does not read its answers must not keep the turn from the others.
        drop(self.replies.reserve().await);
        worlds.huge_tick_turn.clone().acquire_owned().await.ok()
    }

    /// Queues a tick that takes about `bytes` of memory. Waits while too much is queued or
    /// unanswered, and does nothing once the stream has [`ended`](Self::ended).
    pub async fn submit(&self, tick: TickParts, bytes: usize) {
        let arrived_at = now();
        // Room for the reply is reserved first, so that the world never waits for a publisher.
        if let Ok(reply) = self.replies.clone().reserve_owned().await {
            self.source.submit(Change::Tick(tick), bytes, arrived_at, Some(reply)).await;
        }
    }

    /// Completes when no more ticks are wanted. The responses say why.
    pub async fn ended(&self) {
        tokio::select! {
            _ = self.source.ended() => {}
            () = self.replies.closed() => {}
        }
    }
}

/// What a publisher is told.
pub(crate) struct Responses {
    source: Arc<Source>,
    opened: Option<Opened>,
    applied: mpsc::Receiver<TickApplied>,
    /// A tick's answer waits here until the urgent upstream events have gone out.
    held_back: Option<TickApplied>,
}

impl Responses {
    /// Returns `Ok(None)` once the [`Publisher`] is gone and all its ticks are answered.
    pub async fn next(&mut self) -> Result<Option<Response>, Error> {
        if let Some(opened) = self.opened.take() {
            return Ok(Some(Response::Opened(opened)));
        }
        let source = &self.source;
        let take_activity = |sessions: &mut SessionTable| {
            // The events of a fenced publisher's world are for its successor.
            let has_events = source.check().is_ok() && sessions.upstream.has_due();
            has_events.then(|| ViewerActivity { events: sessions.upstream.take_batch() })
        };
        if self.held_back.is_none() {
            // The select is unbiased, so neither a flood of ticks nor one of inputs starves the other.
            tokio::select! {
                applied = self.applied.recv() => match applied {
                    Some(applied) => self.held_back = Some(applied),
                    None => return source.check().map(|()| None),
                },
                activity = source.world.poll_upstream(take_activity) => {
                    return Ok(Some(Response::Activity(activity)));
                }
            }
        }
        let mut sessions = source.world.sessions();
        if sessions.upstream.has_urgent()
            && let Some(activity) = take_activity(&mut sessions)
        {
            return Ok(Some(Response::Activity(activity)));
        }
        Ok(self.held_back.take().map(Response::Applied))
    }
}
