//! Where a world's changes come from. A world has one source at a time, and the newest one wins.
//!
//! A new source of ticks calls [`WorldHandle::attach`], and then [`Source::submit`] for each change.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use viewcast_proto::TickApplied;

use super::actor::{Command, QueuedChange};
use super::{Error, WorldHandle, Worlds, stall::StallClock};
use crate::clock::now;
use crate::journal::Change;
use crate::memory::Reservation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SourceKind {
    /// A game server's ticks are new, so the world drops their outdated updates and voids the
    /// tokens of the viewers that they remove.
    Publisher,
    /// Another world has accepted these changes already, so this one applies them as they are.
    Journal,
}

/// The right to change a world. Dropping it leaves the world without a source, but the ticks
/// that it has queued still apply.
pub(crate) struct Source {
    pub(super) world: Arc<WorldHandle>,
    pub(super) state: Arc<SourceState>,
    /// There is a permit for each byte of `limits.queued_tick_bytes`.
    room: Arc<Semaphore>,
}

/// What a source shares with its world and its queued changes.
pub(super) struct SourceState {
    pub kind: SourceKind,
    pub epoch: u64,
    pub stall_clock: StallClock,
    error: OnceLock<Error>,
    ended: CancellationToken,
}

/// A world's present source, if it has one.
pub(super) struct SourceSlot {
    present: Option<Arc<SourceState>>,
    epoch: u64,
    vacated_at: Duration,
}

impl Source {
    /// Queues a change that takes about `bytes` of memory, after waiting for room. If the world
    /// refuses the change, the source ends. `reply` gets a tick's outcome.
    pub async fn submit(
        &self,
        change: Change,
        bytes: usize,
        arrived_at: Duration,
        reply: Option<mpsc::OwnedPermit<TickApplied>>,
    ) {
        let bytes = bytes.min(self.world.worlds.limits.queued_tick_bytes as usize) as u32;
        let Ok(_room) = self.room.clone().acquire_many_owned(bytes).await else { return };
        let source = self.state.clone();
        let queued = QueuedChange { source, change, arrived_at, reply, _room };
        let _ = self.world.commands.send(Command::Change(queued)).await;
    }

    /// Returns an empty reservation for a tick that is on its way to the world.
    pub fn tick_memory(&self) -> Reservation {
        self.world.memory.ticks.empty()
    }

    /// Grows a tick's reservation. If memory is short, the queued ticks give theirs back first.
    pub async fn reserve(&self, memory: &mut Reservation, more: usize) -> Result<(), Error> {
        let Worlds { limits, memory: budget, .. } = &*self.world.worlds;
        // A huge tick that is read ahead could take the memory that applying the last one needs.
        if !budget.is_huge(self.world.memory.ticks.bytes() + more) && memory.try_grow(more).is_ok()
        {
            return Ok(());
        }
        drop(self.room.acquire_many(limits.queued_tick_bytes).await);
        memory.try_grow(more).map_err(|cause| Error::out_of_memory("tick", cause))
    }

    /// Fails with the reason once the source has ended.
    pub fn check(&self) -> Result<(), Error> {
        self.state.check()
    }

    /// Returns the reason once the source has ended.
    pub async fn ended(&self) -> Error {
        self.state.ended.cancelled().await;
        self.check().err().unwrap_or(Error::Internal)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.world.detach(&self.state);
    }
}

impl SourceState {
    /// None of the source's changes applies from now on. Only the first call counts.
    pub fn end(&self, error: Error) {
        let _ = self.error.set(error);
        self.ended.cancel();
    }

    pub fn check(&self) -> Result<(), Error> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }
}

impl SourceSlot {
    pub fn new() -> Self {
        Self { present: None, epoch: 0, vacated_at: now() }
    }

    pub fn end(&mut self, error: Error) {
        if let Some(source) = self.vacate() {
            source.end(error);
        }
    }

    fn is(&self, source: &Arc<SourceState>) -> bool {
        self.present.as_ref().is_some_and(|present| Arc::ptr_eq(present, source))
    }

    fn vacate(&mut self) -> Option<Arc<SourceState>> {
        self.vacated_at = now();
        self.present.take()
    }

    pub fn vacant_since(&self) -> Option<Duration> {
        self.present.is_none().then_some(self.vacated_at)
    }
}

impl WorldHandle {
    /// Fences the present source, and takes its place. The epoch is the next one unless it is given.
    pub fn attach(self: &Arc<Self>, kind: SourceKind, epoch: Option<u64>) -> Result<Source, Error> {
        let mut slot = self.source.lock();
        if let Some(cause) = self.close_cause() {
            return Err(cause);
        }
        slot.end(Error::Fenced);
        slot.epoch = epoch.unwrap_or(slot.epoch.saturating_add(1));
        let (error, ended) = (OnceLock::new(), CancellationToken::new());
        let stall_clock = StallClock::new();
        let state = Arc::new(SourceState { kind, epoch: slot.epoch, stall_clock, error, ended });
        slot.present = Some(state.clone());
        let room = Arc::new(Semaphore::new(self.worlds.limits.queued_tick_bytes as usize));
        Ok(Source { world: self.clone(), state, room })
    }

    /// Ends the present source at once, so that none of its queued changes will apply.
    pub fn fence(&self) {
        self.source.lock().end(Error::Fenced);
        self.signals.wake_task.notify_one();
    }

    pub fn source_kind(&self) -> Option<SourceKind> {
        self.source.lock().present.as_ref().map(|source| source.kind)
    }

    /// Only a publisher's world stalls, so in a cluster the copies of one do not.
    pub(super) fn stalled_for(&self) -> Option<Duration> {
        self.source.lock().present.as_ref()?.stall_clock.stalled_for()
    }

    pub(super) fn has_source(&self, source: &Arc<SourceState>) -> bool {
        self.source.lock().is(source)
    }

    /// Does nothing if another source has taken this one's place.
    pub(super) fn detach(&self, source: &Arc<SourceState>) {
        let mut slot = self.source.lock();
        if slot.is(source) {
            slot.vacate();
            self.signals.wake_task.notify_one();
        }
    }
}
