//! A pass: finds one viewer's candidates, applies its budgets and rates, and updates its view.

use viewcast_wire::Slot;

use super::budgets::Budgets;
use super::candidate::{Candidate, Standing};
use super::rules::{Sight, Verdict};
use super::sieve::Sieve;
use crate::Stats;
use crate::cache::warm;
use crate::view::{Pair, Progress, View};
use crate::world::{Access, Change, Nature, Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// What is in view, exempt from range or has events: enough to take sight away and to lose
    /// no event between whole passes.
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
    sieve: Sieve,
    budgets: Budgets,
    parents: Vec<Candidate>,
    newcomers: Vec<Pair>,
    /// Pairs that are no longer seen, in order of slot. They stay in the view until packed.
    pub leaving: Vec<Slot>,
    /// Held pairs that lost access, and the blocks to clear.
    pub revoked: Vec<(Slot, u64)>,
}

impl Pass {
    /// `since` is the step that pairs in step have. Returns whether it left any out of step.
    pub fn run(
        &mut self,
        sight: &Sight<'_>,
        view: &mut View,
        scope: Scope,
        since: Step,
        stats: &mut Stats,
    ) -> bool {
        self.begin(sight, view);
        let pruned = self.search(sight, scope, true);
        stats.pairs_scored += pruned;
        stats.pairs_over_budget += pruned;
        self.choose(sight, view, stats);
        stats.passes += 1;
        self.update(view, sight, since, stats)
    }

    /// Starts with what is in view, what the viewer's lists name, and what is seen from everywhere.
    pub(super) fn begin(&mut self, sight: &Sight<'_>, view: &View) {
        let entities = sight.entities;
        self.stamps.resize(self.stamps.len().max(entities.slot_count()), 0);
        self.stamp = self.stamp.checked_add(1).unwrap_or_else(|| {
            self.stamps.fill(0);
            1
        });
        if entities.outgrow_cache() {
            warm(view.pairs.iter().map(|pair| entities.placement(pair.slot).tie_breaker));
        }
        let (stamps, stamp) = (self.stamps.as_mut_slice(), self.stamp);
        self.candidates.clear();
        self.candidates.extend(view.pairs.iter().map(|pair| {
            stamps[pair.slot.0 as usize] = stamp;
            Candidate::measured(sight, pair.slot, pair.is_held())
        }));
        Candidate::judge_the_rest(&mut self.candidates, sight);

        let hidden = sight.viewer.hidden.ids().iter().filter_map(|&id| entities.holder(id));
        for slot in sight.exempt_from_range().chain(hidden) {
            if let Some(index) = view.find(slot) {
                self.candidates[index] =
                    Candidate::judged(sight, slot, view.pairs[index].is_held());
            } else {
                self.add_newcomer(sight, slot);
            }
        }
        entities.everywhere.iter().for_each(|&slot| self.add_newcomer(sight, slot));
    }

    fn add_newcomer(&mut self, sight: &Sight<'_>, slot: Slot) {
        if std::mem::replace(&mut self.stamps[slot.0 as usize], self.stamp) != self.stamp {
            self.candidates.push(Candidate::judged(sight, slot, false));
        }
    }

    /// Adds the entities in range that are not candidates yet. With `prune`, it leaves out those
    /// that can neither enter nor displace anything, and returns their number.
    pub(super) fn search(&mut self, sight: &Sight<'_>, scope: Scope, prune: bool) -> u64 {
        let (entities, eye) = (sight.entities, sight.viewer.eye);
        let Some(position) = eye.position else { return 0 };
        let (nearby, stamps, stamp) = (&mut self.nearby, self.stamps.as_slice(), self.stamp);
        let grid = match scope {
            Scope::View => &sight.world.news.event_grid,
            Scope::Everything => &entities.grid,
        };
        nearby.clear();
        sight.near(grid, |slots| nearby.extend_from_slice(slots));
        retain_from(nearby, 0, |slot| stamps[slot.0 as usize] != stamp);

        let (first, spots, mut pruned) = (self.candidates.len(), entities.spots(), 0);
        if entities.outgrow_cache() {
            warm(nearby.iter().map(|slot| spots[slot.0 as usize].group));
        }
        self.sieve.prepare(sight, position, if prune { &self.candidates } else { &[] });
        retain_from(nearby, 0, |slot| {
            let (passes, over_budget) = self.sieve.sift(&spots[slot.0 as usize]);
            pruned += u64::from(over_budget);
            passes
        });
        if scope == Scope::View {
            // An event that is not for this viewer must not show in when its entity enters.
            nearby.retain(|&slot| sight.hears_from(slot));
        }
        self.candidates.extend(nearby.iter().map(|&slot| Candidate::measured(sight, slot, false)));
        Candidate::judge_the_rest(&mut self.candidates[first..], sight);
        pruned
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

    fn update(
        &mut self,
        view: &mut View,
        sight: &Sight<'_>,
        since: Step,
        stats: &mut Stats,
    ) -> bool {
        let (world, step) = (sight.world, sight.world.step);
        let (known, new) = self.candidates.split_at(view.pairs.len());
        let any_stirred = !world.news.stirred.is_empty();
        let mut any_out_of_step = false;
        for (pair, candidate) in view.pairs.iter_mut().zip(known) {
            let slot = pair.slot;
            let access = if candidate.is(Standing::JUDGED) {
                sight.block_access(slot)
            } else {
                Access::Everyone
            };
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
            pair.fall_behind(since);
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

/// `Vec::retain` from an index on. It asks about a batch before it moves any: `keep` is close to
/// a coin toss, and neither a branch nor a store that waits for it lets the next one start.
#[inline]
fn retain_from<T: Copy>(items: &mut Vec<T>, first: usize, mut keep: impl FnMut(&T) -> bool) {
    let (slice, mut kept) = (items.as_mut_slice(), first);
    for start in (first..slice.len()).step_by(64) {
        let batch = slice[start..slice.len().min(start + 64)].iter().rev();
        let mut keeps = batch.fold(0u64, |keeps, item| keeps << 1 | u64::from(keep(item)));
        while keeps != 0 {
            slice[kept] = slice[start + keeps.trailing_zeros() as usize];
            (kept, keeps) = (kept + 1, keeps & (keeps - 1));
        }
    }
    items.truncate(kept);
}
