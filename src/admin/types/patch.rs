//! Changes to a live world's tuning. The core checks the values.
//!
//! These refuse unknown fields, so no response may use one: it could never gain a field.

use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;
use viewcast_proto::{self as proto, cluster};

/// Changes to a world's tuning. Whatever is left out keeps its value.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"classes": [{"id": 0, "budget": 50}], "policy": {"full_rate_cap": 32}})))]
pub(crate) struct WorldPatch {
    #[serde(default)]
    classes: Vec<ClassPatch>,
    policy: Option<PolicyPatch>,
}

#[derive(Debug, Deserialize, ToSchema)]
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

#[derive(Debug, Deserialize, ToSchema)]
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
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<DensityPatch>)]
    density: Option<Option<DensityPatch>>,
    bytes_per_second: Option<u32>,
    max_visible: Option<u32>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RateBandPatch {
    /// Null is no end. The last band has none, whatever this says.
    up_to_distance: Option<f64>,
    /// Hz.
    rate: f64,
}

/// A field that is left out keeps its value, or takes its default if density was off.
#[derive(Debug, Deserialize, ToSchema)]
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

impl From<WorldPatch> for cluster::WorldPatch {
    fn from(WorldPatch { classes, policy }: WorldPatch) -> Self {
        let class = |ClassPatch { id, name, range, budget, everywhere, scenery }| {
            cluster::ClassPatch { id, name, range, budget, everywhere, scenery }
        };
        Self {
            classes: classes.into_iter().map(class).collect(),
            clears_rate_bands: matches!(policy, Some(PolicyPatch { rate_bands: Some(_), .. })),
            clears_density: matches!(policy, Some(PolicyPatch { density: Some(None), .. })),
            policy: policy.map(proto::Policy::from),
        }
    }
}

impl From<PolicyPatch> for proto::Policy {
    fn from(patch: PolicyPatch) -> Self {
        let band = |RateBandPatch { up_to_distance, rate }| proto::RateBand {
            up_to_distance: up_to_distance.unwrap_or(f64::INFINITY),
            rate,
        };
        let density = |DensityPatch { cell_size, low, high, range_scale, min_range }| {
            proto::Density { cell_size, low, high, range_scale, min_range }
        };
        Self {
            pass_interval_seconds: patch.pass_interval_seconds,
            combat_weight: patch.combat_weight,
            party_weight: patch.party_weight,
            guild_weight: patch.guild_weight,
            proximity_weight: patch.proximity_weight,
            range_hysteresis: patch.range_hysteresis,
            budget_hysteresis: patch.budget_hysteresis,
            full_rate_cap: patch.full_rate_cap,
            density: patch.density.flatten().map(density),
            rate_bands: patch.rate_bands.into_iter().flatten().map(band).collect(),
            bytes_per_second: patch.bytes_per_second,
            max_visible: patch.max_visible,
        }
    }
}
