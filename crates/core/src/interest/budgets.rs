//! Cuts a pass's candidates to the budgets, and gives the rest their rates.
//! Nothing is sorted: each limit needs only the one candidate that stands at it.

use super::candidate::{Candidate, Standing};
use super::rules::Sight;

/// The place of the best candidate that misses a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bar {
    key: u64,
    tie: u64,
}

impl Bar {
    const NONE: Self = Self { key: u64::MAX, tie: u64::MAX };

    /// The bar that the best `count` of `keys` clear; it leaves only those in `keys`.
    /// `owners` are the candidates that the keys came from, read only to break a tie.
    fn new<'a>(
        keys: &mut Vec<u64>,
        count: usize,
        owners: impl Iterator<Item = &'a Candidate>,
        sight: &Sight<'_>,
    ) -> Option<Self> {
        if keys.len() <= count {
            return None;
        }
        let key = *keys.select_nth_unstable(count).1;
        keys.truncate(count);
        let tied_within = keys.iter().filter(|&&within| within == key).count();
        if tied_within == 0 {
            return Some(Self { key, tie: 0 });
        }
        let mut ties: Vec<u64> = owners.filter(|c| c.key() == key).map(|c| c.tie(sight)).collect();
        Some(Self { key, tie: *ties.select_nth_unstable(tied_within).1 })
    }

    #[inline]
    fn is_cleared_by(self, candidate: &Candidate, sight: &Sight<'_>) -> bool {
        let key = candidate.key();
        if key == self.key { candidate.tie(sight) < self.tie } else { key < self.key }
    }
}

/// Working memory.
#[derive(Default)]
pub(super) struct Budgets {
    keys: Vec<u64>,
    keys_by_class: Vec<Vec<u64>>,
    /// By class: the bar for entering, and the one for staying.
    bars: Vec<[Bar; 2]>,
}

impl Budgets {
    /// Returns how many it cut.
    pub fn cut_by_class(&mut self, candidates: &mut [Candidate], sight: &Sight<'_>) -> u64 {
        let classes = &sight.world.declaration.classes;
        if classes
            .iter()
            .all(|class| class.budget == 0 || class.budget as usize >= candidates.len())
        {
            return 0;
        }
        self.keys_by_class.resize_with(classes.len(), Vec::new);
        self.keys_by_class.iter_mut().for_each(Vec::clear);
        for candidate in candidates.iter().filter(|candidate| candidate.competes()) {
            self.keys_by_class[usize::from(candidate.class_index)].push(candidate.key());
        }
        self.bars.clear();
        for (index, (class, keys)) in classes.iter().zip(&mut self.keys_by_class).enumerate() {
            let owners =
                candidates.iter().filter(|c| c.competes() && usize::from(c.class_index) == index);
            let mut bar =
                |count| (count > 0).then(|| Bar::new(keys, count, owners.clone(), sight))?;
            let stay = bar(sight.policy.stay_rank(class.budget)).unwrap_or(Bar::NONE);
            self.bars.push([bar(class.budget as usize).unwrap_or(stay), stay]);
        }
        cut(candidates, sight, |candidate| &self.bars[usize::from(candidate.class_index)])
    }

    /// The best take most of the room. Those already held have first claim on the rest,
    /// so that two that trade places at the limit do not flicker. Returns how many it cut.
    pub fn cut_to_max_visible(&mut self, candidates: &mut [Candidate], sight: &Sight<'_>) -> u64 {
        let most = sight.policy.max_visible as usize;
        if most == 0 || candidates.len() <= most {
            return 0;
        }
        let is_exempt = |c: &&Candidate| {
            c.is(Standing::SEEN)
                && !c.is(Standing::RANKED | Standing::REMOVED)
                && sight.entities.parent(c.slot).is_none()
        };
        let room = most.saturating_sub(candidates.iter().filter(is_exempt).count());
        let sure = (room as f64 / sight.policy.budget_hysteresis) as usize;
        let sure_bar = self.bar(candidates, sure, sight, Candidate::competes);
        let mut free = room - self.keys.len();
        let [stay, enter] = [true, false].map(|held| {
            let bar = self.bar(candidates, free, sight, |c| {
                c.competes() && c.is(Standing::HELD) == held && !sure_bar.is_cleared_by(c, sight)
            });
            free -= self.keys.len();
            bar.max(sure_bar)
        });
        let bars = [enter, stay];
        cut(candidates, sight, |_| &bars)
    }

    pub fn choose_rates(&mut self, candidates: &mut [Candidate], sight: &Sight<'_>) {
        let cap = sight.policy.full_rate_cap as usize;
        if cap == 0 || candidates.len() <= cap {
            return;
        }
        let has_rate = |c: &Candidate| c.is(Standing::SEEN) && c.is(Standing::SCORED);
        let bar = self.bar(candidates, cap, sight, |c| has_rate(c) && !c.is(Standing::REMOVED));
        for candidate in candidates.iter_mut().filter(|candidate| has_rate(candidate)) {
            let limited = !bar.is_cleared_by(candidate, sight);
            candidate.shift = sight.policy.shift_at(candidate.distance) * u8::from(limited);
        }
    }

    fn bar(
        &mut self,
        candidates: &[Candidate],
        count: usize,
        sight: &Sight<'_>,
        chosen: impl Fn(&Candidate) -> bool,
    ) -> Bar {
        let owners = candidates.iter().filter(|candidate| chosen(candidate));
        self.keys.clear();
        self.keys.extend(owners.clone().map(Candidate::key));
        Bar::new(&mut self.keys, count, owners, sight).unwrap_or(Bar::NONE)
    }
}

/// Makes unseen the ranked candidates that miss their bar for entering or, if held, for staying.
fn cut<'a>(
    candidates: &mut [Candidate],
    sight: &Sight<'_>,
    bars: impl Fn(&Candidate) -> &'a [Bar; 2],
) -> u64 {
    let mut count = 0;
    for candidate in candidates {
        let standing = candidate.standing;
        let bar = bars(candidate)[usize::from(standing.contains(Standing::HELD))];
        let misses = !bar.is_cleared_by(candidate, sight)
            & standing.contains(Standing::SEEN | Standing::RANKED)
            & !standing.contains(Standing::HELD | Standing::REMOVED);
        candidate.standing -= Standing::SEEN.when(misses);
        count += u64::from(misses);
    }
    count
}
