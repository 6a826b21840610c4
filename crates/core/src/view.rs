//! What one connection should hold, and how far its client has got with each entity.

use std::collections::{BTreeMap, BTreeSet};
use std::hint::select_unpredictable;

use viewcast_wire::Slot;

use crate::cache;
use crate::fragments::{LANES, OWNER_LANE, TEAM_LANE};
use crate::world::{Access, Change, Entities, Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The client has not been sent the entity's enter.
    Waiting,
    /// The client has the entity as of the pair's cursor.
    Behind,
    /// The client has had every step's fragment, so the next can simply be copied.
    InStep,
}

/// One entity in one view. A slot passes to another entity only after every view has dropped it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pair {
    pub slot: Slot,
    pub score: f32,
    /// The low bits of the cursor. Not kept up while in step, which saves a write per pair.
    cursor: u32,
    pub progress: Progress,
    /// What the client's blocks were sent under.
    pub access: Access,
    /// The rate that the last pass chose, and the one that the client has.
    pub shift: u8,
    pub sent_shift: u8,
}

impl Pair {
    pub fn new(slot: Slot, score: f32, shift: u8, step: Step) -> Self {
        let (progress, access) = (Progress::Waiting, Access::Everyone);
        Self { slot, score, cursor: (step - 1) as u32, progress, access, shift, sent_shift: 0 }
    }

    pub fn is_held(&self) -> bool {
        self.progress != Progress::Waiting
    }

    /// The last step that the client has, or the last before the pair began to wait.
    /// In step, it is one whose motion the client is known to have.
    pub fn cursor(&self, step: Step) -> Step {
        step - u64::from((step as u32).wrapping_sub(self.cursor))
    }

    /// Takes the pair out of step, before it copies the fragments that follow `since`.
    pub fn fall_behind(&mut self, since: Step) {
        self.fall_behind_if(true, since);
    }

    /// Without a branch.
    #[inline]
    pub fn fall_behind_if(&mut self, condition: bool, since: Step) {
        let falls = condition & (self.progress == Progress::InStep);
        let (behind, same) = ((Progress::Behind, since as u32), (self.progress, self.cursor));
        (self.progress, self.cursor) = select_unpredictable(falls, behind, same);
    }

    /// The client has been sent the entity as of `step`. It can follow the lanes from here
    /// only if they reach that step too.
    pub fn catch_up(&mut self, access: Access, step: Step, lanes_are_current: bool) {
        // Only an enter is sure to carry the motion: a rate's lane may be a whole interval late.
        let known = if self.is_held() { step.saturating_sub(1 << self.shift) } else { step };
        (self.progress, self.cursor) = match lanes_are_current {
            true => (Progress::InStep, known as u32),
            false => (Progress::Behind, step as u32),
        };
        (self.access, self.sent_shift) = (access, self.shift);
    }

    pub fn wait(&mut self, step: Step) {
        *self = Self::new(self.slot, self.score, self.shift, step);
    }
}

/// Consecutive slots in one lane.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run(u32);

impl Run {
    const COUNT_BITS: u32 = 7;
    const MAX_COUNT: u32 = (1 << Self::COUNT_BITS) - 1;
    /// The slots that a run can name.
    pub const SLOTS: usize = 1 << (32 - Self::COUNT_BITS);

    pub fn first(self) -> Slot {
        Slot(self.0 >> Self::COUNT_BITS)
    }

    pub fn count(self) -> u32 {
        self.0 & Self::MAX_COUNT
    }
}

#[derive(Default)]
pub(crate) struct View {
    /// In order of slot.
    pub pairs: Vec<Pair>,
    /// The pairs that are in step, lane after lane.
    runs: Vec<Run>,
    lane_ends: [u32; LANES],
    runs_are_current: bool,
    /// The parents that the client has been told, as child to parent and as (parent, child).
    parents: BTreeMap<Slot, Slot>,
    children: BTreeSet<(Slot, Slot)>,
}

impl View {
    pub fn find(&self, slot: Slot) -> Option<usize> {
        self.pairs.binary_search_by_key(&slot, |pair| pair.slot).ok()
    }

    /// Must follow any change to which pairs are in step, or in which lanes.
    pub fn invalidate_runs(&mut self) {
        self.runs_are_current = false;
    }

    /// Adds pairs for slots that have none.
    pub fn admit(&mut self, newcomers: &mut [Pair]) {
        newcomers.sort_unstable_by_key(|pair| pair.slot);
        let pairs = &mut self.pairs;
        let mut unmoved = pairs.len();
        if pairs.capacity() - unmoved < newcomers.len() {
            // Views are many and their sizes steady, so doubling would waste a lot.
            pairs.reserve_exact(newcomers.len() + unmoved / 16);
        }
        pairs.extend_from_slice(newcomers);
        for (earlier, &newcomer) in newcomers.iter().enumerate().rev() {
            let place = pairs[..unmoved].partition_point(|pair| pair.slot < newcomer.slot);
            pairs.copy_within(place..unmoved, place + earlier + 1);
            (pairs[place + earlier], unmoved) = (newcomer, place);
        }
    }

