//! What one viewer gets of each entity, and why.

use serde::Serialize;
use utoipa::ToSchema;
use viewcast_proto::{self as proto, cluster};

use super::{EntitySummary, Uint64, page_token};

/// All that is within a viewer's reach. Whatever is out of range is not listed, unless it is pinned
/// or in the viewer's hidden list.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct View {
    /// Over 100,000 entities are near the viewer, which is too many to judge between two ticks. Only
    /// those in its view, in its lists or seen from everywhere are listed, and without ranks.
    partial: bool,
    /// Over all pages.
    counts: TreatmentCounts,
    /// In order of treatment, then best first.
    entities: Vec<ViewEntry>,
    next_page_token: Option<String>,
}

impl From<cluster::ViewPage> for View {
    fn from(page: cluster::ViewPage) -> Self {
        let [pinned, full_rate, rate_limited, over_budget, hidden] =
            <[u64; 5]>::try_from(page.counts).unwrap_or_default().map(|count| count as usize);
        Self {
            partial: page.partial,
            counts: TreatmentCounts { pinned, full_rate, rate_limited, over_budget, hidden },
            entities: page.entries.into_iter().map(ViewEntry::from).collect(),
            next_page_token: page_token(page.next),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct TreatmentCounts {
    pinned: usize,
    full_rate: usize,
    rate_limited: usize,
    over_budget: usize,
    hidden: usize,
}

/// What the viewer gets of an entity: as it is being sent, or else as the next pass would have it.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Treatment {
    Pinned,
    FullRate,
    RateLimited,
    OverBudget,
    Hidden,
}

/// Its figures are those of an explanation.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ViewEntry {
    #[serde(flatten)]
    entity: EntitySummary,
    treatment: Treatment,
    visible: bool,
    distance: Option<f64>,
    score: Option<f64>,
    rank: Option<u32>,
    rate: Option<f64>,
}

impl From<cluster::ViewEntry> for ViewEntry {
    fn from(entry: cluster::ViewEntry) -> Self {
        let treatment = match entry.treatment() {
            cluster::Treatment::Pinned => Treatment::Pinned,
            cluster::Treatment::FullRate => Treatment::FullRate,
            cluster::Treatment::RateLimited => Treatment::RateLimited,
            cluster::Treatment::OverBudget => Treatment::OverBudget,
            cluster::Treatment::Hidden | cluster::Treatment::Unspecified => Treatment::Hidden,
        };
        let cluster::ViewEntry { entity, visible, distance, score, rank, rate, .. } = entry;
        let entity = entity.unwrap_or_default().into();
        Self { entity, treatment, visible, distance, score, rank, rate }
    }
}

/// Why a viewer does or does not see an entity. A figure that does not apply is null, and a child
/// has its root's.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Explanation {
    /// The client has been sent its enter, and no leave since.
    visible: bool,
    rule: Rule,
    /// One sentence for a person.
    summary: String,
    distance: Option<f64>,
    /// After density and the viewer's range scale, before hysteresis.
    range: Option<f64>,
    score: Option<f64>,
    /// In its class, from 0.
    rank: Option<u32>,
    /// Of its class.
    budget: Option<u32>,
    /// Hz at which its motion is sent.
    rate: Option<f64>,
    /// The newest tick that the client's copy is known to reflect.
    last_tick_sent: Option<Uint64>,
}

/// The rule that decided.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    Avatar,
    Hidden,
    Audience,
    Parent,
    Everywhere,
    Space,
    Pinned,
    Range,
    Party,
    Budget,
    NotRankedYet,
}

impl From<proto::ExplainResponse> for Explanation {
    fn from(response: proto::ExplainResponse) -> Self {
        let rule = match response.rule() {
            proto::Rule::Avatar => Rule::Avatar,
            proto::Rule::Hidden => Rule::Hidden,
            proto::Rule::Audience => Rule::Audience,
            proto::Rule::Parent => Rule::Parent,
            proto::Rule::Everywhere => Rule::Everywhere,
            proto::Rule::Space => Rule::Space,
            proto::Rule::Pinned => Rule::Pinned,
            proto::Rule::Range => Rule::Range,
            proto::Rule::Party => Rule::Party,
            proto::Rule::Budget => Rule::Budget,
            proto::Rule::NotRankedYet | proto::Rule::Unspecified => Rule::NotRankedYet,
        };
        let last_tick_sent = response.last_tick_sent.map(Uint64);
        let proto::ExplainResponse {
            visible,
            summary,
            distance,
            range,
            score,
            rank,
            budget,
            rate,
            ..
        } = response;
        Self { visible, rule, summary, distance, range, score, rank, budget, rate, last_tick_sent }
    }
}
