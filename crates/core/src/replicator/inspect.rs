//! Looking at a world between its steps. Nothing here changes it, or reaches a sink.

use std::fmt::Display;
use std::ops::Range;

use viewcast_proto::{self as proto, entity_update};
use viewcast_wire::{Rotation, Slot};

use super::Replicator;
use crate::interest::{self, Sight, ViewReport};
use crate::world::{Access, Entities, Nature, Standpoint};
use crate::{Declaration, EntityId, Error, FrameSink, ViewerId};

/// An entity, and where it stands: a child stands where its root does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EntitySummary {
    pub id: u64,
    pub class: u32,
    pub parent: Option<u64>,
    pub space: u64,
    /// `None` if its root has no position, or an ancestor is missing.
    pub position: Option<[f64; 3]>,
}

impl EntitySummary {
    pub(crate) fn of(slot: Slot, entities: &Entities) -> Self {
        let attributes = &entities[slot].attributes;
        let nowhere = Standpoint { space: attributes.space, position: None };
        let Standpoint { space, position } = Standpoint::of(slot, entities).unwrap_or(nowhere);
        let (id, parent) = (entities[slot].id, attributes.relations.parent);
        Self { id, class: attributes.class, parent, space, position }
    }
}

/// What the world knows of a viewer that is declared, connected or both.
pub struct ViewerState<'a, S> {
    pub id: ViewerId,
    pub declared: bool,
    pub avatar: Option<u64>,
    /// The entity that its camera follows.
    pub follow: Option<u64>,
    /// Where it looks from.
    pub space: u64,
    pub position: Option<[f64; 3]>,
    pub team: Option<u64>,
    pub party: Option<u64>,
    pub guild: Option<u64>,
    pub range_scale: f64,
    /// Its own, or else the policy's.
    pub bytes_per_second: u32,
    pub sink: Option<&'a S>,
    /// Entities that its client has, or is about to be sent.
    pub in_view: usize,
}

impl<S: FrameSink> Replicator<S> {
    pub fn declaration(&self) -> &Declaration {
        &self.world.declaration
    }

    pub fn entity_count(&self) -> usize {
        self.world.entities.len()
    }

    pub fn viewer_count(&self) -> usize {
        self.world.viewers.len()
    }

    pub fn connection_count(&self) -> usize {
        self.connections.len()
    }

    /// The last tick's number and its time in microseconds.
    pub fn last_tick(&self) -> Option<(u64, u64)> {
        self.world.clock.map(|clock| (clock.tick, clock.time_micros))
    }

    /// An entity keeps its slot for life, so stepping through `0..slot_count()` over several
    /// ticks meets each lasting entity exactly once.
    pub fn slot_count(&self) -> usize {
        self.world.entities.slot_count()
    }

    /// The entities in these slots, each with its slot.
    pub fn entities_in(&self, slots: Range<usize>) -> impl Iterator<Item = (usize, EntitySummary)> {
        let entities = &self.world.entities;
        (slots.start..slots.end.min(entities.slot_count())).filter_map(move |index| {
            let slot = Slot(index as u32);
            let exists = entities.placement(slot).nature.contains(Nature::EXISTS);
            exists.then(|| (index, EntitySummary::of(slot, entities)))
        })
    }

    /// Where the entity stands, and its lasting state as the update that would create it.
    pub fn entity(&self, id: EntityId) -> Result<(EntitySummary, proto::EntityUpdate), Error> {
        let (entities, slot) = (&self.world.entities, self.slot_of(id)?);
        let (placement, attributes) = (entities.placement(slot), entities[slot].attributes);
        let [x, y, z] = placement.position;
        let has_position = placement.nature.contains(Nature::HAS_POSITION);
        let rotation = placement.rotation.map(|packed| match packed.unpack() {
            Rotation::Yaw(yaw) => entity_update::Rotation::Yaw(yaw),
            Rotation::Orientation([x, y, z, w]) => {
                entity_update::Rotation::Orientation(proto::Quat { x, y, z, w })
            }
        });
        let blocks = entities[slot].blocks.values();
        let state = proto::EntityUpdate {
            id: id.0,
            class_id: Some(attributes.class),
            position: has_position.then_some(proto::Vec3 { x, y, z }),
            rotation,
            blocks: blocks.map(|(id, value)| (id.into(), value.to_vec().into())).collect(),
            audience: Some(Access::audience_of(attributes.audience).into()),
            space: Some(attributes.space),
            relations: Some(attributes.relations),
            in_combat: Some(attributes.in_combat),
            priority: Some(attributes.priority),
            range: attributes.range,
            ..Default::default()
        };
        Ok((EntitySummary::of(slot, entities), state))
    }

