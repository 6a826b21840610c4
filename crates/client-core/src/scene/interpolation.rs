//! One entity's keyframes, and its *lag*: how far behind the timeline they are played.

use std::{array, collections::VecDeque};

use super::router::Times;
use crate::Pose;

/// An entity plays this much slower or faster while its lag adapts to a new rate.
const BLEND: f64 = 0.1;
/// Only frames that are far closer together than their tick rate says come near this limit.
const MAX_KEYFRAMES: usize = 512;

#[derive(Debug, Clone, Copy)]
struct Keyframe {
    time: f64,
    pose: Pose,
    /// Nothing is drawn between the previous keyframe and this one.
    is_jump: bool,
}

/// What a frame says of an entity's motion. Times are the game's, in seconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct MotionSample {
    pub pose: Pose,
    /// When the entity reached the pose, if it has been at rest since.
    pub rest_time: Option<f64>,
    /// The latest time at which the entity is known to have still had its previous pose.
    pub still_time: Option<f64>,
    pub is_jump: bool,
}

/// One step of the scene's timeline.
#[derive(Debug, Clone, Copy)]
pub(super) struct TimeStep {
    pub time: f64,
    pub moved: f64,
    /// How much of the step the timeline spent waiting for a frame.
    pub stalled: f64,
}

#[derive(Debug, Clone)]
pub(super) struct InterpolationBuffer {
    /// The keyframes before `last`, in order of time.
    earlier: VecDeque<Keyframe>,
    last: Keyframe,
    /// The velocity between the last two poses received.
    velocity: [f64; 3],
    lag: f64,
    /// At this lag the next pose always arrives in time. It is the send interval, less a tick.
    pub needed_lag: f64,
    /// When the entity is removed, once that is known.
    pub end_time: Option<f64>,
    /// The time and the pose that the last step drew.
    drawn: Keyframe,
}

impl InterpolationBuffer {
    pub fn new(time: f64, pose: Pose, lag: f64, needed_lag: f64) -> Self {
        let last = Keyframe { time, pose, is_jump: false };
        let drawn = Keyframe { time: f64::NEG_INFINITY, ..last };
        let (earlier, velocity) = Default::default();
        Self { earlier, last, velocity, lag, needed_lag, end_time: None, drawn }
    }

    /// Keeps only the newest pose, as of `time` on a new clock.
    pub fn restart(&mut self, time: f64) {
        *self = Self::new(time, self.last.pose, self.needed_lag, self.needed_lag);
    }

    pub fn last_time(&self) -> f64 {
        self.last.time
    }

    pub fn keyframes(&self) -> usize {
        self.earlier.len() + 1
    }

    /// Notes that the entity has not moved since its last pose.
    pub fn rest(&mut self) {
        self.velocity = [0.0; 3];
    }

    /// Whether extrapolation has taken the entity past its last pose.
    pub fn has_overshot(&self) -> bool {
        self.drawn.time > self.last.time && self.drawn.pose.position != self.last.pose.position
    }

    /// Extends the path so that what is being drawn does not jump. `tick` is a tick's length.
    pub fn push(&mut self, sample: MotionSample, times: Times, tick: f64) {
        let MotionSample { pose, is_jump, .. } = sample;
        let is_late = times.sent <= self.drawn.time;
        if is_late && is_jump {
            // A late jump shows at once, as its tick's notices do.
            self.earlier.clear();
            self.last = Keyframe { time: times.sent, pose, is_jump };
            self.drawn.pose = pose;
            return self.rest();
        }
        // Motion that was overtaken, and is too late to play at its own time, counts as new.
        let frame_time = if is_late { times.newest } else { times.sent.max(self.last.time) };
        let is_ahead = |time: &f64| !is_jump && *time > self.last.time.max(self.drawn.time);
        let time = sample.rest_time.filter(is_ahead).unwrap_or(frame_time);
        let still_time = sample.still_time.filter(|&still| is_ahead(&still) && still < time);

        let span = time - sample.still_time.unwrap_or(self.last.time).max(self.last.time);
        let is_moving = !is_jump && sample.rest_time.is_none() && span > 0.0;
        let travelled = |axis: usize| pose.position[axis] - self.last.pose.position[axis];
        self.velocity = array::from_fn(|axis| if is_moving { travelled(axis) / span } else { 0.0 });

        let still = still_time.map(|time| Keyframe { time, is_jump: false, ..self.last });
        let mut keyframe = Keyframe { time, pose, is_jump };
        if self.drawn.time >= self.last.time {
            // The entity has run out of keyframes, so the new stretch starts where it is drawn.
            if self.drawn.time >= time {
                // Ticks have stopped, and this motion was held back. It takes a tick to play.
                self.lag += self.drawn.time - (time - tick);
                self.drawn.time = time - tick;
            }
            self.earlier.clear();
            self.earlier.push_back(self.drawn);
        } else if self.last.time < time {
            self.earlier.push_back(self.last);
        } else {
            keyframe.is_jump |= self.last.is_jump;
        }
        self.earlier.extend(still);
        self.last = keyframe;
    }

    /// Drops what will not be drawn, given that the timeline will not be before `time` again.
    pub fn forget_before(&mut self, time: f64) {
        let time = time - self.lag;
        while !self.earlier.is_empty()
            && (self.keyframe(1).time <= time || self.earlier.len() >= MAX_KEYFRAMES)
        {
            self.earlier.pop_front();
        }
    }

    /// Returns the pose to draw.
    pub fn advance(&mut self, step: TimeStep) -> Pose {
        if let Some(end_time) = self.end_time {
            // A removed entity must reach its last keyframe by the time that it leaves.
            let left = end_time - step.time;
            self.lag *= if left > 0.0 { left / (left + step.moved) } else { 0.0 };
        } else {
            let blend = BLEND * step.moved;
            self.lag += (self.needed_lag - self.lag).max(-blend).min(blend);
        }
        // While the timeline waits, an entity plays on, and so reaches its true pose if ticks stop.
        let unplayed = self.last.time - (step.time - self.lag);
        self.lag = (self.lag - unplayed.max(0.0).min(step.stalled)).max(0.0);

        // A jump does not wait for the lag: it belongs with its tick's blocks, events and parent.
        let is_due = |keyframe: &Keyframe| keyframe.is_jump && keyframe.time <= step.time;
        if let Some(jump) = (1..=self.earlier.len()).rfind(|&i| is_due(self.keyframe(i))) {
            self.earlier.drain(..jump);
        }
        self.forget_before(step.time);

        let time = step.time - self.lag;
        let mut pose = self.pose_at(time);
        // Until the lag has grown to fit a slower rate, extrapolation covers the difference.
        let extrapolation = (time - self.last.time).min(self.needed_lag - self.lag);
        if extrapolation > 0.0 {
            pose.position =
                array::from_fn(|axis| pose.position[axis] + self.velocity[axis] * extrapolation);
        }
        self.drawn = Keyframe { time, pose, is_jump: false };
        pose
    }

    pub fn pose_at(&self, time: f64) -> Pose {
        if time >= self.last.time {
            return self.last.pose;
        }
        let after = self.earlier.partition_point(|keyframe| keyframe.time <= time);
        let (from, to) = (self.keyframe(after.saturating_sub(1)), self.keyframe(after));
        if after == 0 || to.is_jump {
            return from.pose;
        }
        from.pose.interpolate(&to.pose, (time - from.time) / (to.time - from.time))
    }

    fn keyframe(&self, index: usize) -> &Keyframe {
        self.earlier.get(index).unwrap_or(&self.last)
    }
}
