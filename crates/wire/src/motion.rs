//! Positions and rotations: their quantisation, and the record that carries them.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::f64::consts::TAU;

use crate::codec::{DecodeError, Reader, put_signed, put_varint};
use crate::record::Slot;

/// The largest quantised coordinate. Up to here every encoded delta fits a float64 exactly,
/// so that a decoder in JavaScript needs no big integers for motion.
pub const MAX_COORDINATE: i64 = (1 << 51) - 1;

/// The length of one step of a quantised coordinate, in world units.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Precision(pub f64);

impl Precision {
    /// Returns the nearest whole steps, or `None` if a coordinate is not finite or is too far out.
    #[inline]
    pub fn quantise(self, position: [f64; 3]) -> Option<[i64; 3]> {
        let steps = position.map(|coordinate| coordinate / self.0);
        let fits = steps.iter().all(|s| s.abs() < MAX_COORDINATE as f64);
        fits.then(|| steps.map(nearest))
    }

    /// The position that whole steps stand for.
    #[inline]
    pub fn restore(self, steps: [i64; 3]) -> [f64; 3] {
        // Dividing by 100 gives 0.35 where multiplying by 0.01 gives 0.35000000000000003.
        let per_unit = 1.0 / self.0;
        steps.map(|count| count as f64 / per_unit)
    }
}

/// This avoids `f64::round`, which is a library call on baseline x86-64.
#[inline]
fn nearest(value: f64) -> i64 {
    (value + 0.5f64.copysign(value)) as i64
}

/// Which way an entity faces.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rotation {
    /// An angle about the up axis, in radians.
    Yaw(f32),
    /// A quaternion: x, y, z, w.
    Orientation([f32; 4]),
}

/// A [`Rotation`] as it travels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PackedRotation {
    /// An angle in 65,536ths of a turn.
    Yaw(i16),
    /// The three smallest components in 12 bits each, then the index of the largest in 2.
    Orientation([u8; 5]),
}

const YAW_STEP: f64 = TAU / 65_536.0;
/// Components are stored as 0 to twice this, so that zero is exact.
const COMPONENT_ZERO: f32 = 2047.0;

impl Rotation {
    /// Normalises and packs the rotation, unless a value is not finite or the quaternion is zero.
    #[doc(hidden)]
    #[inline]
    pub fn pack(self) -> Option<PackedRotation> {
        match self {
            Self::Yaw(yaw) => yaw
                .is_finite()
                .then(|| PackedRotation::Yaw(nearest(f64::from(yaw) / YAW_STEP) as i16)),
            Self::Orientation(quaternion) => pack_orientation(quaternion),
        }
    }
}

fn pack_orientation(quaternion: [f32; 4]) -> Option<PackedRotation> {
    let wide = quaternion.map(f64::from);
    let length = wide.iter().map(|c| c * c).sum::<f64>().sqrt();
    if !length.is_normal() {
        return None;
    }
    let largest = (0..4).max_by(|&a, &b| wide[a].abs().total_cmp(&wide[b].abs()))?;
    let scale = f64::from(SQRT_2 * COMPONENT_ZERO) / length.copysign(wide[largest]);
    let mut bits = (largest as u64) << 36;
    for (place, index) in (0..4).filter(|&index| index != largest).enumerate() {
        let stored = nearest(wide[index] * scale) + COMPONENT_ZERO as i64;
        bits |= (stored as u64) << (12 * place);
    }
    let [bytes @ .., _, _, _] = bits.to_le_bytes();
    Some(PackedRotation::Orientation(bytes))
}

impl PackedRotation {
    /// A yaw in [-π, π), or a unit quaternion whose largest component is positive.
    pub fn unpack(self) -> Rotation {
        let [a, b, c, d, e] = match self {
            Self::Yaw(steps) => return Rotation::Yaw((f64::from(steps) * YAW_STEP) as f32),
            Self::Orientation(bytes) => bytes,
        };
        let bits = u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]);
        let largest = (bits >> 36 & 3) as usize;
        let mut quaternion = [0.0; 4];
        for (place, index) in (0..4).filter(|&index| index != largest).enumerate() {
            let stored = (bits >> (12 * place) & 0xfff) as f32;
            quaternion[index] = (stored - COMPONENT_ZERO) / COMPONENT_ZERO * FRAC_1_SQRT_2;
        }
        let rest: f32 = quaternion.iter().map(|c| c * c).sum();
        quaternion[largest] = (1.0 - rest).max(0.0).sqrt();
        Rotation::Orientation(quaternion)
    }
}

/// How a [`Motion`] relates to what the client has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MotionKind {
    /// The position is added to the client's. Without a rotation, the client's stays.
    Delta,
    /// Position and rotation replace the client's. Without a rotation, the entity has none.
    Absolute,
    /// The motion is absolute, and the client must not interpolate towards it.
    Teleport,
}

/// An entity's position, in steps of the world's [`Precision`], and its rotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Motion {
    pub kind: MotionKind,
    pub position: [i64; 3],
    pub rotation: Option<PackedRotation>,
}

// A motion's tag. Its three low bits say which of x, y and z follow; the others are zero.
pub(crate) const MOTION: u8 = 0x80;
const TELEPORT: u8 = 0x40;
const ABSOLUTE: u8 = 0x20;
const ORIENTATION: u8 = 0x10;
const YAW: u8 = 0x08;

impl Motion {
    #[inline]
    pub(crate) fn encode(&self, slot: Slot, out: &mut Vec<u8>) {
        let [x, y, z] = self.position.map(|coordinate| u8::from(coordinate != 0));
        let kind = match self.kind {
            MotionKind::Delta => 0,
            MotionKind::Absolute => ABSOLUTE,
            MotionKind::Teleport => ABSOLUTE | TELEPORT,
        };
        let rotation = match self.rotation {
            None => 0,
            Some(PackedRotation::Yaw(_)) => YAW,
            Some(PackedRotation::Orientation(_)) => ORIENTATION,
        };
        out.push(MOTION | kind | rotation | z << 2 | y << 1 | x);
        put_varint(out, slot.0.into());
        for coordinate in self.position {
            if coordinate != 0 {
                put_signed(out, coordinate);
            }
        }
        match self.rotation {
            None => {}
            Some(PackedRotation::Yaw(steps)) => out.extend_from_slice(&steps.to_le_bytes()),
            Some(PackedRotation::Orientation(bytes)) => out.extend_from_slice(&bytes),
        }
    }

    /// Reads what follows the tag and the slot.
    #[inline]
    pub(crate) fn decode(tag: u8, reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let kind = match tag & (ABSOLUTE | TELEPORT) {
            0 => MotionKind::Delta,
            ABSOLUTE => MotionKind::Absolute,
            TELEPORT => return Err(DecodeError::UnknownRecord(tag)),
            _ => MotionKind::Teleport,
        };
        let mut position = [0; 3];
        for (axis, coordinate) in position.iter_mut().enumerate() {
            if tag >> axis & 1 != 0 {
                *coordinate = reader.signed("position")?;
                if coordinate.unsigned_abs() > 2 * MAX_COORDINATE as u64 {
                    return Err(DecodeError::OutOfRange("position"));
                }
            }
        }
        let rotation = match tag & (YAW | ORIENTATION) {
            0 => None,
            YAW => Some(PackedRotation::Yaw(i16::from_le_bytes(reader.array("yaw")?))),
            ORIENTATION => Some(PackedRotation::Orientation(reader.array("orientation")?)),
            _ => return Err(DecodeError::UnknownRecord(tag)),
        };
        Ok(Self { kind, position, rotation })
    }
}
