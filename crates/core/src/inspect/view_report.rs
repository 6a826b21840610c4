//! All that is within one viewer's reach and what becomes of it, from a dry run of its pass.

use std::ops::Range;

use foldhash::HashSet;
use viewcast_proto::Rule;

use super::EntitySummary;
use crate::ids::Slot;
use crate::interest::{Candidate, CandidateFlags, Pass, Relevance, Scope, Verdict};
use crate::stats::Stats;
use crate::view::View;
use crate::world::EntityFlags;

/// Evaluating more entities than this would hold the world up.
const MOST_NEARBY: usize = 100_000;

/// What a viewer gets of an entity within its reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    /// The entity is pinned, or followed by the camera.
    Pinned,
    FullRate,
    RateLimited,
    /// The entity is in range, but is cut by its class's budget or by `max_visible`.
    OverBudget,
    /// The viewer's hidden list has the entity, or its audience excludes a viewer in range.
    Hidden,
}

/// One entity of a [`ViewReport`]. Its figures are those that `explain` gives.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ReportEntry {
    pub entity: EntitySummary,
    pub treatment: Treatment,
    pub visible: bool,
    pub distance: Option<f64>,
    pub score: Option<f64>,
    pub rank: Option<u32>,
    pub rate: Option<f64>,
}

#[derive(Debug, Default)]
pub struct ViewReport {
    /// Too many entities are near to evaluate them. The report has only the view, what the
    /// viewer's lists name and what is seen from everywhere, and no ranks.
    pub partial: bool,
    /// How many entities the whole report has for each [`Treatment`].
    pub counts: [usize; 5],
    /// The page that was asked for. The whole report is in order of treatment, then best first.
    pub entries: Vec<ReportEntry>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    treatment: Treatment,
    key: u64,
    slot: Slot,
}

/// `view` is `None` for a viewer that is not connected.
pub(crate) fn view_report(
    relevance: &Relevance<'_>,
    view: Option<&View>,
    page: Range<usize>,
) -> ViewReport {
    let empty = View::default();
    let view = view.unwrap_or(&empty);
    let partial = relevance.count_nearby() > MOST_NEARBY;
    let mut pass = Pass::default();
    pass.begin(relevance, view);
    pass.search(relevance, if partial { Scope::View } else { Scope::Everything }, false);
    let in_reach = pass.candidates.clone();
    pass.choose(relevance, view, &mut Stats::default());

    let mut rows = rows(relevance, view, &in_reach, &pass.candidates);
    let mut counts = [0; 5];
    rows.iter().for_each(|row| counts[row.treatment as usize] += 1);
    let page = sort_only(&mut rows, page);

    let entered = |slot| view.get(slot).filter(|entry| entry.has_entered());
    let root = |row: &Row| {
        let root = relevance.entities.root(row.slot)?;
        Some(Candidate::evaluated(relevance, root, entered(root).is_some()))
    };
    let roots: Vec<_> = page.iter().map(root).collect();
    let ranks = ranks(relevance, &roots, &in_reach);
    let entry = |((row, root), rank): ((&Row, Option<Candidate>), Option<u32>)| {
        let spatial = root.map(|root| relevance.entities.spatial(root.slot));
        let spatial = spatial.filter(|at| at.space == relevance.viewer.viewpoint.space);
        ReportEntry {
            entity: EntitySummary::of(row.slot, relevance.entities),
            treatment: row.treatment,
            visible: entered(row.slot).is_some(),
            distance: spatial.and_then(|at| relevance.distance_squared(at)).map(f64::sqrt),
            score: root
                .filter(|root| root.is(CandidateFlags::SCORED))
                .map(|root| root.score.into()),
            rank: rank.filter(|_| !partial),
            rate: entered(row.slot).map(|entry| relevance.world.declaration.rate_at(entry.shift)),
        }
    };
    ViewReport { partial, counts, entries: page.iter().zip(roots).zip(ranks).map(entry).collect() }
}

