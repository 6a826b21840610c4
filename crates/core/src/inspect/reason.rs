//! Puts the rule that decided into words for a person.

use viewcast_proto::{ExplainResponse, Rule};

use crate::config::{Access, Policy};
use crate::ids::Slot;
use crate::interest::Relevance;

/// `seen` is the verdict of a pass now, and `entered` is whether the client has the entity.
pub(super) fn reason(
    relevance: &Relevance<'_>,
    slot: Slot,
    rule: Rule,
    seen: bool,
    entered: bool,
    figures: &ExplainResponse,
) -> String {
    let (entities, policy) = (relevance.entities, relevance.policy);
    let attributes = &entities[slot].attributes;
    match rule {
        Rule::Avatar if relevance.viewer.avatar_slot == Some(slot) => {
            "it is the viewer's avatar".into()
        }
        Rule::Avatar => "it is an ancestor of the viewer's avatar".into(),
        Rule::Hidden => "it is in the viewer's hidden list".into(),
        Rule::Audience => {
            format!("{}, and it is not revealed to this viewer", audience(relevance, slot))
        }
        Rule::Parent => {
            let parent = attributes.relations.parent.unwrap_or_default();
            match (entities.root(slot), seen) {
                (None, _) => format!("its parent {parent}, or an ancestor of that, does not exist"),
                (_, true) => format!("its parent {parent} is in view"),
                (_, false) => format!("its parent {parent} is not in view"),
            }
        }
        Rule::Everywhere => "its class is seen from everywhere".into(),
        Rule::Space => format!(
            "it is in space {}, and the viewer in {}",
            attributes.space, relevance.viewer.viewpoint.space
        ),
        Rule::Pinned => "it is pinned, or followed by the camera".into(),
        Rule::Party => {
            format!("it is in range and in the viewer's party{}", margin(policy, figures))
        }
        Rule::Range => match (figures.distance, figures.range) {
            (Some(distance), Some(range)) if entered => {
                let [distance, reach] = distinct(distance, range * policy.range_hysteresis);
                format!("it is {distance} away, and stays in view only up to {reach}")
            }
            (Some(distance), Some(range)) => {
                let [distance, range] = distinct(distance, range);
                format!("it is {distance} away, and is seen only up to {range}")
            }
            _ if relevance.viewer.viewpoint.position.is_none() => {
                "the viewer has no position".into()
            }
            _ => "it has no position".into(),
        },
        Rule::Budget | Rule::NotRankedYet | Rule::Unspecified => {
            let margin = if seen { margin(policy, figures) } else { String::new() };
            budget(policy, seen, entered, figures) + &margin
        }
    }
}

/// Says who may see an entity whose audience excludes the viewer.
fn audience(relevance: &Relevance<'_>, slot: Slot) -> String {
    let attributes = &relevance.entities[slot].attributes;
    let (owner, team) = (attributes.relations.owner, attributes.relations.team);
    let own_team = match relevance.viewer.team() {
        Some(team) => format!("this viewer is in team {team}"),
        None => "this viewer has no team".into(),
    };
    match (attributes.audience, owner, team) {
        (None, ..) => "its audience is nobody".into(),
        (Some(Access::Team), Some(owner), Some(team)) => {
            format!("only team {team} and its owner, viewer {owner}, may see it ({own_team})")
        }
        (Some(Access::Team), None, Some(team)) => {
            format!("only team {team} may see it ({own_team})")
        }
        (Some(Access::Team), None, None) => {
            "only its team and its owner may see it, but it has neither".into()
        }
        (_, Some(owner), _) => format!("only its owner, viewer {owner}, may see it"),
        (_, None, _) => "only its owner may see it, but it has none".into(),
    }
}

/// Ranks count from 0, but a person counts places from the first.
fn budget(policy: &Policy, seen: bool, entered: bool, figures: &ExplainResponse) -> String {
    let place = figures.rank.unwrap_or_default() as usize + 1;
    let ranks = format!("it ranks {} in its class", ordinal(place));
    let full = || format!("the view is full at max_visible, which is {}", policy.max_visible);
    let Some(budget) = figures.budget else {
        return if seen { "it is in range, and its class has no budget".into() } else { full() };
    };
    let kept = if entered { policy.stay_rank(budget) } else { budget as usize };
    if place > kept && kept > budget as usize {
        format!("{ranks}, and a budget of {budget} keeps only the best {kept} in view")
    } else if place > kept {
        format!("{ranks}, and the budget has room for {budget}")
    } else if !seen {
        full()
    } else if place > budget as usize {
        format!("{ranks}, past the budget of {budget}, but stays while it is among the best {kept}")
    } else {
        format!("{ranks}, within the budget of {budget}")
    }
}

/// Adds why an entity that is past its range still counts as in range.
fn margin(policy: &Policy, figures: &ExplainResponse) -> String {
    match (figures.distance, figures.range) {
        (Some(distance), Some(range)) if distance > range => {
            let reach = range * policy.range_hysteresis;
            format!("; what is in view stays in range up to {reach:.2}")
        }
        _ => String::new(),
    }
}

/// Writes both with two decimals, or with as many more as it takes to tell them apart.
fn distinct(one: f64, other: f64) -> [String; 2] {
    let with = |decimals: usize| [one, other].map(|value| format!("{value:.decimals$}"));
    (2..16).map(with).find(|[one, other]| one != other).unwrap_or_else(|| with(16))
}

fn ordinal(place: usize) -> String {
    let suffix = match (place % 100, place % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{place}{suffix}")
}
