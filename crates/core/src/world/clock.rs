//! The game's tick numbers and time, which frames carry.

use viewcast_proto as proto;

use super::{Step, World};

/// Half a minute at 128 Hz: as long as a client can be behind before it is closed.
const RECENT_TICKS: usize = 4096;

/// The last tick applied.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Clock {
    pub tick: u64,
    pub time_micros: u64,
    /// Rises whenever tick numbers or time go back.
    pub restarts: u64,
}

impl Clock {
    /// In tick number or in time.
    pub fn is_before(self, other: Self) -> bool {
        self.tick < other.tick || self.time_micros < other.time_micros
    }
}

impl World {
    /// Returns whether it went back.
    pub(super) fn advance_clock(&mut self, tick: &proto::Tick) -> bool {
        let implied = || (tick.number as f64 * 1e6 / self.declaration.tick_rate).round() as u64;
        let time_micros = tick.time_micros.unwrap_or_else(implied);
        let last = self.clock.unwrap_or_default();
        let mut clock = Clock { tick: tick.number, time_micros, ..last };
        clock.restarts += u64::from(clock.is_before(last));
        self.set_clock(Some(clock));
        clock.restarts != last.restarts
    }

    pub fn set_clock(&mut self, clock: Option<Clock>) {
        self.clock = clock;
        if self.recent_ticks.len() == RECENT_TICKS {
            self.recent_ticks.pop_front();
        }
        self.recent_ticks.extend(clock.map(|clock| (self.step, clock.tick)));
    }

    /// The number of the last tick up to `step`, unless that was long ago.
    pub fn tick_at(&self, step: Step) -> Option<u64> {
        self.recent_ticks.iter().rev().find(|&&(at, _)| at <= step).map(|&(_, tick)| tick)
    }
}
