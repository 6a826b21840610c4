//! One entity's updates, as they shape its track.

use super::interpolation::{InterpolationBuffer, MotionSample};
use super::render_state::Key;
use super::router::WorldParams;
use crate::{Entity, Pose, Update};

/// The most lag that an entity is given for being held back by the byte budget, in seconds.
const MAX_DEFERRED_LAG: f64 = 0.5;

/// The game times that place a frame or datagram.
#[derive(Debug, Clone, Copy)]
pub(super) struct Times {
    pub sent: f64,
    /// Of any so far. It is later than `sent` only if this one was overtaken.
    pub newest: f64,
    /// The timeline will not be before this again.
    pub oldest: Option<f64>,
    /// Of the last frame before it that held nothing back, and of the last that did.
    pub complete: Option<f64>,
    pub partial: Option<f64>,
}

/// An entity of the replica, as of the changes taken so far.
#[derive(Debug, Clone)]
pub(super) struct InterpState {
    pub key: Key,
    /// Without its blocks. It counts as at rest until it moves: a datagram and its wake come apart.
    entity: Entity,
}

impl InterpState {
    pub fn new(key: Key, entity: &Entity) -> Self {
        Self { key, entity: Entity { blocks: Default::default(), ..*entity } }
    }

    /// What enters at rest may be a shot, which must not hang in the muzzle for its lag.
    pub fn start_buffer(&self, time: f64, params: WorldParams) -> InterpolationBuffer {
        let needed_lag = self.rate_lag(params);
        let lag = if self.entity.at_rest { 0.0 } else { needed_lag };
        InterpolationBuffer::new(time, Pose::of(&self.entity, params.up), lag, needed_lag)
    }

    pub fn follow(
        &mut self,
        update: &Update,
        buffer: &mut InterpolationBuffer,
        times: Times,
        params: WorldParams,
    ) {
        let (entity, time) = (&mut self.entity, times.sent);
        let ago = |micros: u64| time - micros as f64 / 1e6;
        let is_jump = update.teleport
            || update.parent.is_some()
            || (entity.position.is_none() && update.position.is_some());
        let moved = is_jump || update.position.is_some() || update.rotation.is_some();
        let rest_time = update.rested_micros_ago.map(ago);
        let woke_time = update.woke_micros_ago.map(ago);
        let woke_time = woke_time.or(entity.at_rest.then_some(time - params.tick));
        // An entity that is sent every tick did not move in a whole frame that left it out.
        let still_time = woke_time.or(times.complete.filter(|_| entity.interval_ticks == 1));

        // One that the byte budget made wait is likely to wait as long again.
        let goes_on = moved && !is_jump && woke_time.is_none() && rest_time.is_none();
        let was_deferred = goes_on && times.partial > Some(buffer.last_time());
        let wait = time - still_time.unwrap_or(f64::NEG_INFINITY).max(buffer.last_time());
        let deferred_lag =
            if was_deferred { (wait - params.tick).min(MAX_DEFERRED_LAG) } else { 0.0 };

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
            let (pose, newest_time) = (Pose::of(entity, params.up), times.newest);
            let sample = MotionSample {
                pose,
                frame_time: time,
                newest_time,
                rest_time,
                still_time,
                is_jump,
            };
            buffer.push(sample, params.tick);
            buffer.forget_before(times.oldest.unwrap_or(f64::NEG_INFINITY));
        } else if ends_extrapolation {
            buffer.rest();
        }
        if moved || ends_extrapolation {
            buffer.needed_lag = self.rate_lag(params).max(deferred_lag);
        }
    }

    fn rate_lag(&self, params: WorldParams) -> f64 {
        f64::from(self.entity.interval_ticks - 1) * params.tick
    }
}