    /// Drops the pairs of `slots`, which are sorted, present and not in step.
    pub fn dismiss(&mut self, slots: &[Slot]) {
        let (pairs, mut kept, mut next) = (&mut self.pairs, 0, 0);
        for &slot in slots {
            let gap = next + pairs[next..].iter().take_while(|pair| pair.slot < slot).count();
            pairs.copy_within(next..gap, kept);
            (kept, next) = (kept + gap - next, gap + 1);
        }
        pairs.drain(kept..next);
        if pairs.capacity() > 2 * pairs.len() + 64 {
            pairs.shrink_to_fit();
        }
    }

    /// Visits in order the pairs whose entities have any of `changes`, given the sorted list of
    /// all such entities. It searches from whichever side is shorter.
    pub fn for_each_changed(
        &self,
        entities: &Entities,
        changes: Change,
        changed: &[Slot],
        mut visit: impl FnMut(&Pair),
    ) {
        const SEARCH_COST: usize = 8;
        if changed.len() * SEARCH_COST < self.pairs.len() {
            changed
                .iter()
                .filter_map(|&slot| self.find(slot))
                .for_each(|at| visit(&self.pairs[at]));
        } else if !changed.is_empty() {
            self.pairs.iter().filter(|pair| entities.has(pair.slot, changes)).for_each(visit);
        }
    }

    /// For [`warm`](crate::cache::warm): what a step without a pass reads.
    pub fn lines(&self) -> impl Iterator<Item = u32> {
        cache::lines(&self.runs).map(|run| run.0)
    }

    /// The lane's runs, as of the last `refresh_runs`.
    #[inline]
    pub fn runs(&self, lane: usize) -> &[Run] {
        let start = lane.checked_sub(1).map_or(0, |before| self.lane_ends[before]);
        &self.runs[start as usize..self.lane_ends[lane] as usize]
    }

    /// `lanes` has a bit for each lane that the world has. `spare` is working memory.
    pub fn refresh_runs(&mut self, lanes: u16, spare: &mut Vec<Run>) {
        if std::mem::replace(&mut self.runs_are_current, true) {
            return;
        }
        spare.resize(spare.len().max(3 * self.pairs.len() + 1), Run(0));
        let mut count = 0;
        for (lane, end) in self.lane_ends.iter_mut().enumerate() {
            let out = &mut spare[count..];
            count += match lane {
                _ if lanes >> lane & 1 == 0 => 0,
                TEAM_LANE => find_runs(&self.pairs, out, |pair| pair.access >= Access::Team),
                OWNER_LANE => find_runs(&self.pairs, out, |pair| pair.access == Access::Owner),
                _ => find_runs(&self.pairs, out, |pair| usize::from(pair.sent_shift) == lane),
            };
            *end = count as u32;
        }
        self.runs.clear();
        if !(count..=2 * count + 64).contains(&self.runs.capacity()) {
            self.runs = Vec::with_capacity(count + count / 8);
        }
        self.runs.extend_from_slice(&spare[..count]);
    }

    /// Notes the parent that the client now has for `child`.
    pub fn set_parent(&mut self, child: Slot, parent: Option<Slot>) {
        if let Some(old) = self.parents.remove(&child) {
            self.children.remove(&(old, child));
        }
        if let Some(parent) = parent {
            self.parents.insert(child, parent);
            self.children.insert((parent, child));
        }
    }

    /// The children that the client has for `parent`, which the world may since have changed.
    pub fn children_of(&self, parent: Slot) -> impl Iterator<Item = Slot> {
        self.children.range((parent, Slot(0))..=(parent, Slot(u32::MAX))).map(|&(_, child)| child)
    }
}

/// Writes the runs of the pairs that are in step and in a lane, and returns their number.
/// Whether a pair extends a run is too irregular to branch on.
#[inline]
fn find_runs(pairs: &[Pair], out: &mut [Run], in_lane: impl Fn(&Pair) -> bool) -> usize {
    let (mut count, mut run, mut next_slot) = (0, 0u32, u32::MAX);
    for pair in pairs {
        let member = (pair.progress == Progress::InStep) & in_lane(pair);
        let extends = (pair.slot.0 == next_slot) & (run & Run::MAX_COUNT < Run::MAX_COUNT);
        run =
            select_unpredictable(extends, run.wrapping_add(1), pair.slot.0 << Run::COUNT_BITS | 1);
        next_slot = select_unpredictable(member, pair.slot.0 + 1, u32::MAX);
        count += usize::from(member & !extends);
        // A pair outside the lane writes past the end, where the next run will go.
        out[count - usize::from(member)] = Run(run);
    }
    count
}
