//! What one connection should hold, and how far its client has got with each entity.

use std::collections::{BTreeMap, BTreeSet};

use viewcast_wire::Slot;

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
    pub fn cursor(&self, step: Step) -> Step {
        step - u64::from((step as u32).wrapping_sub(self.cursor))
    }

    /// Takes the pair out of step, before this step's fragment is copied.
    pub fn fall_behind(&mut self, step: Step) {
        if self.progress == Progress::InStep {
            (self.progress, self.cursor) = (Progress::Behind, (step - 1) as u32);
        }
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

    /// For anything that changes which pairs are in step, or in which lanes.
    pub fn edit(&mut self) -> &mut Vec<Pair> {
        self.runs_are_current = false;
        &mut self.pairs
    }

    /// Adds pairs for slots that have none.
    pub fn admit(&mut self, newcomers: &mut [Pair]) {
        newcomers.sort_unstable_by_key(|pair| pair.slot);
        let pairs = self.edit();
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

    /// Drops the pairs of `slots`, which are sorted and all present.
    pub fn dismiss(&mut self, slots: &[Slot]) {
        let mut slots = slots.iter().peekable();
        let pairs = self.edit();
        pairs.retain(|pair| slots.next_if_eq(&&pair.slot).is_none());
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

    /// Each lane's runs.
    pub fn runs(&mut self) -> impl Iterator<Item = &[Run]> {
        if !self.runs_are_current {
            self.rebuild_runs();
        }
        let (runs, mut start) = (&self.runs, 0);
        self.lane_ends
            .iter()
            .map(move |&end| &runs[std::mem::replace(&mut start, end) as usize..end as usize])
    }

    fn rebuild_runs(&mut self) {
        let lanes_of = |pair: &Pair| {
            let team = u16::from(pair.access >= Access::Team) << TEAM_LANE;
            let owner = u16::from(pair.access == Access::Owner) << OWNER_LANE;
            (1 << pair.sent_shift | team | owner) * u16::from(pair.progress == Progress::InStep)
        };
        let used = self.pairs.iter().fold(0, |used, pair| used | lanes_of(pair));
        self.runs.clear();
        for lane in 0..LANES {
            let mut next = None;
            let pairs = if used >> lane & 1 != 0 { &self.pairs[..] } else { &[] };
            for pair in pairs.iter().filter(|pair| lanes_of(pair) >> lane & 1 != 0) {
                match self.runs.last_mut() {
                    Some(run) if next == Some(pair.slot.0) && run.count() < Run::MAX_COUNT => {
                        run.0 += 1
                    }
                    _ => self.runs.push(Run(pair.slot.0 << Run::COUNT_BITS | 1)),
                }
                next = Some(pair.slot.0 + 1);
            }
            self.lane_ends[lane] = self.runs.len() as u32;
        }
        self.runs_are_current = true;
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
