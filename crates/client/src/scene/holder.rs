//! One entity's updates, as they shape its track.

use super::intake::Terms;
use super::stage::Key;
use super::track::{Move, Track};
use crate::{Entity, Pose, Update};

/// The most lag that an entity is given for being held back by the byte budget, in seconds.
const MAX_HELD_LAG: f64 = 0.5;

/// The game times that place a frame or datagram.
#[derive(Debug, Clone, Copy)]
pub(super) struct Times {
    pub sent: f64,
    /// Of any so far. It is later than `sent` only if this one was overtaken.
    pub newest: f64,
    /// The timeline will not be before this again.
    pub horizon: Option<f64>,
    /// Of the last frame before it that held nothing back, and of the last that did.
    pub whole: Option<f64>,
    pub partial: Option<f64>,
}

/// An entity of the replica, as of the changes taken so far.
#[derive(Debug, Clone)]
pub(super) struct Holder {
    pub key: Key,
    /// Without its blocks. It counts as at rest until it moves: a datagram and its wake come apart.
    entity: Entity,
}

impl Holder {
    pub fn new(key: Key, entity: &Entity) -> Self {
        Self { key, entity: Entity { blocks: Default::default(), ..*entity } }
    }

    /// What enters at rest may be a shot, which must not hang in the muzzle for its lag.
    pub fn start_track(&self, time: f64, terms: Terms) -> Track {
        let needed_lag = self.rate_lag(terms);
        let lag = if self.entity.at_rest { 0.0 } else { needed_lag };
        Track::new(time, Pose::of(&self.entity, terms.up), lag, needed_lag)
    }

    pub fn follow(&mut self, update: &Update, track: &mut Track, times: Times, terms: Terms) {
        let (entity, time) = (&mut self.entity, times.sent);
        let ago = |micros: u64| time - micros as f64 / 1e6;
        let is_jump = update.teleport
            || update.parent.is_some()
            || (entity.position.is_none() && update.position.is_some());
        let moved = is_jump || update.position.is_some() || update.rotation.is_some();
        let rest_time = update.rested_micros_ago.map(ago);
        let woke_time = update.woke_micros_ago.map(ago);
        let woke_time = woke_time.or(entity.at_rest.then_some(time - terms.tick));
        // An entity that is sent every tick did not move in a whole frame that left it out.
        let still_time = woke_time.or(times.whole.filter(|_| entity.interval_ticks == 1));

        // One that the byte budget made wait is likely to wait as long again.
        let goes_on = moved && !is_jump && woke_time.is_none() && rest_time.is_none();
        let was_held = goes_on && times.partial > Some(track.last_time());
        let wait = time - still_time.unwrap_or(f64::NEG_INFINITY).max(track.last_time());
        let held_lag = if was_held { (wait - terms.tick).min(MAX_HELD_LAG) } else { 0.0 };

        entity.position = update.position.or(entity.position);
        entity.rotation = update.rotation.unwrap_or(entity.rotation);
        entity.interval_ticks = update.interval_ticks.unwrap_or(entity.interval_ticks);
        if rest_time.is_some() && time >= track.last_time() {
            entity.at_rest = true;
        } else if moved && !is_jump {
            entity.at_rest = false;
        }

        let ends_a_guess = rest_time.is_some() || update.interval_ticks.is_some();
        if moved || (ends_a_guess && track.has_overshot()) {
            let (pose, newest_time) = (Pose::of(entity, terms.up), times.newest);
            let news = Move { pose, frame_time: time, newest_time, rest_time, still_time, is_jump };
            track.push(news, terms.tick);
            track.forget_before(times.horizon.unwrap_or(f64::NEG_INFINITY));
        } else if ends_a_guess {
            track.rest();
        }
        if moved || ends_a_guess {
            track.needed_lag = self.rate_lag(terms).max(held_lag);
        }
    }

    fn rate_lag(&self, terms: Terms) -> f64 {
        f64::from(self.entity.interval_ticks - 1) * terms.tick
    }
}
