//! Writes the world's state out, for another node.

use viewcast_proto::cluster::{self, entity_state};
use viewcast_proto::{self as proto, Bytes, camera::Viewpoint};
use viewcast_wire::{PackedRotation, Slot};

use super::entity::{Access, Attributes, Nature};
use super::viewer::Body;
use super::{Clock, Viewer, World};

impl World {
    /// Between steps.
    pub fn export(&self) -> cluster::WorldState {
        let mut entities = Vec::with_capacity(self.entities.len());
        entities.extend(self.entities.slots().map(|slot| self.export_entity(slot)));
        let refused = |(&id, asked)| cluster::RefusedSpawn { id, attributes: attributes(asked) };
        let clock =
            |Clock { tick, time_micros, restarts }| cluster::Clock { tick, time_micros, restarts };
        cluster::WorldState {
            declaration: Some(self.declaration.to_proto()),
            viewers: self.viewers.iter().map(|(&id, state)| viewer(id, state)).collect(),
            entities,
            refused_spawns: self.refused_spawns.iter().map(refused).collect(),
            tombstones: self.tombstones.export(),
            clock: self.clock.map(clock),
            reopened: self.reopened,
            spawns: self.entities.spawns,
        }
    }

    fn export_entity(&self, slot: Slot) -> cluster::EntityState {
        let (entity, placement) = (&self.entities[slot], self.entities.placement(slot));
        let block = |(id, data): (u8, _)| cluster::BlockValue {
            id: id.into(),
            data: Bytes::copy_from_slice(data),
        };
        let mut blocks = Vec::with_capacity(entity.blocks.values().count());
        blocks.extend(entity.blocks.values().map(block));
        cluster::EntityState {
            id: entity.id,
            birth: entity.birth,
            attributes: attributes(&entity.attributes),
            position: Some(vec3(placement.position)),
            is_nowhere: !placement.nature.contains(Nature::HAS_POSITION),
            rotation: placement.rotation.map(|rotation| match rotation {
                PackedRotation::Yaw(steps) => entity_state::Rotation::Yaw(steps.into()),
                PackedRotation::Orientation([a, b, c, d, e]) => {
                    let bits = u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]);
                    entity_state::Rotation::Orientation(bits)
                }
            }),
            blocks,
            shrink: entity.shrink,
        }
    }
}

fn attributes(attributes: &Attributes) -> Option<cluster::Attributes> {
    let Attributes { class, audience, space, relations, range, in_combat, priority } = *attributes;
    Some(cluster::Attributes {
        class_id: class,
        audience: Access::audience_of(audience).into(),
        space,
        relations: (relations != proto::Relations::default()).then_some(relations),
        range,
        in_combat,
        priority,
    })
}

fn viewer(id: u64, viewer: &Viewer) -> cluster::ViewerState {
    let list = |ids: &[u64]| (!ids.is_empty()).then(|| proto::IdList { ids: ids.to_vec() });
    let camera = match viewer.fixed_camera {
        Some(fixed) => proto::Camera {
            viewpoint: fixed.position.map(vec3).map(Viewpoint::Position),
            space: fixed.space,
        },
        None => {
            proto::Camera { viewpoint: viewer.followed.first_id().map(Viewpoint::Follow), space: 0 }
        }
    };
    let update = proto::ViewerUpdate {
        id,
        avatar: viewer.avatar.first_id(),
        camera: Some(camera),
        settings: Some(viewer.settings),
        pinned: list(viewer.pinned.ids()),
        hidden: list(viewer.hidden.ids()),
        revealed: list(viewer.revealed.ids()),
        ..Default::default()
    };
    let Body { standpoint, team, party, guild } = viewer.body;
    let (space, position) = (standpoint.space, standpoint.position.map(vec3));
    let body = cluster::Body { space, position, team, party, guild };
    let last_seen = viewer.last_seen.map(|(entity, at)| cluster::LastSeen {
        entity,
        space: at.space,
        position: at.position.map(vec3),
    });
    cluster::ViewerState { update: Some(update), body: Some(body), last_seen }
}

fn vec3([x, y, z]: [f64; 3]) -> proto::Vec3 {
    proto::Vec3 { x, y, z }
}
