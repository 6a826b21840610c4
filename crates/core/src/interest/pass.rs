//! A pass: finds one viewer's candidates, applies its budgets and rates, and updates its view.

use viewcast_wire::Slot;

use super::budgets::Budgets;
use super::candidate::{Candidate, Standing};
use super::rules::{Sight, Verdict};
use crate::Stats;
use crate::view::{Pair, Progress, View};
use crate::world::{Access, Change, Nature};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Only what is in view or exempt from range: enough to take sight away, at no search.
    View,
    Everything,
}

/// Working memory, reused from viewer to viewer.
#[derive(Default)]
pub(crate) struct Pass {
    /// One for each of the view's pairs, in their order; then newcomers.
    pub(super) candidates: Vec<Candidate>,
    /// By slot: `stamp` if it is a candidate already.
    stamps: Vec<u8>,
    stamp: u8,
    nearby: Vec<Slot>,
    budgets: Budgets,
    parents: Vec<Candidate>,
    newcomers: Vec<Pair>,
    /// Pairs that are no longer seen, in order of slot. They stay in the view until packed.
    pub leaving: Vec<Slot>,
    /// Held pairs that lost access, and the blocks to clear.
    pub revoked: Vec<(Slot, u64)>,
}

impl Pass {
    /// Returns whether it left any pair out of step.
    pub fn run(
        &mut self,
        sight: &Sight<'_>,
        view: &mut View,
        scope: Scope,
        stats: &mut Stats,
    ) -> bool {
        self.find_candidates(sight, view, scope);
        self.choose(sight, view, stats);
        stats.viewers_ranked += 1;
        self.update(view, sight, stats)
    }

    pub(super) fn find_candidates(&mut self, sight: &Sight<'_>, view: &View, scope: Scope) {
        let entities = sight.entities;
        self.stamps.resize(self.stamps.len().max(entities.slot_count()), 0);
        self.stamp = self.stamp.checked_add(1).unwrap_or_else(|| {
            self.stamps.fill(0);
            1
        });
        let (stamps, stamp) = (self.stamps.as_mut_slice(), self.stamp);
        self.candidates.clear();
        self.candidates.extend(view.pairs.iter().map(|pair| {
            stamps[pair.slot.0 as usize] = stamp;
            Candidate::unlisted(sight, pair.slot, pair.is_held())
        }));

        let hidden = sight.viewer.hidden.iter().filter_map(|&id| entities.holder(id));
        for slot in sight.exempt_from_range().chain(hidden) {
            if let Some(index) = view.find(slot) {
                self.candidates[index] =
                    Candidate::judged(sight, slot, view.pairs[index].is_held());
            } else {
                self.add_newcomer(sight, slot);
            }
        }
        entities.everywhere.iter().for_each(|&slot| self.add_newcomer(sight, slot));
        if scope == Scope::Everything {
            self.search(sight);
        }
    }

    fn add_newcomer(&mut self, sight: &Sight<'_>, slot: Slot) {
        if std::mem::replace(&mut self.stamps[slot.0 as usize], self.stamp) != self.stamp {
            self.candidates.push(Candidate::judged(sight, slot, false));
        }
    }

    /// Adds the entities in range that are not candidates yet.
    fn search(&mut self, sight: &Sight<'_>) {
        let (entities, eye) = (sight.entities, sight.viewer.eye);
        let Some(position) = eye.position else { return };
        let (nearby, stamps, stamp) = (&mut self.nearby, self.stamps.as_slice(), self.stamp);
        nearby.clear();
        entities
            .grid
            .near(eye.space, position, sight.range_scale, |slots| nearby.extend_from_slice(slots));
        retain_from(nearby, 0, |slot| stamps[slot.0 as usize] != stamp);
        retain_from(nearby, 0, |&slot| sight.measure(entities.placement(slot), false).in_range);
        self.candidates.extend(nearby.iter().map(|&slot| Candidate::unlisted(sight, slot, false)));
    }

