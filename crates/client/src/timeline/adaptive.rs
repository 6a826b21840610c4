//! The default pace: just late enough for nearly every snapshot to have arrived.
//!
//! Playback stalls when it passes the newest snapshot. So this watches the newest snapshot's *age*:
//! the sum of all steps, less that snapshot's time. The age climbs until a newer one arrives, and
//! drops. Its usual low point is the *base*, which follows latency and clock drift. How far its peaks
//! rise over the base is what the link *needs*: that one figure covers jitter, loss, reordering and
//! the game's own frame rate. Playback aims at the base plus a *margin* that covers most needs.

use std::collections::VecDeque;

/// The first margin, in send intervals.
const FIRST_NEED: f64 = 1.65;
/// Added to the need, in send intervals, for the steering's own error.
const SLACK: f64 = 0.1;
/// The share of needs that the margin leaves uncovered. Covering all would make one hiccup cost
/// seconds of delay.
const UNCOVERED: f64 = 0.06;
/// Needs are remembered for this long, within these counts.
const MEMORY_SECONDS: f64 = 4.0;
const FEWEST_NEEDS: f64 = 16.0;
const MOST_NEEDS: f64 = 240.0;
/// The time constant with which the base follows the age.
const BASE_SECONDS: f64 = 0.3;
/// An age that is further from the base than this, and than two margins, is a change of level
/// rather than jitter: a new route, or a sender that paused its clock.
const SHIFT_SECONDS: f64 = 0.1;
/// The time constant with which playback closes on its aim, and the bounds on doing so.
const STEER_SECONDS: f64 = 0.25;
const MAX_SLOWDOWN: f64 = 0.15;
const MAX_CATCHUP: f64 = 0.1;
/// Further behind than this, and than two intervals, catching up would be seconds of fast motion.
const JUMP_SECONDS: f64 = 0.2;

/// A silence this long says nothing about the link's jitter.
pub(super) fn pause(send_interval: f64) -> f64 {
    (4.0 * send_interval).max(1.0)
}

#[derive(Debug, Clone)]
pub(super) struct Adaptive {
    interval: f64,
    /// The sum of all steps.
    clock: f64,
    /// The newest snapshot's time, as of the last step.
    newest: f64,
    base: f64,
    /// Ages that have gone into the base since its last shift. The first few are simply averaged.
    ages: f64,
    needs: VecDeque<f64>,
    sorted_needs: Vec<f64>,
    pub spare_intervals: f64,
    pub margin: f64,
    pub time_scale: f64,
}

impl Adaptive {
    pub fn new(interval: f64) -> Self {
        Self {
            interval,
            clock: 0.0,
            newest: 0.0,
            base: 0.0,
            ages: 1.0,
            needs: VecDeque::from([FIRST_NEED * interval]),
            sorted_needs: Vec::new(),
            spare_intervals: 0.0,
            margin: (FIRST_NEED + SLACK) * interval,
            time_scale: 1.0,
        }
    }

    /// The time to draw after a step, if there were snapshots enough. It is never before `time`.
    pub fn advance(&mut self, time: Option<f64>, dt: f64, newest: f64, extra_delay: f64) -> f64 {
        let Some(time) = time else {
            (self.newest, self.base) = (newest, -newest);
            return newest - self.margin - extra_delay;
        };
        let peak = self.clock - self.newest;
        self.clock += dt;
        if newest > self.newest {
            self.newest = newest;
            self.observe(peak, self.clock - newest, dt);
        }
        let aim = self.clock - self.base - self.margin - extra_delay;
        let behind = aim - (time + dt);
        if behind > JUMP_SECONDS.max(2.0 * self.interval) {
            self.time_scale = 1.0;
            return aim;
        }
        self.time_scale = 1.0 + (behind / STEER_SECONDS.max(dt)).clamp(-MAX_SLOWDOWN, MAX_CATCHUP);
        time + dt * self.time_scale
    }

    /// A newer snapshot has brought the age down from `peak` to `age`.
    fn observe(&mut self, peak: f64, age: f64, dt: f64) {
        let shift = SHIFT_SECONDS.max(2.0 * self.margin);
        let need = peak.max(age) - self.base;
        let is_pause = need >= pause(self.interval);
        if (age - self.base).abs() > shift {
            (self.base, self.ages) = (age, 1.0);
            if !is_pause {
                // It may yet be jitter, so the margin may grow, but by steps.
                self.remember(need.min(shift));
            }
            return;
        }
        self.ages += 1.0;
        let weight = (dt.max(self.interval) / BASE_SECONDS).clamp(1.0 / self.ages, 1.0);
        self.base += (age - self.base) * weight;
        if !is_pause {
            self.remember(need);
        }
    }

    fn remember(&mut self, need: f64) {
        let memory = (MEMORY_SECONDS / self.interval).clamp(FEWEST_NEEDS, MOST_NEEDS) as usize;
        if self.needs.len() >= memory {
            self.needs.pop_front();
        }
        self.needs.push_back(need);
        self.sorted_needs.clear();
        self.sorted_needs.extend(&self.needs);
        let uncovered = (self.needs.len() as f64 * UNCOVERED) as usize;
        let index = self.needs.len() - 1 - uncovered;
        let (_, covered, _) = self.sorted_needs.select_nth_unstable_by(index, f64::total_cmp);
        // Frames in step with the snapshots hide part of the need, until their phase slips.
        let least = (1.0 + self.spare_intervals) * self.interval;
        self.margin = covered.max(least) + SLACK * self.interval;
    }
}
