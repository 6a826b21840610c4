//! Which ids the declared viewers' lists name, so that nothing has to search the lists.

use std::collections::{BTreeMap, btree_map::Entry};

use super::Viewer;
use crate::collections::{Counts, Difference, differences};
use crate::ids::{EntityId, ViewerId};

#[derive(Default)]
pub(crate) struct ListIndex {
    /// How many viewers hide each id.
    hidden: Counts<EntityId>,
    /// How many of a viewer's four grants name an id.
    granted: BTreeMap<(EntityId, ViewerId), u8>,
}

impl ListIndex {
    /// An id in `hidden`, with the table's spare room.
    pub const HIDDEN_ID_BYTES: usize = 32;
    /// An entry of `granted`, whose nodes may be half empty.
    pub const GRANT_BYTES: usize = 36;

    /// Roughly the memory that the index takes.
    pub fn bytes(&self) -> usize {
        self.hidden.len() * Self::HIDDEN_ID_BYTES + self.granted.len() * Self::GRANT_BYTES
    }

    pub fn is_hidden_from_anyone(&self, id: EntityId) -> bool {
        self.hidden.get(id) > 0
    }

    /// Forgets the grants of this id, and returns the viewers that had any.
    pub fn take_grantees(&mut self, id: EntityId) -> impl Iterator<Item = ViewerId> {
        let all = (id, ViewerId(0))..=(id, ViewerId(u64::MAX));
        self.granted.extract_if(all, |_, _| true).map(|((_, viewer), _)| viewer)
    }

    /// Follows a change of one `hidden` list. Both are sorted.
    pub(super) fn replace_hidden(&mut self, old: &[EntityId], new: &[EntityId]) {
        differences(old, new, |id, difference| match difference {
            Difference::Added => self.hidden.increment(id),
            Difference::Removed => self.hidden.decrement(id),
        });
    }

    /// Follows a change of one of the viewer's grants. Both are sorted.
    pub(super) fn replace_granted(&mut self, viewer: ViewerId, old: &[EntityId], new: &[EntityId]) {
        differences(old, new, |id, difference| {
            match (difference, self.granted.entry((id, viewer))) {
                (Difference::Added, count) => *count.or_default() += 1,
                (Difference::Removed, Entry::Occupied(count)) if *count.get() == 1 => {
                    _ = count.remove()
                }
                (Difference::Removed, count) => _ = count.and_modify(|count| *count -= 1),
            }
        });
    }

    /// Forgets the lists of a viewer that is no longer declared.
    pub fn forget(&mut self, id: ViewerId, mut viewer: Viewer) {
        self.replace_hidden(viewer.hidden.ids(), &[]);
        viewer.grants_mut().iter().for_each(|grant| self.replace_granted(id, grant.ids(), &[]));
    }
}
