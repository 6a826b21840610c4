//! Cuts a pass's candidates to the budgets, and gives the rest their rates.
//! Nothing is sorted by rank: each limit needs only the one candidate that stands at it.

use std::cell::LazyCell;

use super::candidate::{Candidate, CandidateFlags};
use super::rules::Relevance;

/// Neighbours are mostly of one class, and this many of those are quicker taken together.
const BATCH: usize = 32;

/// The rank key of the best candidate that misses a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cutoff {
    key: u64,
    tie: u64,
}

impl Cutoff {
    const NONE: Self = Self { key: u64::MAX, tie: u64::MAX };

    /// The cutoff that the best `count` of `keys` clear. Only those stay in `keys`.
    /// `owners` gives the candidates that the keys came from, and is called only to break a tie.
    fn new<'a, Owners: Iterator<Item = &'a Candidate>>(
        keys: &mut Vec<u64>,
        count: usize,
        owners: impl FnOnce() -> Owners,
        relevance: &Relevance<'_>,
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
        let mut ties: Vec<u64> =
            owners().filter(|c| c.key() == key).map(|c| c.tie(relevance)).collect();
        Some(Self { key, tie: *ties.select_nth_unstable(tied_within).1 })
    }

    #[inline]
    fn is_cleared_by(self, candidate: &Candidate, relevance: &Relevance<'_>) -> bool {
        let key = candidate.key();
        if key == self.key { candidate.tie(relevance) < self.tie } else { key < self.key }
    }
}

/// Working memory.
#[derive(Default)]
pub(super) struct Budgets {
    keys: Vec<u64>,
    keys_by_class: Vec<Vec<u64>>,
    /// Each class's cutoff for entering, and its cutoff for staying.
    cutoffs: Vec<[Cutoff; 2]>,
}

impl Budgets {
    /// Applies each class's budget, and returns how many candidates it cut.
    pub fn cut_by_class(&mut self, candidates: &mut [Candidate], relevance: &Relevance<'_>) -> u64 {
        let classes = &relevance.world.declaration.classes;
        if classes
            .iter()
            .all(|class| class.budget == 0 || class.budget as usize >= candidates.len())
        {
            return 0;
        }
        self.keys_by_class.resize_with(classes.len(), Vec::new);
        self.keys_by_class.iter_mut().for_each(Vec::clear);
        for batch in candidates.chunks(BATCH) {
            let class = batch[0].class_index;
            if batch.iter().fold(true, |alike, it| alike & (it.class_index == class)) {
                add_keys(&mut self.keys_by_class[usize::from(class)], batch, Candidate::competes);
                continue;
            }
            for candidate in batch.iter().filter(|candidate| candidate.competes()) {
                self.keys_by_class[usize::from(candidate.class_index)].push(candidate.key());
            }
        }
        self.cutoffs.clear();
        // Grouping once keeps a tie in each class from costing a look at every candidate.
        let by_class = LazyCell::new(|| {
            let mut by_class: Vec<_> = candidates.iter().filter(|c| c.competes()).collect();
            by_class.sort_unstable_by_key(|candidate| candidate.class_index);
            by_class
        });
        let mut end = 0;
        for (class, keys) in classes.iter().zip(&mut self.keys_by_class) {
            let own = end..end + keys.len();
            end = own.end;
            let owners = || by_class[own.clone()].iter().copied();
            let mut cutoff =
                |count| (count > 0).then(|| Cutoff::new(keys, count, owners, relevance))?;
            let stay = cutoff(relevance.policy.stay_rank(class.budget)).unwrap_or(Cutoff::NONE);
            self.cutoffs.push([cutoff(class.budget as usize).unwrap_or(stay), stay]);
        }
        cut(candidates, relevance, |candidate| &self.cutoffs[usize::from(candidate.class_index)])
    }

