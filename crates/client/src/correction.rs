//! Hides a misprediction: the drawn pose stays where it was, and glides to the true one.

use std::{array, f64::consts::PI};

use crate::pose::{Pose, Quaternion, UNTURNED, angle, inverse, length, multiply, normalise, slerp};

/// Less than this, in world units, radians or seconds, is only rounding.
const NEGLIGIBLE: f64 = 1e-9;

/// The bounds on a [`Correction`]. The defaults suit a person on foot, in metres.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct CorrectionSettings {
    /// The seconds in which an offset is to be paid down.
    pub budget: f64,
    /// The fastest that an offset shrinks, in units and in radians a second.
    pub max_speed: f64,
    pub max_turn_speed: f64,
    /// A larger offset snaps at once.
    pub snap_distance: f64,
    pub snap_angle: f64,
    /// A smaller offset counts as paid, so the next error gets a fresh budget.
    pub distance_tolerance: f64,
    pub angle_tolerance: f64,
}

impl CorrectionSettings {
    /// For a world at this tick rate, in Hz. The budget is three ticks, within 0.15 to 0.5 s.
    pub fn new(tick_rate: f64) -> Self {
        Self {
            budget: (3.0 / tick_rate).clamp(0.15, 0.5),
            max_speed: 5.0,
            max_turn_speed: 2.0 * PI,
            snap_distance: 2.0,
            snap_angle: PI / 2.0,
            distance_tolerance: 0.01,
            angle_tolerance: PI / 180.0,
        }
    }
}

/// What a [`Correction`] did with an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Corrected {
    /// There was no error.
    Nothing,
    /// It joined the offset that is being paid, within what is left of that one's budget.
    Merged,
    /// The offset before it was as good as paid, so it has a fresh budget.
    Replaced,
    /// It was too large to hide: the drawn pose jumps to the true one.
    Snapped,
}

/// A visual offset, kept apart from the true pose and paid down within a budget of time.
///
/// Steady small errors never snap, and a lasting divergence always does.
#[derive(Debug, Clone)]
pub struct Correction {
    pub settings: CorrectionSettings,
    offset: Offset,
    /// What is left of the budget.
    seconds_left: f64,
    snaps: u64,
}

impl Correction {
    /// Without an offset.
    pub fn new(settings: CorrectionSettings) -> Self {
        Self { settings, offset: Offset::NONE, seconds_left: 0.0, snaps: 0 }
    }

    /// The true pose has just changed from `before` to `after`, and that should not show.
    pub fn add(&mut self, before: &Pose, after: &Pose) -> Corrected {
        let (settings, error) = (self.settings, Offset::between(after, before));
        if error.is_within(NEGLIGIBLE, NEGLIGIBLE) {
            return Corrected::Nothing;
        }
        let had_decayed =
            self.offset.is_within(settings.distance_tolerance, settings.angle_tolerance);
        self.offset = self.offset.plus(&error);
        if !self.offset.is_within(settings.snap_distance, settings.snap_angle) {
            self.snap();
            return Corrected::Snapped;
        }
        if had_decayed {
            self.seconds_left = settings.budget;
            return Corrected::Replaced;
        }
        Corrected::Merged
    }

    /// Pays for `dt` seconds. However they are divided into frames, the result is the same.
    pub fn advance(&mut self, dt: f64) {
        let dt = if dt > 0.0 { dt } else { 0.0 };
        let excess = dt - self.seconds_left;
        self.decay(dt);
        if self.seconds_left > 0.0 || self.offset == Offset::NONE {
            return;
        }
        let CorrectionSettings { budget, max_speed, max_turn_speed, .. } = self.settings;
        if self.offset.is_within(max_speed * budget, max_turn_speed * budget) {
            self.seconds_left = budget;
            self.decay(excess);
        } else {
            self.snap();
        }
    }

    /// Pays evenly over what is left of the budget, as far as the speeds allow.
    fn decay(&mut self, dt: f64) {
        let dt = dt.min(self.seconds_left);
        if dt <= 0.0 {
            return;
        }
        let even = dt / self.seconds_left;
        let share =
            |size: f64, speed: f64| if size > 0.0 { even.min(speed * dt / size) } else { 1.0 };
        let Offset { position, rotation } = self.offset;
        let moved = share(length(position), self.settings.max_speed);
        let turned = share(angle(rotation), self.settings.max_turn_speed);
        self.offset = Offset {
            position: position.map(|part| part * (1.0 - moved)),
            rotation: if turned < 1.0 { slerp(rotation, UNTURNED, turned) } else { UNTURNED },
        };
        self.seconds_left -= dt;
        // Rounding must not decide whether a budget ends before or after the next error.
        if self.seconds_left < NEGLIGIBLE {
            self.seconds_left = 0.0;
        }
    }

    /// The pose to draw, given the true one.
    pub fn apply(&self, pose: &Pose) -> Pose {
        self.offset.apply(pose)
    }

    /// Drops the offset without counting a snap, as when the game itself teleports the avatar.
    pub fn clear(&mut self) {
        (self.offset, self.seconds_left) = (Offset::NONE, 0.0);
    }

    fn snap(&mut self) {
        self.clear();
        self.snaps += 1;
    }

    /// How many times the drawn pose has jumped.
    pub fn snaps(&self) -> u64 {
        self.snaps
    }
}

/// A move and a turn in world axes. Unlike a parent's, the turn does not swing the position.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Offset {
    position: [f64; 3],
    rotation: Quaternion,
}

impl Offset {
    const NONE: Self = Self { position: [0.0; 3], rotation: UNTURNED };

    pub fn between(from: &Pose, to: &Pose) -> Self {
        Self {
            position: array::from_fn(|axis| to.position[axis] - from.position[axis]),
            rotation: normalise(multiply(to.rotation, inverse(from.rotation))),
        }
    }

    pub fn apply(&self, pose: &Pose) -> Pose {
        Pose {
            position: array::from_fn(|axis| pose.position[axis] + self.position[axis]),
            rotation: multiply(self.rotation, pose.rotation),
        }
    }

    fn plus(&self, other: &Self) -> Self {
        Self {
            position: array::from_fn(|axis| self.position[axis] + other.position[axis]),
            rotation: normalise(multiply(self.rotation, other.rotation)),
        }
    }

    /// False for one that is not a number, which therefore snaps.
    fn is_within(&self, distance: f64, radians: f64) -> bool {
        length(self.position) <= distance && angle(self.rotation) <= radians
    }
}
