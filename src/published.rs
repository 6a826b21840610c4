//! Holds a value that a client received against what a workload published.

use std::f32::consts::{PI, TAU};

use anyhow::{Result, ensure};
use viewcast_sim::WorkloadEntity;
use viewcast_wire::Rotation;

const YAW_DEGREES: f32 = 0.2;

pub(crate) fn check_position(
    got: Option<[f64; 3]>,
    truth: &WorkloadEntity,
    precision: f64,
) -> Result<()> {
    let WorkloadEntity { id, position, .. } = truth;
    let is_near = |got: [f64; 3]| (0..3).all(|i| (got[i] - position[i]).abs() <= precision * 0.501);
    ensure!(got.is_some_and(is_near), "entity {id} has position {got:?}, not {position:?}");
    Ok(())
}

pub(crate) fn check_rotation(got: Option<Rotation>, truth: &WorkloadEntity) -> Result<()> {
    let WorkloadEntity { id, yaw, .. } = truth;
    let degrees_off = |got: f32| ((got - yaw + PI).rem_euclid(TAU) - PI).abs().to_degrees();
    let is_near = matches!(got, Some(Rotation::Yaw(got)) if degrees_off(got) < YAW_DEGREES);
    ensure!(is_near, "entity {id} has rotation {got:?}, not yaw {yaw}");
    Ok(())
}

pub(crate) fn check_block(id: u8, got: Option<&[u8]>, truth: &WorkloadEntity) -> Result<()> {
    ensure!(id == 0 && got == Some(&truth.block), "entity {} has a wrong block {id}", truth.id);
    Ok(())
}
