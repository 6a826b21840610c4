//! Changes to a live world's tuning. The core checks the values.
//!
//! These refuse unknown fields, so no response may use one: it could never gain a field.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;
use viewcast_proto as proto;

/// Changes to a world's tuning. Whatever is left out keeps its value.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"classes": [{"id": 0, "budget": 50}], "policy": {"full_rate_cap": 32}})))]
pub(crate) struct WorldPatch {
    #[serde(default)]
    classes: Vec<ClassPatch>,
    policy: Option<PolicyPatch>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClassPatch {
    /// Of a class that the world declares.
    id: u32,
    name: Option<String>,
    range: Option<f64>,
    budget: Option<u32>,
    everywhere: Option<bool>,
    scenery: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PolicyPatch {
    pass_interval_seconds: Option<f64>,
    combat_weight: Option<f64>,
    party_weight: Option<f64>,
    guild_weight: Option<f64>,
    proximity_weight: Option<f64>,
    range_hysteresis: Option<f64>,
    budget_hysteresis: Option<f64>,
    full_rate_cap: Option<u32>,
    /// Replaces all the bands. An empty list is the default ones.
    rate_bands: Option<Vec<RateBandPatch>>,
    /// Null turns it off.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<DensityPatch>)]
    density: Option<Option<DensityPatch>>,
    bytes_per_second: Option<u32>,
    max_visible: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RateBandPatch {
    /// Null is no end. The last band has none, whatever this says.
    up_to_distance: Option<f64>,
    /// Hz.
    rate: f64,
}

/// A field that is left out keeps its value, or takes its default if density was off.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DensityPatch {
    cell_size: Option<f64>,
    low: Option<u32>,
    high: Option<u32>,
    range_scale: Option<f64>,
    min_range: Option<f64>,
}

/// Tells a null from a field that was left out.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<DensityPatch>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl WorldPatch {
    /// The update that makes these changes to `world`.
    pub(crate) fn onto(self, world: proto::World) -> proto::UpdateWorldRequest {
        let class = |patch: ClassPatch| {
            let found = world.classes.binary_search_by_key(&patch.id, |class| class.id);
            patch.onto(found.map(|index| world.classes[index].clone()).unwrap_or_default())
        };
        proto::UpdateWorldRequest {
            classes: self.classes.into_iter().map(class).collect(),
            policy: self.policy.map(|patch| patch.onto(world.policy.unwrap_or_default())),
            world: world.name,
        }
    }
}

impl ClassPatch {
    fn onto(self, old: proto::ClassSpec) -> proto::ClassSpec {
        proto::ClassSpec {
            id: self.id,
            name: self.name.unwrap_or(old.name),
            range: self.range.or(old.range),
            budget: self.budget.unwrap_or(old.budget),
            everywhere: self.everywhere.unwrap_or(old.everywhere),
            scenery: self.scenery.unwrap_or(old.scenery),
        }
    }
}

impl PolicyPatch {
    fn onto(self, old: proto::Policy) -> proto::Policy {
        let band = |RateBandPatch { up_to_distance, rate }| proto::RateBand {
            up_to_distance: up_to_distance.unwrap_or(f64::INFINITY),
            rate,
        };
        let density = |new: DensityPatch| {
            let old = old.density.unwrap_or_default();
            proto::Density {
                cell_size: new.cell_size.or(old.cell_size),
                low: new.low.or(old.low),
                high: new.high.or(old.high),
                range_scale: new.range_scale.or(old.range_scale),
                min_range: new.min_range.or(old.min_range),
            }
        };
        proto::Policy {
            pass_interval_seconds: self.pass_interval_seconds.or(old.pass_interval_seconds),
            combat_weight: self.combat_weight.or(old.combat_weight),
            party_weight: self.party_weight.or(old.party_weight),
            guild_weight: self.guild_weight.or(old.guild_weight),
            proximity_weight: self.proximity_weight.or(old.proximity_weight),
            range_hysteresis: self.range_hysteresis.or(old.range_hysteresis),
            budget_hysteresis: self.budget_hysteresis.or(old.budget_hysteresis),
            full_rate_cap: self.full_rate_cap.or(old.full_rate_cap),
            density: self.density.map_or(old.density, |new| new.map(density)),
            rate_bands: (self.rate_bands)
                .map_or(old.rate_bands, |bands| bands.into_iter().map(band).collect()),
            bytes_per_second: self.bytes_per_second.or(old.bytes_per_second),
            max_visible: self.max_visible.or(old.max_visible),
        }
    }
}
