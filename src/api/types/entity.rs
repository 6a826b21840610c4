//! Entities, whoever sees them.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use viewcast_proto::{self as proto, entity_update::Rotation};

use super::{Audience, Uint64};

/// An entity is listed if it meets every condition that is set.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct EntityFilter {
    pub class: Option<u32>,
    pub space: Option<u64>,
    /// For x, y and z. An entity without a position is within no bound.
    pub min: [Option<f64>; 3],
    pub max: [Option<f64>; 3],
}

impl EntityFilter {
    pub(crate) fn admits(&self, entity: &viewcast_core::EntitySummary) -> bool {
        let position = entity.position.unwrap_or([f64::NAN; 3]);
        let is_within = |axis: usize| {
            self.min[axis].is_none_or(|min| position[axis] >= min)
                && self.max[axis].is_none_or(|max| position[axis] <= max)
        };
        self.class.is_none_or(|class| class == entity.class)
            && self.space.is_none_or(|space| space == entity.space)
            && (0..3).all(is_within)
    }
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct EntityList {
    /// The last tick when the page was finished. Null before the first.
    pub tick: Option<Uint64>,
    /// That tick's time.
    pub time_micros: Option<Uint64>,
    /// In no set order. One that lasts from the first page to the last is listed exactly once.
    pub entities: Vec<EntitySummary>,
    pub next_page_token: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct EntitySummary {
    id: Uint64,
    class: u32,
    parent: Option<Uint64>,
    /// A child is in its root's.
    space: Uint64,
    /// x, y and z. A child stands where its root does. Null if that has no position, or is missing.
    position: Option<[f64; 3]>,
}

impl From<viewcast_core::EntitySummary> for EntitySummary {
    fn from(
        viewcast_core::EntitySummary { id, class, parent, space, position }: viewcast_core::EntitySummary,
    ) -> Self {
        Self { id: Uint64(id), class, parent: parent.map(Uint64), space: Uint64(space), position }
    }
}

/// An entity's summary, and all its lasting state.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct EntityDetail {
    #[serde(flatten)]
    summary: EntitySummary,
    /// A child's position as published, relative to its parent.
    local_position: Option<[f64; 3]>,
    /// Radians about the up axis.
    yaw: Option<f32>,
    /// x, y, z and w.
    orientation: Option<[f32; 4]>,
    audience: Audience,
    owner: Option<Uint64>,
    team: Option<Uint64>,
    party: Option<Uint64>,
    guild: Option<Uint64>,
    in_combat: bool,
    priority: f32,
    /// Its own. Null when it has its class's.
    range: Option<f64>,
    /// Base64, by block id, whatever their audience.
    blocks: BTreeMap<String, String>,
}

impl EntityDetail {
    pub(crate) fn new(
        whereabouts: viewcast_core::EntitySummary,
        state: proto::EntityUpdate,
    ) -> Self {
        let relations = state.relations.unwrap_or_default();
        let (yaw, orientation) = match state.rotation {
            Some(Rotation::Yaw(yaw)) => (Some(yaw), None),
            Some(Rotation::Orientation(proto::Quat { x, y, z, w })) => (None, Some([x, y, z, w])),
            None => (None, None),
        };
        let local_position = state.position.filter(|_| relations.parent.is_some());
        let blocks = state.blocks.iter();
        Self {
            summary: whereabouts.into(),
            local_position: local_position.map(|proto::Vec3 { x, y, z }| [x, y, z]),
            yaw,
            orientation,
            audience: state.audience().into(),
            owner: relations.owner.map(Uint64),
            team: relations.team.map(Uint64),
            party: relations.party.map(Uint64),
            guild: relations.guild.map(Uint64),
            in_combat: state.in_combat(),
            priority: state.priority(),
            range: state.range,
            blocks: blocks
                .map(|(id, data)| (id.to_string(), BASE64_STANDARD.encode(data)))
                .collect(),
        }
    }
}

/// The nearest avatar in an entity's space, whatever is being streamed. Both are null without one.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct NearestViewer {
    viewer: Option<Uint64>,
    distance: Option<f64>,
}

impl From<proto::NearestViewer> for NearestViewer {
    fn from(proto::NearestViewer { viewer, distance, .. }: proto::NearestViewer) -> Self {
        Self { viewer: viewer.map(Uint64), distance: viewer.and(distance) }
    }
}
