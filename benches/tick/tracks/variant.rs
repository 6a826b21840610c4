//! Changes to a recording, which would show codes that suit only its precision, rate or axes.

use viewcast_proto::UpAxis;
use viewcast_wire::Rotation;

use super::recording::{Pose, Recording};

/// This is far from any multiple of 45°, in radians.
const TURN: f64 = 0.6;
const SKEW_AXIS: [f64; 3] = [0.48, 0.6, 0.64];

#[derive(Clone, Copy)]
pub enum Variant {
    Original,
    Precision(f64),
    RotationPrecision(f64),
    /// One frame in so many is kept.
    Slower(usize),
    /// The world is turned about the up axis.
    Turned,
    /// The world is turned about a skew axis, so that what moved on two axes moves on three.
    Tilted,
}

impl Variant {
    pub const ALL: [Self; 9] = [
        Self::Original,
        Self::Precision(0.001),
        Self::Precision(0.1),
        Self::RotationPrecision(0.0001),
        Self::RotationPrecision(0.02),
        Self::Slower(2),
        Self::Slower(4),
        Self::Turned,
        Self::Tilted,
    ];

    pub fn name(self) -> String {
        match self {
            Self::Original => "original".into(),
            Self::Precision(units) => format!("precision {units}"),
            Self::RotationPrecision(radians) => format!("rotation {radians}"),
            Self::Slower(stride) => format!("1/{stride} rate"),
            Self::Turned => "turned".into(),
            Self::Tilted => "tilted".into(),
        }
    }

    /// Returns `None` if the recording has nothing that the variant changes.
    pub fn of(self, original: &Recording) -> Option<Recording> {
        let mut it = original.clone();
        match self {
            Self::Original => {}
            Self::Precision(units) => it.world.position_precision = Some(units),
            Self::RotationPrecision(radians) => {
                it.frames.first()?.values().next()?.rotation?;
                it.world.classes[0].rotation_precision = Some(radians);
            }
            Self::Slower(stride) => {
                it.frames = it.frames.into_iter().step_by(stride).collect();
                it.world.tick_rate /= stride as f64;
                it.longest_step *= stride as f64;
            }
            Self::Turned if it.world.up_axis() == UpAxis::Z => turn(&mut it, [0.0, 0.0, 1.0]),
            Self::Turned => turn(&mut it, [0.0, 1.0, 0.0]),
            Self::Tilted => turn(&mut it, SKEW_AXIS),
        }
        Some(it)
    }
}

fn turn(recording: &mut Recording, axis: [f64; 3]) {
    let (sin, cos) = (TURN / 2.0).sin_cos();
    let [x, y, z] = axis.map(|part| part * sin);
    let turn = viewcast_client::Pose { position: [0.0; 3], rotation: [x, y, z, cos] };
    let poses = recording.frames.iter_mut().flat_map(|frame| frame.values_mut());
    for Pose { position, rotation } in poses {
        *position = turn.compose(&viewcast_client::Pose::at(*position)).position;
        match rotation {
            Some(Rotation::Yaw(yaw)) => *yaw += TURN as f32,
            Some(Rotation::Orientation(parts)) => {
                let own = viewcast_client::Pose { rotation: parts.map(f64::from), ..turn };
                *parts = turn.compose(&own).rotation.map(|part| part as f32);
            }
            None => {}
        }
    }
}
