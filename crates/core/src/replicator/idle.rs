//! Finishing what ticks left undone, when they stop coming.

use std::time::Duration;

use super::{Occasion, Replicator};
use crate::FrameSink;

impl<S: FrameSink> Replicator<S> {
    /// The world settles unless another tick comes soon.
    pub(super) fn expect_tick(&mut self, now: Duration) {
        let quiet_ticks = self.world.declaration.policy.slowest_interval().max(2);
        self.settle_at = Some(now + self.world.declaration.tick_interval() * quiet_ticks);
    }

    /// When to call [`idle`](Self::idle) if no tick comes first. `None` when nothing is owed.
    pub fn idle_at(&self) -> Option<Duration> {
        self.settle_at.or(self.resume_at)
    }

    /// Ticks have stopped: brings entities to rest, ranks every viewer and sends what is owed.
    pub fn idle(&mut self, now: Duration) {
        if self.settle_at.take().is_some() {
            self.world.settle(&mut self.stats);
            self.finish_step(Occasion::Settle, now);
        } else {
            self.world.begin_step();
            self.finish_step(Occasion::Other, now);
        }
    }

    /// Whether [`idle`](Self::idle) has ranked every viewer since the last tick.
    pub fn is_settled(&self) -> bool {
        self.settle_at.is_none()
    }
}
