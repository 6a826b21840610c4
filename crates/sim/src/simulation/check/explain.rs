//! Explain must agree with what the client holds, and with the model's figures.

use anyhow::{Result, ensure};
use viewcast_proto::{ExplainResponse, Rule};

use super::{Checker, Step, ViewerContext};
use crate::simulation::coverage::{Coverage, Situation};
use crate::simulation::model::{Candidate, Entity, Presence, Span, Standing, Verdict, Viewer};

/// This tolerance covers arithmetic in single precision.
const RANGE_TOLERANCE: f64 = 1e-5;

impl Checker {
    /// `client` is the viewer's checker, if the viewer is connected.
    pub fn check_explanation(
        client: Option<&Self>,
        step: &Step<'_>,
        (viewer, entity): (u64, &Entity),
        answer: &ExplainResponse,
        seen: &mut Coverage,
    ) -> Result<()> {
        let nobody = Viewer::default();
        let context = ViewerContext::new(step, viewer, &nobody, true);
        let in_view = |life| client.map_or(Presence::NO, |client| client.in_view(life));
        let holds = |entity: &Entity| client.is_some_and(|client| client.holds(entity));
        let is_held = client.is_some_and(|client| client.replica.get(entity.id).is_some());
        ensure!(answer.visible == is_held, "the client disagrees");
        ensure!(!answer.summary.is_empty(), "there is no summary");

        let ranking = context.ranking(step.has_ample_work(), holds);
        let (rule, verdict) = context.scene.judge(entity);
        let outcomes = match verdict {
            // An avatar without its parent may count as no avatar.
            Verdict::Denied if context.scene.is_avatar(entity) => {
                vec![(rule, false), (Rule::Audience, false)]
            }
            Verdict::Denied | Verdict::Unmeasurable => vec![(rule, false)],
            Verdict::Granted => vec![(rule, true)],
            Verdict::Ranged(root) => {
                let (candidate, standing) = ranking.standing(root.life);
                check_figures(answer, root, candidate, &standing, &context, seen)?;
                let outcomes = ranged_outcomes(candidate, &standing);
                let as_child = |(own, sees)| (if rule == Rule::Range { own } else { rule }, sees);
                outcomes.into_iter().map(as_child).collect()
            }
        };
        let may_wait = client.is_some_and(|c| !c.settled) && in_view(entity.life).possibly;
        let fits = |&(rule, sees): &(Rule, bool)| match answer.rule() {
            Rule::NotRankedYet => sees != is_held || client.is_none(),
            given => given == rule && (sees == is_held || (sees && may_wait)),
        };
        ensure!(outcomes.iter().any(fits), "the model's rule and verdict are in {outcomes:?}");
        seen.note_rule(answer.rule());

        let distance = context.scene.distance(entity);
        let distance = distance.map(|distance| Span::around(distance, step.world.rules.slack));
        let is_right = |given| distance.is_some_and(|distance| distance.contains(given));
        ensure!(answer.distance.is_none_or(is_right), "the model's distance is {distance:?}");
        match client.filter(|_| is_held) {
            Some(client) => client.check_progress(answer, entity, &context),
            None => {
                ensure!(answer.last_tick_sent.is_none(), "nothing has been sent");
                Ok(())
            }
        }
    }

    fn check_progress(
        &self,
        answer: &ExplainResponse,
        entity: &Entity,
        context: &ViewerContext<'_>,
    ) -> Result<()> {
        let (world, pair) = (context.world, &self.pairs[&entity.life]);
        let is_latest = answer.last_tick_sent == Some(world.number);
        let is_current = self.is_current(entity.id, context);
        let has_every_tick = self.settled && pair.longest_interval() == 1;
        ensure!(is_latest || !has_every_tick, "the client's copy is newer");
        // An earlier publisher or owner may have used the same number. Explain may mean that tick,
        // but only if each part of the copy has been current since.
        let first_use = context.step.first_steps[&world.number];
        let was_current = pair
            .copy
            .as_ref()
            .is_some_and(|copy| copy.current_in.iter().all(|&step| step >= Some(first_use)));
        ensure!(!is_latest || is_current || was_current, "the client's copy is older");

        let least = world.rules.tick_rate / f64::from(pair.longest_interval());
        let rates = least..=world.rules.tick_rate;
        let is_right = answer.rate.is_some_and(|rate| rates.contains(&rate));
        ensure!(is_right || answer.rule() == Rule::NotRankedYet, "its rate is in {rates:?}");
        Ok(())
    }
}

/// Each rule that may decide for a ranged root, with whether the root is then seen.
fn ranged_outcomes(candidate: &Candidate, standing: &Standing) -> Vec<(Rule, bool)> {
    let (near, chosen) = (standing.near, standing.seen);
    let rule = if candidate.in_party { Rule::Party } else { Rule::Budget };
    let outcomes = [
        (!near.surely).then_some((Rule::Range, false)),
        chosen.possibly.then_some((rule, true)),
        (near.possibly && !chosen.surely && !candidate.in_party).then_some((rule, false)),
    ];
    outcomes.into_iter().flatten().collect()
}

fn check_figures(
    answer: &ExplainResponse,
    root: &Entity,
    candidate: &Candidate,
    standing: &Standing,
    context: &ViewerContext<'_>,
    seen: &mut Coverage,
) -> Result<()> {
    let Candidate { range, score, .. } = *candidate;
    let range = range.low * (1.0 - RANGE_TOLERANCE)..=range.high * (1.0 + RANGE_TOLERANCE);
    let budget = Some(context.world.rules.class(root.state.class).budget).filter(|&size| size > 0);
    let is_near = standing.near.surely;
    let is_ranked = is_near && !candidate.in_party;
    let ranks = |rank: u32| !candidate.in_party && standing.rank.contains(&(rank as usize));

    ensure!(answer.distance.is_some(), "the distance is missing");
    ensure!(answer.range.is_some_and(|given| range.contains(&given)), "the range is in {range:?}");
    ensure!(answer.score.map_or(!is_near, |given| score.contains(given)), "the score is {score:?}");
    ensure!(answer.rank.map_or(!is_ranked, ranks), "the rank is in {:?}", standing.rank);
    let budget_is_right = answer.budget == budget || (answer.budget.is_none() && !is_ranked);
    ensure!(budget_is_right, "the budget is {budget:?}");

    let base = root.state.range.or(context.world.rules.class(root.state.class).range);
    let shrunk = context.step.crowding.range(root, context.world).high < base.unwrap_or(100.0);
    seen.note_if(shrunk, Situation::RangeShrunkByDensity);
    Ok(())
}
