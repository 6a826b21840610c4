//! All that is within one viewer's reach and what becomes of it, from a dry run of its pass.

use std::ops::Range;

use foldhash::HashSet;
use viewcast_proto::Rule;
use viewcast_wire::Slot;

use super::candidate::{Candidate, Standing};
use super::pass::{Pass, Scope};
use super::rules::{Sight, Verdict};
use crate::view::{Pair, View};
use crate::world::Nature;
use crate::{EntitySummary, Stats};

/// Judging more entities than this would hold the world up.
const MOST_NEARBY: usize = 100_000;

/// What a viewer gets of an entity within its reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    /// Pinned, or followed by the camera.
    Pinned,
    FullRate,
    RateLimited,
    /// In range, but cut by its class's budget or by `max_visible`.
    OverBudget,
    /// In the viewer's hidden list, or in range with an audience that excludes the viewer.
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
    /// Too many entities are near to judge them. It has only the view, what the viewer's lists
    /// name and what is seen from everywhere, and no ranks.
    pub partial: bool,
    /// Of the whole, by [`Treatment`].
    pub counts: [usize; 5],
    /// The page that was asked for. The whole is in order of treatment, then best first.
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
    sight: &Sight<'_>,
    view: Option<&View>,
    page: Range<usize>,
) -> ViewReport {
    let empty = View::default();
    let view = view.unwrap_or(&empty);
    let partial = sight.count_nearby() > MOST_NEARBY;
    let mut pass = Pass::default();
    pass.begin(sight, view);
    pass.search(sight, if partial { Scope::View } else { Scope::Everything }, false);
    let in_reach = pass.candidates.clone();
    pass.choose(sight, view, &mut Stats::default());

    let mut rows = rows(sight, view, &in_reach, &pass.candidates);
    let mut counts = [0; 5];
    rows.iter().for_each(|row| counts[row.treatment as usize] += 1);
    let page = sort_only(&mut rows, page);

    let held = |slot| view.find(slot).map(|index| view.pairs[index]).filter(Pair::is_held);
    let root = |row: &Row| {
        let root = sight.entities.root(row.slot)?;
        Some(Candidate::judged(sight, root, held(root).is_some()))
    };
    let roots: Vec<_> = page.iter().map(root).collect();
    let ranks = ranks(sight, &roots, &in_reach);
    let entry = |((row, root), rank): ((&Row, Option<Candidate>), Option<u32>)| {
        let placement = root.map(|root| sight.entities.placement(root.slot));
        let placement = placement.filter(|at| at.space == sight.viewer.eye.space);
        ReportEntry {
            entity: EntitySummary::of(row.slot, sight.entities),
            treatment: row.treatment,
            visible: held(row.slot).is_some(),
            distance: placement.and_then(|at| sight.distance_squared(at)).map(f64::sqrt),
            score: root.filter(|root| root.is(Standing::SCORED)).map(|root| root.score.into()),
            rank: rank.filter(|_| !partial),
            rate: held(row.slot).map(|pair| sight.world.declaration.rate_at(pair.shift)),
        }
    };
    ViewReport { partial, counts, entries: page.iter().zip(roots).zip(ranks).map(entry).collect() }
}

/// What is in the view is reported as it is being sent, and the rest as the next pass would have it.
/// Both lists of candidates start with the view's pairs.
fn rows(sight: &Sight<'_>, view: &View, in_reach: &[Candidate], chosen: &[Candidate]) -> Vec<Row> {
    let entities = sight.entities;
    let is_secret =
        |slot| matches!(sight.judge(slot, false), Verdict::Unseen(Rule::Hidden | Rule::Audience));
    let row = |treatment, c: &Candidate| Row { treatment, key: c.key(), slot: c.slot };

    let mut rows = Vec::with_capacity(in_reach.len());
    for (index, candidate) in chosen.iter().enumerate() {
        let shift = view.pairs.get(index).map_or(candidate.shift, |pair| pair.shift);
        let root = entities.root(candidate.slot);
        let is_pinned =
            root.is_some_and(|root| sight.judge(root, true) == Verdict::Seen(Rule::Pinned));
        // Those that `max_visible` cuts are still among the chosen.
        let is_cut = index >= view.pairs.len() && !candidate.is(Standing::SEEN);
        rows.push(match shift {
            _ if is_cut => row(Treatment::OverBudget, candidate),
            _ if is_pinned => row(Treatment::Pinned, candidate),
            0 => row(Treatment::FullRate, candidate),
            _ => row(Treatment::RateLimited, candidate),
        });
    }
    let mut listed: HashSet<Slot> = chosen.iter().map(|candidate| candidate.slot).collect();
    for candidate in &in_reach[view.pairs.len()..] {
        if listed.contains(&candidate.slot) {
            continue;
        }
        if candidate.is(Standing::SCORED) {
            rows.push(row(Treatment::OverBudget, candidate));
        } else if candidate.is(Standing::JUDGED) && is_secret(candidate.slot) {
            rows.push(row(Treatment::Hidden, candidate));
            listed.extend(entities.parent(candidate.slot).map(|_| candidate.slot));
        }
    }

    // A pass never looks at the children of what it leaves out.
    let mut next = 0;
    while let Some(&parent) = rows.get(next).filter(|_| entities.has_children()) {
        next += 1;
        if !entities.placement(parent.slot).nature.contains(Nature::PARENT) {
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
fn ranks(sight: &Sight<'_>, wanted: &[Option<Candidate>], all: &[Candidate]) -> Vec<Option<u32>> {
    let order = |a: &Candidate, b: &Candidate| {
        let by_key = (a.class_index, a.key()).cmp(&(b.class_index, b.key()));
        by_key.then_with(|| a.tie(sight).cmp(&b.tie(sight)))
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
    let mut ahead = vec![0; sight.world.declaration.classes.len()];
    for ((index, own), gap) in sorted.into_iter().zip(gaps) {
        ahead[usize::from(own.class_index)] += gap;
        ranks[index] = Some(ahead[usize::from(own.class_index)]);
    }
    ranks
}
