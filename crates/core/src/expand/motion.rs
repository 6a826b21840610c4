//! Checks positions and rotations.

use viewcast_proto as proto;
use viewcast_wire::{MAX_COORDINATE, PackedRotation, Precision, Rotation};

use super::Rejections;

pub(super) const BAD_ROTATION: &str = "not finite, or a quaternion of no length";

#[derive(Debug, thiserror::Error)]
#[error("{position:?} must be finite and within ±{limit:.3e}")]
pub(super) struct OutOfBounds {
    position: [f64; 3],
    limit: f64,
}

/// Passes on a position that frames can carry.
#[inline]
pub(super) fn check_position(
    position: [f64; 3],
    precision: Precision,
) -> Result<[f64; 3], OutOfBounds> {
    // The limit is two quanta short, so that rounding cannot carry a position over it.
    let limit = (MAX_COORDINATE - 2) as f64 * precision.0;
    let fits = position.iter().all(|at| at.abs() <= limit);
    fits.then_some(position).ok_or(OutOfBounds { position, limit })
}

/// The position and rotation in one row of `Motions`, each `None` if it is absent or rejected.
#[inline(always)]
pub(crate) fn motion(
    motions: &proto::Motions,
    row: usize,
    precision: Precision,
    rejections: &mut Rejections,
) -> (Option<[f64; 3]>, Option<PackedRotation>) {
    let position = check_position(motions.positions.as_chunks().0[row], precision)
        .map_err(|reason| rejections.entity(motions.ids[row], "motions.positions", reason));
    let orientation = motions.orientations.as_chunks().0.get(row);
    let (field, rotation) = match (motions.yaws.get(row), orientation) {
        (Some(&yaw), _) => ("motions.yaws", Rotation::Yaw(yaw)),
        (_, Some(&quaternion)) => ("motions.orientations", Rotation::Orientation(quaternion)),
        (None, None) => return (position.ok(), None),
    };
    let packed = rotation.pack();
    if packed.is_none() {
        rejections.entity(motions.ids[row], field, BAD_ROTATION);
    }
    (position.ok(), packed)
}
