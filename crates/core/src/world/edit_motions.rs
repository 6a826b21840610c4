//! Applies a tick's `Motions`. A bad value is skipped and reported.

use viewcast_proto as proto;
use viewcast_wire::{Rotation, Slot};

use super::World;
use super::entity::Change;
use super::rejections::Rejections;
use super::values::{BAD_ROTATION, check_position};

pub(super) fn apply_motions(
    world: &mut World,
    motions: &proto::Motions,
    rejections: &mut Rejections,
) {
    let World { entities, declaration, .. } = world;
    let (positions, orientations) =
        (motions.positions.as_chunks().0, motions.orientations.as_chunks().0);
    // In a loop of their own, the lookups' cache misses overlap.
    let slots: Vec<Option<Slot>> = motions.ids.iter().map(|&id| entities.holder(id)).collect();
    for (index, (&id, &position)) in motions.ids.iter().zip(positions).enumerate() {
        // Removals are last, so what the tick removes by name can still move.
        let Some(slot) = slots[index] else {
            rejections.entity(id, "motions.ids", "no such entity");
            continue;
        };
        match check_position(position, declaration.precision) {
            Ok(position) => {
                entities.set_position(slot, Some(position));
                if entities.has(slot, Change::STIRRED) {
                    entities.place(slot, declaration);
                }
            }
            Err(reason) => rejections.entity(id, "motions.positions", reason),
        }
        let (field, rotation) = match (motions.yaws.get(index), orientations.get(index)) {
            (Some(&yaw), _) => ("motions.yaws", Rotation::Yaw(yaw)),
            (_, Some(&quaternion)) => ("motions.orientations", Rotation::Orientation(quaternion)),
            (None, None) => continue,
        };
        match rotation.pack() {
            Some(packed) => entities.set_rotation(slot, Some(packed)),
            None => rejections.entity(id, field, BAD_ROTATION),
        }
    }
}
