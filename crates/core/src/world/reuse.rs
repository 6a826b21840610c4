//! Ids that pass from one entity to another within a step.
//!
//! A client can hold only one entity with an id. So each reuse of an id ends one segment of the
//! step and begins the next, and a client may be sent an entity only in the segments in which it
//! and all of its ancestors have their ids. Most steps are a single segment.

use foldhash::HashMap;
use viewcast_wire::Slot;

use super::Entities;
use super::entity::Change;

/// Counts a step's reuses of ids.
pub(crate) type Segment = u32;

/// The segments from `first` to `last`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Segments {
    pub first: Segment,
    pub last: Segment,
}

impl Segments {
    pub const ALL: Self = Self { first: 0, last: Segment::MAX };

    pub fn contains(self, segment: Segment) -> bool {
        (self.first..=self.last).contains(&segment)
    }

    pub fn is_empty(self) -> bool {
        self.first > self.last
    }

    fn overlap(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }
}

#[derive(Default)]
pub(super) struct Reuses {
    /// The segment that the tick's updates have reached.
    pub segment: Segment,
    /// For each entity marked `ID_REUSED`, the segments in which it has its id.
    holds_id: HashMap<Slot, Segments>,
}

impl Reuses {
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.segment) > 0 {
            self.holds_id.clear();
        }
    }
}

impl Entities {
    pub(super) fn pass_id_on(&mut self, from: Slot, to: Slot) {
        let Reuses { segment, holds_id } = &mut self.reuses;
        holds_id.entry(from).or_insert(Segments::ALL).last = *segment;
        *segment += 1;
        holds_id.insert(to, Segments { first: *segment, ..Segments::ALL });
        self.mark(from, Change::ID_REUSED);
        self.mark(to, Change::ID_REUSED);
    }

    /// The segments in which a client may hold the entity.
    #[inline]
    pub fn segments(&self, slot: Slot) -> Segments {
        if self.reuses.segment == 0 {
            return Segments::ALL;
        }
        let reused = self.lineage(slot).filter(|&member| self.has(member, Change::ID_REUSED));
        reused.map(|member| self.reuses.holds_id[&member]).fold(Segments::ALL, Segments::overlap)
    }

    /// The removed entities that no client can hold, because the tick put them under an entity
    /// only after that one's id had passed on, or the reverse.
    pub(super) fn unsendable(&self) -> Vec<Slot> {
        let removed = self.removed.iter().copied();
        removed.filter(|&slot| self.segments(slot).is_empty()).collect()
    }
}
