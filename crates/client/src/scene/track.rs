//! One entity's path: its poses by time, and the delay at which they are played.

use std::{array, collections::VecDeque};

use crate::Pose;

/// How much slower or faster an entity plays while its lag changes with its rate.
const BLEND: f64 = 0.1;
/// Only frames that are far closer together than their tick rate says come near this.
const MAX_POINTS: usize = 512;

#[derive(Debug, Clone, Copy)]
struct Point {
    time: f64,
    pose: Pose,
    /// Nothing is drawn between the point before and this one.
    is_jump: bool,
}

/// What a frame says of an entity's motion. Times are the game's, in seconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Move {
    pub pose: Pose,
    pub frame_time: f64,
    /// The newest frame's or datagram's.
    pub newest_time: f64,
    /// When it reached the pose, if it has been at rest since.
    pub rest_time: Option<f64>,
    /// The latest time at which it is known to have still had its previous pose.
    pub still_time: Option<f64>,
    pub is_jump: bool,
}

/// One step of the scene's timeline.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stride {
    pub time: f64,
    pub moved: f64,
    /// How much of the step the timeline spent waiting for a frame.
    pub stalled: f64,
}

#[derive(Debug, Clone)]
pub(super) struct Track {
    /// In order of time. `last` follows them.
    earlier: VecDeque<Point>,
    last: Point,
    /// Between the last two poses received.
    velocity: [f64; 3],
    /// How far behind the timeline it plays.
    lag: f64,
    /// The lag at which its next pose always arrives in time: its interval, less a tick.
    pub needed_lag: f64,
    /// When it is removed, once that is known.
    pub end_time: Option<f64>,
    /// Its time and its pose as of the last step.
    drawn: Point,
}

impl Track {
    pub fn new(time: f64, pose: Pose, lag: f64, needed_lag: f64) -> Self {
        let last = Point { time, pose, is_jump: false };
        let drawn = Point { time: f64::NEG_INFINITY, ..last };
        Self {
            earlier: VecDeque::new(),
            last,
            velocity: [0.0; 3],
            lag,
            end_time: None,
            needed_lag,
            drawn,
        }
    }

    /// Keeps only the newest pose, as of `time` on a new clock.
    pub fn restart(&mut self, time: f64) {
        *self = Self::new(time, self.last.pose, self.needed_lag, self.needed_lag);
    }

    pub fn last_time(&self) -> f64 {
        self.last.time
    }

    pub fn points(&self) -> usize {
        self.earlier.len() + 1
    }

    /// It has not moved since its last pose.
    pub fn rest(&mut self) {
        self.velocity = [0.0; 3];
    }

    /// Whether it is drawn past its last pose, on a guess.
    pub fn has_overshot(&self) -> bool {
        self.drawn.time > self.last.time && self.drawn.pose.position != self.last.pose.position
    }

    /// Extends the path so that what is being drawn does not jump. `tick` is a tick's length.
    pub fn push(&mut self, news: Move, tick: f64) {
        let Move { pose, frame_time, is_jump, .. } = news;
        let is_late = frame_time <= self.drawn.time;
        if is_late && is_jump {
            // At once, as its tick's notices are.
            self.earlier.clear();
            self.last = Point { time: frame_time, pose, is_jump };
            (self.drawn.pose, self.velocity) = (pose, [0.0; 3]);
            return;
        }
        // What was overtaken, and is too late to be played at its own time, counts as new.
        let frame_time = if is_late { news.newest_time } else { frame_time.max(self.last.time) };
        let is_ahead = |time: &f64| !is_jump && *time > self.last.time.max(self.drawn.time);
        let time = news.rest_time.filter(is_ahead).unwrap_or(frame_time);
        let still_time = news.still_time.filter(|&still| is_ahead(&still) && still < time);

        let span = time - news.still_time.unwrap_or(self.last.time).max(self.last.time);
        let is_moving = !is_jump && news.rest_time.is_none() && span > 0.0;
        let travelled = |axis: usize| pose.position[axis] - self.last.pose.position[axis];
        self.velocity = array::from_fn(|axis| if is_moving { travelled(axis) / span } else { 0.0 });

        let still = still_time.map(|time| Point { time, is_jump: false, ..self.last });
        let mut point = Point { time, pose, is_jump };
        if self.drawn.time >= self.last.time {
            // It has run out of path, so the new stretch starts from where it is drawn.
            if self.drawn.time >= time {
                // Ticks have stopped, and this is motion that was owed. It takes a tick to play.
                self.lag += self.drawn.time - (time - tick);
                self.drawn.time = time - tick;
            }
            self.earlier.clear();
            self.earlier.push_back(self.drawn);
        } else if self.last.time < time {
            self.earlier.push_back(self.last);
        } else {
            point.is_jump |= self.last.is_jump;
        }
        self.earlier.extend(still);
        self.last = point;
    }

    /// Drops what will not be drawn, given that the timeline will not be before `time` again.
    pub fn forget_before(&mut self, time: f64) {
        let time = time - self.lag;
        while !self.earlier.is_empty()
            && (self.point(1).time <= time || self.earlier.len() >= MAX_POINTS)
        {
            self.earlier.pop_front();
        }
    }

    /// Returns the pose to draw.
    pub fn advance(&mut self, stride: Stride) -> Pose {
        if let Some(end_time) = self.end_time {
            // It must be at the end of its path when it goes.
            let left = end_time - stride.time;
            self.lag *= if left > 0.0 { left / (left + stride.moved) } else { 0.0 };
        } else {
            let blend = BLEND * stride.moved;
            self.lag += (self.needed_lag - self.lag).max(-blend).min(blend);
        }
        // While the timeline waits, an entity plays out what it has. That also brings it to its
        // true pose when ticks stop.
        let unplayed = self.last.time - (stride.time - self.lag);
        self.lag = (self.lag - unplayed.max(0.0).min(stride.stalled)).max(0.0);

        // A jump does not wait for the lag: it belongs with its tick's blocks, events and parent.
        let is_due =
            |index: &usize| self.point(*index).is_jump && self.point(*index).time <= stride.time;
        if let Some(jump) = (1..=self.earlier.len()).rev().find(is_due) {
            self.earlier.drain(..jump);
        }
        self.forget_before(stride.time);

        let time = stride.time - self.lag;
        let mut pose = self.pose_at(time);
        // Until the lag has grown to fit a slower rate, a guess covers the difference.
        let guess = (time - self.last.time).min(self.needed_lag - self.lag);
        if guess > 0.0 {
            pose.position =
                array::from_fn(|axis| pose.position[axis] + self.velocity[axis] * guess);
        }
        self.drawn = Point { time, pose, is_jump: false };
        pose
    }

    pub fn pose_at(&self, time: f64) -> Pose {
        if time >= self.last.time {
            return self.last.pose;
        }
        let after = self.earlier.partition_point(|point| point.time <= time);
        let (from, to) = (self.point(after.saturating_sub(1)), self.point(after));
        if after == 0 || to.is_jump {
            return from.pose;
        }
        from.pose.interpolate(&to.pose, (time - from.time) / (to.time - from.time))
    }

    fn point(&self, index: usize) -> &Point {
        self.earlier.get(index).unwrap_or(&self.last)
    }
}
