//! Notices a game whose loop has hung while its gRPC threads keep the stream open.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use super::{Error, WorldHandle, source::SourceState};
use crate::clock::now;

/// A world has stalled once it has had no tick for this long, and for `STALL_INTERVALS` as well.
const STALL_TIME: Duration = Duration::from_secs(5);
const STALL_INTERVALS: u32 = 10;
/// The end of the wait is timed by itself, so that a relay which was suspended reads its sockets
/// before it blames the game.
const GRACE: Duration = Duration::from_secs(1);

/// When a source's last tick was applied, and whether its world has stalled since.
pub(super) struct StallClock {
    state: Mutex<State>,
    resumed: Notify,
}

#[derive(Clone, Copy)]
struct State {
    /// Until the first tick, this is when the source was attached.
    ticked_at: Duration,
    is_stalled: bool,
}

impl StallClock {
    pub fn new() -> Self {
        let state = Mutex::new(State { ticked_at: now(), is_stalled: false });
        Self { state, resumed: Notify::new() }
    }

    pub fn note_tick(&self) {
        let ticked = State { ticked_at: now(), is_stalled: false };
        if std::mem::replace(&mut *self.state.lock(), ticked).is_stalled {
            self.resumed.notify_one();
        }
    }

    /// Returns the time since the last tick, if the world has stalled.
    pub fn stalled_for(&self) -> Option<Duration> {
        let State { ticked_at, is_stalled } = *self.state.lock();
        is_stalled.then(|| now().saturating_sub(ticked_at))
    }

    fn ticked_at(&self) -> Duration {
        self.state.lock().ticked_at
    }

    /// Returns false, and does nothing, if a tick has been applied since `ticked_at`.
    fn stall(&self, ticked_at: Duration) -> bool {
        let mut state = self.state.lock();
        state.is_stalled = state.ticked_at == ticked_at;
        state.is_stalled
    }
}

/// Marks and logs each of a publisher's stalls. Fails once the world has closed.
pub(super) async fn watch(
    world: Arc<WorldHandle>,
    source: Arc<SourceState>,
    tick_interval: Duration,
) -> Result<(), Error> {
    let (clock, limit) = (&source.stall_clock, STALL_TIME.max(tick_interval * STALL_INTERVALS));
    loop {
        let ticked_at = clock.ticked_at();
        sleep((ticked_at + limit - GRACE).saturating_sub(now())).await;
        if clock.ticked_at() != ticked_at {
            continue;
        }
        sleep(GRACE).await;
        // The verdict queues behind any ticks that wait, so a relay that is behind blames no game.
        let judged = source.clone();
        let verdict = move |_: &mut _| judged.check().map(|()| judged.stall_clock.stall(ticked_at));
        if world.call(verdict).await?? {
            let seconds = now().saturating_sub(ticked_at).as_secs();
            tracing::warn!(
                world = world.name,
                seconds,
                "world stalled: its publisher sends no ticks"
            );
            clock.resumed.notified().await;
            let seconds = now().saturating_sub(ticked_at).as_secs();
            tracing::info!(world = world.name, seconds, "ticks have resumed");
        }
    }
}
