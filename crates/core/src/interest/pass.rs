//! A pass: ranks one viewer's candidates, applies its budgets and rates, and updates its view.

use viewcast_proto::Rule;
use viewcast_wire::Slot;

use super::rising_bits;
use super::rules::{Sight, Verdict};
use crate::Stats;
use crate::view::{Pair, View};
use crate::world::{Change, Nature};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    /// Only what is in view or exempt from range: enough to take sight away, at no search.
    View,
    Everything,
}

/// Lower is better: score, then distance, then the tie breaker, then slot.
type Key = u128;

/// An entity that the rules allow, budgets aside.
#[derive(Debug, Clone, Copy)]
pub(super) struct Candidate {
    pub slot: Slot,
    /// Its index in the view.
    pair: Option<u32>,
    pub score: f32,
    distance: f32,
    tie_breaker: u32,
    pub class_index: u16,
    /// `Budget` for those that compete for one.
    pub rule: Rule,
    held: bool,
    /// It goes at the end of this step, so it displaces no other.
    ending: bool,
    pub seen: bool,
    pub shift: u8,
}

impl Candidate {
    pub fn key(&self) -> Key {
        let parts =
            [!rising_bits(self.score), self.distance.to_bits(), self.tie_breaker, self.slot.0];
        parts.into_iter().fold(0, |key, part| key << 32 | Key::from(part))
    }

    pub fn is_scored(&self) -> bool {
        matches!(self.rule, Rule::Budget | Rule::Party)
    }

    fn competes(&self) -> bool {
        self.rule == Rule::Budget && !self.ending
    }
}

/// Working memory, reused from viewer to viewer.
#[derive(Default)]
pub(crate) struct Pass {
    pub(super) candidates: Vec<Candidate>,
    /// By slot: `stamp` if this pass has considered it.
    stamps: Vec<u8>,
    stamp: u8,
    keys: Vec<Key>,
    keys_by_class: Vec<Vec<Key>>,
    /// By class: the keys under which an entity enters, and stays.
    bars: Vec<[Key; 2]>,
    kept: Vec<bool>,
    newcomers: Vec<Pair>,
    /// Pairs that are no longer seen, in order of slot. They stay in the view until packed.
    pub leaving: Vec<Slot>,
    /// Held pairs that lost access, and the blocks to clear.
    pub revoked: Vec<(Slot, u64)>,
}

impl Pass {
    pub fn run(&mut self, sight: &Sight<'_>, view: &mut View, scope: Scope, stats: &mut Stats) {
        self.select(sight, view, scope);
        self.update(view, sight, stats);
        stats.viewers_ranked += 1;
    }

    /// Decides what is seen, and changes nothing.
    pub(super) fn select(&mut self, sight: &Sight<'_>, view: &View, scope: Scope) {
        self.candidates.clear();
        if sight.declared {
            self.find_candidates(sight, view, scope);
            self.apply_class_budgets(sight);
            self.apply_max_visible(sight);
            self.choose_rates(sight);
            self.add_children(sight, view);
        }
    }

    fn find_candidates(&mut self, sight: &Sight<'_>, view: &View, scope: Scope) {
        let (entities, eye) = (sight.entities, sight.viewer.eye);
        self.stamps.resize(self.stamps.len().max(entities.slot_count()), 0);
        self.stamp = self.stamp.checked_add(1).unwrap_or_else(|| {
            self.stamps.fill(0);
            1
        });
        for (index, pair) in view.pairs.iter().enumerate() {
            self.consider(sight, pair.slot, Some(index as u32), pair.is_held());
        }
        for slot in sight.exempt_from_range().chain(entities.everywhere.iter().copied()) {
            self.consider(sight, slot, None, false);
        }
        if let (Scope::Everything, Some(position)) = (scope, eye.position) {
            entities.grid.near(eye.space, position, sight.range_scale, |slots| {
                slots.iter().for_each(|&slot| self.consider(sight, slot, None, false));
            });
        }
    }

    #[inline]
    fn consider(&mut self, sight: &Sight<'_>, slot: Slot, pair: Option<u32>, held: bool) {
        if std::mem::replace(&mut self.stamps[slot.0 as usize], self.stamp) == self.stamp {
            return;
        }
        let (rule, score, distance) = match sight.judge(slot, held) {
            Verdict::Unseen(_) | Verdict::AsParent => return,
            Verdict::Seen(rule) => (rule, f32::MAX, 0.0),
            Verdict::InRange { distance, score, same_party } => {
                (if same_party { Rule::Party } else { Rule::Budget }, score as f32, distance as f32)
            }
        };
        let placement = sight.entities.placement(slot);
        self.candidates.push(Candidate {
            slot,
            pair,
            score,
            distance,
            tie_breaker: sight.tie_breaker(placement),
            class_index: placement.class_index,
            rule,
            held,
            ending: sight.entities.has(slot, Change::ENDING),
            seen: true,
            shift: 0,
        });
    }