    /// Every viewer that is declared or connected, once each and in no set order.
    pub fn viewer_ids(&self) -> impl Iterator<Item = ViewerId> {
        let declared = &self.world.viewers;
        let undeclared = self.indexes.keys().filter(|id| !declared.contains_key(&id.0));
        declared.keys().map(|&id| ViewerId(id)).chain(undeclared.copied())
    }

    pub fn is_connected(&self, viewer: ViewerId) -> bool {
        self.indexes.contains_key(&viewer)
    }

    pub fn viewer(&self, id: ViewerId) -> Result<ViewerState<'_, S>, Error> {
        let (sight, connection) = (Sight::new(&self.world, id.0, &mut 0), self.connection(id));
        if !sight.declared && connection.is_none() {
            return Err(missing("viewer", id));
        }
        let viewer = sight.viewer;
        Ok(ViewerState {
            id,
            declared: sight.declared,
            avatar: viewer.avatar.first_id(),
            follow: viewer.followed.first_id(),
            space: viewer.eye.space,
            position: viewer.eye.position,
            team: viewer.team(),
            party: viewer.body.party,
            guild: viewer.body.guild,
            range_scale: sight.range_scale,
            bytes_per_second: sight.bytes_per_second(),
            sink: connection.map(|connection| &connection.sink),
            in_view: connection.map_or(0, |connection| connection.view.pairs.len()),
        })
    }

    /// What the viewer sees, and what it would but for a budget or a secret. It costs about one
    /// pass, and describes only the entries in `page`.
    pub fn view_report(&self, viewer: ViewerId, page: Range<usize>) -> Result<ViewReport, Error> {
        let sight = Sight::new(&self.world, viewer.0, &mut 0);
        let view = self.connection(viewer).map(|connection| &connection.view);
        match (sight.declared, view) {
            (true, _) => Ok(interest::view_report(&sight, view, page)),
            (false, Some(_)) => Ok(ViewReport::default()),
            (false, None) => Err(missing("viewer", viewer)),
        }
    }

    /// Why the viewer does or does not see the entity.
    pub fn explain(
        &self,
        viewer: ViewerId,
        entity: EntityId,
    ) -> Result<proto::ExplainResponse, Error> {
        let sight = Sight::new(&self.world, viewer.0, &mut 0);
        if !sight.declared {
            return Err(missing("viewer", viewer));
        }
        let (slot, connection) = (self.slot_of(entity)?, self.connection(viewer));
        Ok(proto::ExplainResponse {
            last_tick_sent: connection
                .and_then(|c| c.last_tick_sent(slot, &self.world, &self.fragments)),
            ..interest::explain(&sight, connection.map(|connection| &connection.view), slot)
        })
    }

    /// Exact distances to the nearest avatar, whatever is being streamed.
    pub fn nearest_viewers(
        &self,
        request: &proto::GetNearestViewersRequest,
    ) -> proto::GetNearestViewersResponse {
        proto::GetNearestViewersResponse { results: self.world.nearest_viewers(request) }
    }

    fn slot_of(&self, entity: EntityId) -> Result<Slot, Error> {
        self.world.entities.holder(entity.0).ok_or_else(|| missing("entity", entity))
    }
}

fn missing(what: &str, id: impl Display) -> Error {
    Error::NotFound(format!("{what} {id} is not in the world"))
}
