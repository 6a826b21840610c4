//! Ids that pass from one entity to another within a revision.
//!
//! A client can have only one entity with an id. So each reuse of an id ends one segment of the
//! revision and begins the next. A client may be sent an entity only in the segments in which the
//! entity and all of its ancestors have their ids. Most revisions are a single segment.

use foldhash::HashMap;

use super::{DirtyFlags, Entities};
use crate::ids::Slot;

/// Counts a revision's reuses of ids.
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
pub(crate) struct Reuses {
    /// The segment that the tick's updates have reached.
    pub segment: Segment,
    /// The segments in which each entity flagged `ID_REUSED` has its id.
    has_id: HashMap<Slot, Segments>,
}

impl Reuses {
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.segment) > 0 {
            self.has_id = HashMap::default();
        }
    }
}

impl Entities {
    pub(super) fn pass_id_on(&mut self, from: Slot, to: Slot) {
        let Reuses { segment, has_id } = &mut self.reuses;
        has_id.entry(from).or_insert(Segments::ALL).last = *segment;
        *segment += 1;
        has_id.insert(to, Segments { first: *segment, ..Segments::ALL });
        self.mark(from, DirtyFlags::ID_REUSED);
        self.mark(to, DirtyFlags::ID_REUSED);
    }

    /// The segments in which a client may have the entity.
    #[inline]
    pub fn segments(&self, slot: Slot) -> Segments {
        if self.reuses.segment == 0 {
            return Segments::ALL;
        }
        let reused = self.ancestry(slot).filter(|&member| self.has(member, DirtyFlags::ID_REUSED));
        reused.map(|member| self.reuses.has_id[&member]).fold(Segments::ALL, Segments::overlap)
    }

    /// The removed entities that no client can have, because they and an ancestor never have
    /// their ids in the same segment.
    pub fn unsendable(&self) -> Vec<Slot> {
        let removed = self.removed.iter().copied();
        removed.filter(|&slot| self.segments(slot).is_empty()).collect()
    }
}