/// The view is reported as it is being sent, and the rest as the next pass would have it.
/// Both lists of candidates start with the view's entries.
fn rows(
    relevance: &Relevance<'_>,
    view: &View,
    in_reach: &[Candidate],
    chosen: &[Candidate],
) -> Vec<Row> {
    let entities = relevance.entities;
    let is_secret = |slot| {
        matches!(relevance.evaluate(slot, false), Verdict::Unseen(Rule::Hidden | Rule::Audience))
    };
    let row = |treatment, c: &Candidate| Row { treatment, key: c.key(), slot: c.slot };

    let mut rows = Vec::with_capacity(in_reach.len());
    for (index, candidate) in chosen.iter().enumerate() {
        let shift = view.entries().get(index).map_or(candidate.shift, |entry| entry.shift);
        let root = entities.root(candidate.slot);
        let is_pinned =
            root.is_some_and(|root| relevance.evaluate(root, true) == Verdict::Seen(Rule::Pinned));
        // Candidates that `max_visible` cuts are still among the chosen.
        let is_cut = index >= view.entries().len() && !candidate.is(CandidateFlags::SEEN);
        rows.push(match shift {
            _ if is_cut => row(Treatment::OverBudget, candidate),
            _ if is_pinned => row(Treatment::Pinned, candidate),
            0 => row(Treatment::FullRate, candidate),
            _ => row(Treatment::RateLimited, candidate),
        });
    }
    let mut listed: HashSet<Slot> = chosen.iter().map(|candidate| candidate.slot).collect();
    for candidate in &in_reach[view.entries().len()..] {
        if listed.contains(&candidate.slot) {
            continue;
        }
        if candidate.is(CandidateFlags::SCORED) {
            rows.push(row(Treatment::OverBudget, candidate));
        } else if candidate.is(CandidateFlags::EVALUATED) && is_secret(candidate.slot) {
            rows.push(row(Treatment::Hidden, candidate));
            listed.extend(entities.parent(candidate.slot).map(|_| candidate.slot));
        }
    }

    // A pass never looks at the children of what it leaves out.
    let mut next = 0;
    while let Some(&parent) = rows.get(next).filter(|_| entities.has_children()) {
        next += 1;
        if !entities.spatial(parent.slot).flags.contains(EntityFlags::PARENT) {
            continue;
        }
        for slot in entities.children_of(parent.slot).filter(|slot| !listed.contains(slot)) {
            let treatment = if is_secret(slot) { Treatment::Hidden } else { parent.treatment };
            if treatment >= Treatment::OverBudget {
                rows.push(Row { treatment, slot, ..parent });
            }
        }
    }
    rows
}

/// The rows that a full sort would put in `page`, in linear time for a short page.
fn sort_only(rows: &mut [Row], page: Range<usize>) -> &[Row] {
    let end = page.end.min(rows.len());
    let start = page.start.min(end);
    if start < end {
        rows.select_nth_unstable(end - 1);
        rows[..end].select_nth_unstable(start);
        rows[start..end].sort_unstable();
    }
    &rows[start..end]
}

/// The rank in its class of each of `wanted` that competes, without sorting their rivals.
fn ranks(
    relevance: &Relevance<'_>,
    wanted: &[Option<Candidate>],
    all: &[Candidate],
) -> Vec<Option<u32>> {
    let order = |a: &Candidate, b: &Candidate| {
        let by_key = (a.class_index, a.key()).cmp(&(b.class_index, b.key()));
        by_key.then_with(|| a.tie(relevance).cmp(&b.tie(relevance)))
    };
    let competing = wanted.iter().enumerate().filter_map(|(index, candidate)| {
        candidate.filter(Candidate::competes).map(|candidate| (index, candidate))
    });
    let mut sorted: Vec<_> = competing.collect();
    sorted.sort_unstable_by(|(_, a), (_, b)| order(a, b));

    // For each of `sorted`, the rivals that are ahead of it but not of the one before it.
    let mut gaps = vec![0; sorted.len()];
    for rival in all.iter().filter(|rival| rival.competes()) {
        let behind = sorted.partition_point(|(_, own)| order(own, rival).is_le());
        if sorted.get(behind).is_some_and(|(_, own)| own.class_index == rival.class_index) {
            gaps[behind] += 1;
        }
    }
    let mut ranks = vec![None; wanted.len()];
    let mut ahead = vec![0; relevance.world.declaration.classes.len()];
    for ((index, own), gap) in sorted.into_iter().zip(gaps) {
        ahead[usize::from(own.class_index)] += gap;
        ranks[index] = Some(ahead[usize::from(own.class_index)]);
    }
    ranks
}
