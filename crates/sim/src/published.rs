//! Holds what a client received against what a workload published.

use std::f32::consts::{PI, TAU};

use anyhow::{Context, Result, ensure};
use viewcast_client::{Entity, Replica};
use viewcast_wire::Rotation;

use crate::WorkloadEntity;

const YAW_DEGREES: f32 = 0.2;
/// Views lag by up to a pass interval, in which nothing closes in by the rest of its range.
const SURELY_IN_RANGE: f64 = 0.75;

/// `entities` are in order of id.
pub fn find_entity(entities: &[WorkloadEntity], id: u64) -> Result<&WorkloadEntity> {
    let index = entities.binary_search_by_key(&id, |entity| entity.id).ok();
    index.map(|index| &entities[index]).with_context(|| format!("no entity {id} was published"))
}

/// Fails if the replica lacks an entity that is well within `range` of `avatar`.
pub fn check_none_missing(
    replica: &Replica,
    avatar: &WorkloadEntity,
    entities: &[WorkloadEntity],
    range: f64,
) -> Result<()> {
    for WorkloadEntity { id, position, .. } in entities {
        let away = (0..3).map(|i| (position[i] - avatar.position[i]).powi(2)).sum::<f64>().sqrt();
        let is_missing = away < range * SURELY_IN_RANGE && replica.get(*id).is_none();
        ensure!(!is_missing, "entity {id} is missing, at distance {away:.2}");
    }
    Ok(())
}

/// Fails unless the position, rotation and blocks are all current.
pub fn check_entity(got: &Entity, truth: &WorkloadEntity, precision: f64) -> Result<()> {
    check_position(got.position, truth, precision)?;
    check_rotation(got.rotation, truth)?;
    ensure!(got.blocks.is_empty() == truth.block.is_empty(), "entity {} has wrong blocks", got.id);
    got.blocks.iter().try_for_each(|(&id, data)| check_block(id, Some(data), truth))
}

pub fn check_position(got: Option<[f64; 3]>, truth: &WorkloadEntity, precision: f64) -> Result<()> {
    let WorkloadEntity { id, position, .. } = truth;
    let is_near = |got: [f64; 3]| (0..3).all(|i| (got[i] - position[i]).abs() <= precision * 0.501);
    ensure!(got.is_some_and(is_near), "entity {id} has position {got:?}, not {position:?}");
    Ok(())
}

pub fn check_rotation(got: Option<Rotation>, truth: &WorkloadEntity) -> Result<()> {
    let WorkloadEntity { id, yaw, .. } = truth;
    let degrees_off = |got: f32| ((got - yaw + PI).rem_euclid(TAU) - PI).abs().to_degrees();
    let is_near = matches!(got, Some(Rotation::Yaw(got)) if degrees_off(got) < YAW_DEGREES);
    ensure!(is_near, "entity {id} has rotation {got:?}, not yaw {yaw}");
    Ok(())
}

pub fn check_block(id: u8, got: Option<&[u8]>, truth: &WorkloadEntity) -> Result<()> {
    ensure!(id == 0 && got == Some(&truth.block), "entity {} has a wrong block {id}", truth.id);
    Ok(())
}
