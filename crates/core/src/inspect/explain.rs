//! Why a viewer does or does not see an entity, from a dry run of the pass that decides it.

use viewcast_proto::{ExplainResponse, Rule};

use super::reason::reason;
use crate::ids::Slot;
use crate::interest::{Candidate, CandidateFlags, Pass, Relevance, Scope, Verdict};
use crate::stats::Stats;
use crate::view::View;

/// `view` is `None` for a viewer that is not connected. `last_tick_sent` is left to the caller.
pub(crate) fn explain(
    relevance: &Relevance<'_>,
    view: Option<&View>,
    slot: Slot,
) -> ExplainResponse {
    let (connected, empty) = (view.is_some(), View::default());
    let view = view.unwrap_or(&empty);
    let mut pass = Pass::default();
    pass.begin(relevance, view);
    pass.search(relevance, Scope::Everything, false);
    let root = relevance.entities.root(slot);
    let mut response = root.map_or_else(Default::default, |root| figures(relevance, &pass, root));
    pass.choose(relevance, view, &mut Stats::default());
    let seen = pass.candidates.iter().any(|c| c.slot == slot && c.is(CandidateFlags::SEEN));
    let entry = view.get(slot);
    let visible = entry.is_some_and(|entry| entry.has_entered());

    let rule = match relevance.evaluate(slot, visible) {
        Verdict::Seen(rule) | Verdict::Unseen(rule) => rule,
        Verdict::AsParent => Rule::Parent,
        Verdict::InRange { same_party: true, .. } => Rule::Party,
        Verdict::InRange { .. } => Rule::Budget,
    };
    let because = reason(relevance, slot, rule, seen, visible, &response);
    let (rule, summary) = match (seen, entry.is_some(), visible) {
        (true, _, true) => (rule, format!("Seen: {because}.")),
        (false, _, false) => (rule, format!("Not seen: {because}.")),
        (true, true, false) => {
            (rule, format!("Waiting for the byte budget or the link: {because}."))
        }
        (true, false, _) if connected => {
            (Rule::NotRankedYet, format!("Enters at the next pass: {because}."))
        }
        (true, false, _) => {
            (Rule::NotRankedYet, format!("Seen once the viewer connects: {because}."))
        }
        (false, _, true) => (Rule::NotRankedYet, format!("Leaves at the next pass: {because}.")),
    };
    response.rate =
        entry.filter(|_| visible).map(|entry| relevance.world.declaration.rate_at(entry.shift));
    ExplainResponse { visible, rule: rule.into(), summary, ..response }
}

fn figures(relevance: &Relevance<'_>, pass: &Pass, root: Slot) -> ExplainResponse {
    let spatial = relevance.entities.spatial(root);
    let class = &relevance.world.declaration.classes[usize::from(spatial.class_index)];
    let scored = pass.candidates.iter().find(|c| c.slot == root && c.is(CandidateFlags::SCORED));
    let rank = |own: &Candidate| {
        let rivals =
            pass.candidates.iter().filter(|c| c.competes() && c.class_index == own.class_index);
        rivals.filter(|c| (c.key(), c.tie(relevance)) < (own.key(), own.tie(relevance))).count()
            as u32
    };
    let same_space = spatial.space == relevance.viewer.viewpoint.space;
    ExplainResponse {
        distance: relevance.distance_squared(spatial).filter(|_| same_space).map(f64::sqrt),
        range: (!class.everywhere).then(|| relevance.range(spatial)),
        score: scored.map(|candidate| candidate.score.into()),
        rank: scored.filter(|candidate| candidate.competes()).map(rank),
        budget: (class.budget > 0 && !class.everywhere).then_some(class.budget),
        ..Default::default()
    }
}
