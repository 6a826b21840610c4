//! Turns one entity's updates into the keyframes of its interpolation buffer.

use super::interpolation::{InterpolationBuffer, MotionSample};
use super::render_state::Key;
use super::router::{Times, WorldParams};
use crate::{Entity, Pose, Update};

/// An entity that the byte budget defers is given at most this many seconds of lag.
const MAX_DEFERRED_LAG: f64 = 0.5;

/// An entity of the replica, as of the changes that have been routed so far.
#[derive(Debug, Clone)]
pub(super) struct InterpState {
    pub key: Key,
    params: WorldParams,
    /// This copy has no blocks. It is at rest until it moves, as a wake and its motion travel apart.
    entity: Entity,
}

impl InterpState {
    pub fn new(key: Key, entity: &Entity, params: WorldParams) -> Self {
        Self { key, params, entity: Entity { blocks: Default::default(), ..*entity } }
    }

    /// An entity that enters at rest starts with no lag, so that a projectile moves at once.
    pub fn start_buffer(&self, time: f64) -> InterpolationBuffer {
        let lag = if self.entity.at_rest { 0.0 } else { self.rate_lag() };
        InterpolationBuffer::new(time, Pose::of(&self.entity, self.params.up), lag, self.rate_lag())
    }

    pub fn follow(&mut self, update: &Update, buffer: &mut InterpolationBuffer, times: Times) {
        let (entity, time, params) = (&mut self.entity, times.sent, self.params);
        let ago = |micros: u64| time - micros as f64 / 1e6;
        let is_jump = update.teleport
            || update.parent.is_some()
            || (entity.position.is_none() && update.position.is_some());
        let moved = is_jump || update.position.is_some() || update.rotation.is_some();
        let rest_time = update.rested_micros_ago.map(ago);
        let woke_time = update.woke_micros_ago.map(ago);
        let woke_time = woke_time.or(entity.at_rest.then_some(time - params.tick));
        // An entity that is sent every tick did not move in a complete frame that left it out.
        let still_time = woke_time.or(times.complete.filter(|_| entity.interval_ticks == 1));

        // An entity that the byte budget deferred is likely to wait as long again.
        let goes_on = moved && !is_jump && woke_time.is_none() && rest_time.is_none();
        let was_deferred = goes_on && times.partial > Some(buffer.last_time());
        let wait = time - still_time.unwrap_or(f64::NEG_INFINITY).max(buffer.last_time());
        let deferred_lag = if was_deferred { wait - params.tick } else { 0.0 };

        entity.position = update.position.or(entity.position);
        entity.rotation = update.rotation.unwrap_or(entity.rotation);
        entity.interval_ticks = update.interval_ticks.unwrap_or(entity.interval_ticks);
        if rest_time.is_some() && time >= buffer.last_time() {
            entity.at_rest = true;
        } else if moved && !is_jump {
            entity.at_rest = false;
        }

        let ends_extrapolation = rest_time.is_some() || update.interval_ticks.is_some();
        if moved || (ends_extrapolation && buffer.has_overshot()) {
            let pose = Pose::of(entity, params.up);
            buffer.push(MotionSample { pose, rest_time, still_time, is_jump }, times, params.tick);
            buffer.forget_before(times.oldest.unwrap_or(f64::NEG_INFINITY));
        } else if ends_extrapolation {
            buffer.rest();
        }
        if moved || ends_extrapolation {
            buffer.needed_lag = self.rate_lag().max(deferred_lag.min(MAX_DEFERRED_LAG));
        }
    }

    fn rate_lag(&self) -> f64 {
        f64::from(self.entity.interval_ticks - 1) * self.params.tick
    }
}
