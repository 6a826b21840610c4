//! Worlds, and what they cost.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use viewcast_proto as proto;

use super::{Class, Policy, Uint64};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct WorldList {
    /// In order of name.
    pub worlds: Vec<WorldSummary>,
    pub next_page_token: Option<String>,
}

impl WorldList {
    /// One more world than fits shows that there is another page.
    pub(crate) fn new(mut worlds: Vec<WorldSummary>, size: usize) -> Self {
        let next_page_token = worlds.get(size).map(|_| worlds[size - 1].name.clone());
        worlds.truncate(size);
        Self { worlds, next_page_token }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct WorldSummary {
    pub name: String,
    pub has_publisher: bool,
    /// The last tick's number. Null before the first.
    pub tick: Option<Uint64>,
    pub entities: usize,
    /// Declared viewers, connected or not.
    pub viewers: usize,
    pub connections: usize,
    /// Null until a pass interval has gone by.
    pub last_pass: Option<PassStats>,
    pub last_second: SecondStats,
}

macro_rules! add {
    ($sum:expr, $more:expr; $($field:ident),*) => {
        $($sum.$field = $sum.$field.saturating_add($more.$field);)*
    };
}

impl WorldSummary {
    /// Adds the work that another node does for its own clients. Tick times stay the owner's.
    pub(crate) fn with_follower(mut self, follower: Self) -> Self {
        add!(self.last_second, follower.last_second;
            frames, frame_bytes, enters, leaves, records_deferred, viewers_skipped);
        self.last_pass =
            self.last_pass.into_iter().chain(follower.last_pass).reduce(PassStats::plus);
        self
    }
}

impl PassStats {
    pub(crate) fn plus(mut self, more: Self) -> Self {
        add!(self, more; passes, passes_deferred, pairs_scored, pairs_over_budget,
            pairs_rate_limited, pairs_pinned);
        self.duration_seconds += more.duration_seconds;
        self
    }
}

/// Sums over the latest time that every connected viewer was ranked: one pass interval, with any
/// passes out of turn, or else a forced pass or the pass that follows when ticks stop.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub(crate) struct PassStats {
    /// Each ranks one viewer.
    pub passes: u64,
    /// Times that the work limit put a viewer's pass off.
    pub passes_deferred: u64,
    /// Viewer and entity pairs that were in range.
    pub pairs_scored: u64,
    pub pairs_over_budget: u64,
    pub pairs_rate_limited: u64,
    pub pairs_pinned: u64,
    /// Summed over threads.
    pub duration_seconds: f64,
}

/// Sums over the last whole second.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct SecondStats {
    pub ticks: u64,
    /// Time to apply those ticks, rank, and pack their frames.
    pub tick_seconds: f64,
    pub longest_tick_seconds: f64,
    pub frames: u64,
    pub frame_bytes: u64,
    pub enters: u64,
    pub leaves: u64,
    /// Times that a byte budget held an entity back.
    pub records_deferred: u64,
    /// Times that a viewer got no state because its link was not keeping up.
    pub viewers_skipped: u64,
}

/// A world's summary, and its declaration as retuned, with every default filled in.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct WorldDetail {
    #[serde(flatten)]
    pub summary: WorldSummary,
    /// Hz.
    pub tick_rate: f64,
    pub position_precision: f64,
    pub up_axis: UpAxis,
    pub classes: Vec<Class>,
    pub blocks: Vec<Block>,
    pub policy: Policy,
}

impl WorldDetail {
    pub(crate) fn new(summary: WorldSummary, world: proto::World) -> Self {
        let block = |spec: &proto::BlockSpec| Block {
            id: spec.id,
            name: spec.name.clone(),
            audience: spec.audience().into(),
        };
        Self {
            summary,
            tick_rate: world.tick_rate,
            position_precision: world.position_precision(),
            up_axis: if world.up_axis() == proto::UpAxis::Z { UpAxis::Z } else { UpAxis::Y },
            blocks: world.blocks.iter().map(block).collect(),
            classes: world.classes.into_iter().map(Class::from).collect(),
            policy: world.policy.unwrap_or_default().into(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum UpAxis {
    Y,
    Z,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Block {
    id: u32,
    name: String,
    audience: Audience,
}

/// `nobody` is what an audience that the relay does not know becomes.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Audience {
    Everyone,
    Team,
    Owner,
    Nobody,
}

impl From<proto::Audience> for Audience {
    fn from(audience: proto::Audience) -> Self {
        match audience {
            proto::Audience::Everyone => Self::Everyone,
            proto::Audience::Team => Self::Team,
            proto::Audience::Owner => Self::Owner,
            proto::Audience::Unspecified => Self::Nobody,
        }
    }
}