    fn apply_class_budgets(&mut self, sight: &Sight<'_>) {
        let classes = &sight.world.declaration.classes;
        if classes.iter().all(|class| class.budget == 0) {
            return;
        }
        self.keys_by_class.resize_with(classes.len(), Vec::new);
        self.keys_by_class.iter_mut().for_each(Vec::clear);
        for candidate in self.candidates.iter().filter(|candidate| candidate.competes()) {
            self.keys_by_class[usize::from(candidate.class_index)].push(candidate.key());
        }
        self.bars.clear();
        self.bars.extend(classes.iter().zip(&mut self.keys_by_class).map(|(class, keys)| {
            if class.budget == 0 {
                return [Key::MAX; 2];
            }
            let stay_bar = keep_best(keys, sight.policy.stay_rank(class.budget));
            [keep_best(keys, class.budget as usize).min(stay_bar), stay_bar]
        }));
        for candidate in self.candidates.iter_mut().filter(|c| c.rule == Rule::Budget) {
            let bar = self.bars[usize::from(candidate.class_index)][usize::from(candidate.held)];
            candidate.seen = candidate.key() < bar || (candidate.held && candidate.ending);
        }
    }

    /// The best take most of the room. Those already held have first claim on the rest,
    /// so that two that trade places at the limit do not flicker.
    fn apply_max_visible(&mut self, sight: &Sight<'_>) {
        let most = sight.policy.max_visible as usize;
        if most == 0 || self.candidates.len() <= most {
            return;
        }
        let exempt = self.candidates.iter().filter(|c| c.rule != Rule::Budget && !c.ending).count();
        let room = most.saturating_sub(exempt);
        let contends = |candidate: &Candidate| candidate.seen && candidate.competes();
        let sure = (room as f64 / sight.policy.budget_hysteresis) as usize;
        let sure_bar = self.bar(sure, contends);
        let mut free = room - self.keys.len();
        let bars = [true, false].map(|held| {
            let bar = self.bar(free, |c| contends(c) && c.held == held && c.key() >= sure_bar);
            free -= self.keys.len();
            bar.max(sure_bar)
        });
        for candidate in self.candidates.iter_mut().filter(|c| c.rule == Rule::Budget) {
            let within = candidate.key() < bars[usize::from(!candidate.held)];
            candidate.seen &= within || (candidate.held && candidate.ending);
        }
    }

    fn choose_rates(&mut self, sight: &Sight<'_>) {
        let cap = sight.policy.full_rate_cap as usize;
        if cap == 0 {
            return;
        }
        let bar = self.bar(cap, |c| c.seen && c.is_scored() && !c.ending);
        for candidate in self.candidates.iter_mut().filter(|c| c.seen && c.is_scored()) {
            if candidate.key() >= bar {
                candidate.shift = sight.policy.shift_at(candidate.distance.into());
            }
        }
    }

    /// The key that the best `count` of the chosen candidates are under. Leaves those in `keys`.
    fn bar(&mut self, count: usize, chosen: impl Fn(&Candidate) -> bool) -> Key {
        self.keys.clear();
        self.keys.extend(self.candidates.iter().filter(|c| chosen(c)).map(Candidate::key));
        keep_best(&mut self.keys, count)
    }

    /// A child shares its root's verdict, score and rate.
    fn add_children(&mut self, sight: &Sight<'_>, view: &View) {
        let entities = sight.entities;
        let mut next = if entities.has_children() { 0 } else { self.candidates.len() };
        while let Some(&parent) = self.candidates.get(next) {
            next += 1;
            if !parent.seen || !entities.placement(parent.slot).nature.contains(Nature::PARENT) {
                continue;
            }
            for slot in entities.children_of(parent.slot) {
                if sight.judge(slot, false) == Verdict::AsParent {
                    let pair = view.find(slot).map(|index| index as u32);
                    self.candidates.push(Candidate { slot, pair, rule: Rule::Parent, ..parent });
                }
            }
        }
    }

    fn update(&mut self, view: &mut View, sight: &Sight<'_>, stats: &mut Stats) {
        let (world, pairs) = (sight.world, view.edit());
        self.kept.clear();
        self.kept.resize(pairs.len(), false);
        self.newcomers.clear();
        for candidate in &self.candidates {
            let &Candidate { slot, score, shift, rule, seen, .. } = candidate;
            stats.pairs_scored += u64::from(candidate.is_scored());
            stats.pairs_over_budget += u64::from(!seen);
            stats.pairs_rate_limited += u64::from(shift > 0);
            stats.pairs_pinned += u64::from(rule == Rule::Pinned);
            if !seen {
                continue;
            }
            let Some(index) = candidate.pair else {
                self.newcomers.push(Pair::new(slot, score, shift, world.step));
                continue;
            };
            self.kept[index as usize] = true;
            let (pair, access) = (&mut pairs[index as usize], sight.access(slot));
            (pair.score, pair.shift) = (score, shift);
            if access < pair.access {
                let readable = |access| world.declaration.readable(access);
                self.revoked.push((slot, readable(pair.access) & !readable(access)));
                pair.access = access;
            }
            if access > pair.access
                || shift != pair.sent_shift
                || world.entities.has(slot, Change::TRAITS)
            {
                pair.fall_behind(world.step);
            }
        }
        for (pair, _) in pairs.iter_mut().zip(&self.kept).filter(|(_, kept)| !**kept) {
            pair.fall_behind(world.step);
            self.leaving.push(pair.slot);
        }
        view.admit(&mut self.newcomers);
    }
}

/// Cuts `keys` to the best `count`, and returns the key that those are under.
fn keep_best(keys: &mut Vec<Key>, count: usize) -> Key {
    if keys.len() <= count {
        return Key::MAX;
    }
    let bar = *keys.select_nth_unstable(count).1;
    keys.truncate(count);
    bar
}