    /// The best candidates take most of the room. Those that the client has get first claim on the
    /// rest, so that two that trade places at the limit do not flicker. Returns how many it cut.
    pub fn cut_to_max_visible(
        &mut self,
        candidates: &mut [Candidate],
        relevance: &Relevance<'_>,
    ) -> u64 {
        let most = relevance.policy.max_visible as usize;
        if most == 0 || candidates.len() <= most {
            return 0;
        }
        let is_exempt = |c: &&Candidate| {
            c.is(CandidateFlags::SEEN)
                && !c.is(CandidateFlags::RANKED | CandidateFlags::REMOVED)
                && relevance.entities.parent(c.slot).is_none()
        };
        let room = most.saturating_sub(candidates.iter().filter(is_exempt).count());
        let sure = (room as f64 / relevance.policy.budget_hysteresis) as usize;
        let sure_cutoff = self.cutoff(candidates, sure, relevance, Candidate::competes);
        let mut free = room - self.keys.len();
        let [stay, enter] = [true, false].map(|entered| {
            let cutoff = self.cutoff(candidates, free, relevance, |c| {
                c.competes()
                    && c.is(CandidateFlags::ENTERED) == entered
                    && !sure_cutoff.is_cleared_by(c, relevance)
            });
            free -= self.keys.len();
            cutoff.max(sure_cutoff)
        });
        let cutoffs = [enter, stay];
        cut(candidates, relevance, |_| &cutoffs)
    }

    pub fn choose_rates(&mut self, candidates: &mut [Candidate], relevance: &Relevance<'_>) {
        let cap = relevance.policy.full_rate_cap as usize;
        if cap == 0 || candidates.len() <= cap {
            return;
        }
        let has_rate = |c: &Candidate| c.is(CandidateFlags::SEEN) & c.is(CandidateFlags::SCORED);
        let cutoff = self
            .cutoff(candidates, cap, relevance, |c| has_rate(c) & !c.is(CandidateFlags::REMOVED));
        for candidate in candidates {
            let limited = has_rate(candidate) & !cutoff.is_cleared_by(candidate, relevance);
            candidate.shift = relevance.policy.shift_at(candidate.distance) * u8::from(limited);
        }
    }

    fn cutoff(
        &mut self,
        candidates: &[Candidate],
        count: usize,
        relevance: &Relevance<'_>,
        chosen: impl Fn(&Candidate) -> bool,
    ) -> Cutoff {
        let owners = candidates.iter().filter(|candidate| chosen(candidate));
        self.keys.clear();
        add_keys(&mut self.keys, candidates, &chosen);
        Cutoff::new(&mut self.keys, count, || owners, relevance).unwrap_or(Cutoff::NONE)
    }
}

/// Which are chosen is too irregular to branch on, so each key is written and only some are counted.
#[inline]
fn add_keys(keys: &mut Vec<u64>, candidates: &[Candidate], chosen: impl Fn(&Candidate) -> bool) {
    let mut count = keys.len();
    keys.resize(count + candidates.len(), 0);
    let room = keys.as_mut_slice();
    for candidate in candidates {
        room[count] = candidate.key();
        count += usize::from(chosen(candidate));
    }
    keys.truncate(count);
}

/// Cuts the ranked candidates that miss their cutoff, for entering or for staying.
fn cut<'a>(
    candidates: &mut [Candidate],
    relevance: &Relevance<'_>,
    cutoffs: impl Fn(&Candidate) -> &'a [Cutoff; 2],
) -> u64 {
    let mut count = 0;
    for candidate in candidates {
        let flags = candidate.flags;
        let cutoff = cutoffs(candidate)[usize::from(flags.contains(CandidateFlags::ENTERED))];
        let misses = !cutoff.is_cleared_by(candidate, relevance)
            & flags.contains(CandidateFlags::SEEN | CandidateFlags::RANKED)
            & !flags.contains(CandidateFlags::ENTERED | CandidateFlags::REMOVED);
        candidate.flags -= CandidateFlags::SEEN.when(misses);
        count += u64::from(misses);
    }
    count
}