    /// Decides what is seen, and at what rate. It changes nothing but the candidates.
    pub(super) fn choose(&mut self, sight: &Sight<'_>, view: &View, stats: &mut Stats) {
        let candidates = &mut self.candidates;
        stats.pairs_scored += candidates.iter().filter(|c| c.is(Standing::SCORED)).count() as u64;
        stats.pairs_over_budget += self.budgets.cut_by_class(candidates, sight);
        retain_from(candidates, view.pairs.len(), |candidate| candidate.is(Standing::SEEN));
        stats.pairs_over_budget += self.budgets.cut_to_max_visible(candidates, sight);
        self.budgets.choose_rates(candidates, sight);
        if sight.entities.has_children() {
            self.add_children(sight, view);
        }
    }

    /// A child shares its root's verdict, score and rate.
    fn add_children(&mut self, sight: &Sight<'_>, view: &View) {
        let entities = sight.entities;
        let is_parent = |candidate: &Candidate| {
            candidate.standing.contains(Standing::SEEN | Standing::JUDGED)
                && entities.placement(candidate.slot).nature.contains(Nature::PARENT)
        };
        self.parents.extend(self.candidates.iter().filter(|candidate| is_parent(candidate)));
        while let Some(parent) = self.parents.pop() {
            for slot in entities.children_of(parent.slot) {
                if sight.judge(slot, false) != Verdict::AsParent {
                    continue;
                }
                let child =
                    Candidate { slot, standing: Standing::SEEN | Standing::JUDGED, ..parent };
                match view.find(slot) {
                    Some(index) => self.candidates[index] = child,
                    None => self.candidates.push(child),
                }
                self.parents.extend(is_parent(&child).then_some(child));
            }
        }
    }

    fn update(&mut self, view: &mut View, sight: &Sight<'_>, stats: &mut Stats) -> bool {
        let (world, step) = (sight.world, sight.world.step);
        let (known, new) = self.candidates.split_at(view.pairs.len());
        let any_stirred = !world.news.stirred.is_empty();
        let mut any_out_of_step = false;
        for (pair, candidate) in view.pairs.iter_mut().zip(known) {
            let slot = pair.slot;
            let access =
                if candidate.is(Standing::JUDGED) { sight.access(slot) } else { Access::Everyone };
            (pair.score, pair.shift) = (candidate.score, candidate.shift);
            let same_terms = access == pair.access && pair.shift == pair.sent_shift;
            let reshaped = any_stirred && world.entities.has(slot, Change::TRAITS);
            if candidate.is(Standing::SEEN)
                && same_terms
                && !reshaped
                && pair.progress == Progress::InStep
            {
                continue;
            }
            any_out_of_step = true;
            pair.fall_behind(step);
            if !candidate.is(Standing::SEEN) {
                self.leaving.push(slot);
            } else if access < pair.access {
                let readable = |access| world.declaration.readable(access);
                self.revoked.push((slot, readable(pair.access) & !readable(access)));
                pair.access = access;
            }
        }
        stats.pairs_rate_limited += self.candidates.iter().filter(|c| c.shift > 0).count() as u64;
        stats.pairs_pinned +=
            self.candidates.iter().filter(|c| c.is(Standing::PINNED)).count() as u64;

        self.newcomers.clear();
        let seen = new.iter().filter(|candidate| candidate.is(Standing::SEEN));
        self.newcomers.extend(seen.map(|c| Pair::new(c.slot, c.score, c.shift, step)));
        view.admit(&mut self.newcomers);
        if any_out_of_step {
            view.invalidate_runs();
        }
        any_out_of_step || !self.newcomers.is_empty()
    }
}

/// `Vec::retain` from an index on, without a branch on `keep`, which is close to a coin toss.
#[inline]
fn retain_from<T: Copy>(items: &mut Vec<T>, first: usize, keep: impl Fn(&T) -> bool) {
    let (slice, mut kept) = (items.as_mut_slice(), first);
    for index in first..slice.len() {
        let item = slice[index];
        slice[kept] = item;
        kept += usize::from(keep(&item));
    }
    items.truncate(kept);
}
