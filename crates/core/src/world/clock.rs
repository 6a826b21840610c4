//! The game's tick numbers and time, which frames carry.

use super::World;
use crate::ids::Revision;

/// This is half a minute at 128 Hz, which is as long as a client can lag before it is closed.
const RECENT_TICKS: usize = 4096;

/// The last tick applied.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Clock {
    pub tick: u64,
    pub time_micros: u64,
    /// How often tick numbers or time have gone back.
    pub restarts: u64,
}

impl Clock {
    /// Whether its tick number or its time is earlier.
    pub fn is_before(self, other: Self) -> bool {
        self.tick < other.tick || self.time_micros < other.time_micros
    }
}

impl World {
    pub fn set_clock(&mut self, clock: Option<Clock>) {
        self.clock = clock;
        if self.recent_ticks.len() == RECENT_TICKS {
            self.recent_ticks.pop_front();
        }
        self.recent_ticks.extend(clock.map(|clock| (self.revision, clock.tick)));
    }

    /// The number of the last tick up to `revision`, unless that was long ago.
    pub fn tick_at(&self, revision: Revision) -> Option<u64> {
        self.recent_ticks.iter().rev().find(|&&(at, _)| at <= revision).map(|&(_, tick)| tick)
    }
}
