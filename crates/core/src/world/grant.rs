//! A viewer's rights to entity ids: its avatar, and what it follows, pins or has revealed.
//!
//! A grant needs no entity, and waits for one. A removal of the id drops it, whether or not
//! there is an entity: the game may not know that it was refused.

use foldhash::HashMap;
use viewcast_wire::Slot;

use super::Entities;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Grant {
    /// Sorted.
    ids: Vec<u64>,
    /// Entities removed in this step, which keep the grant until it ends. By id, then oldest
    /// first: an order by slot would give a viewer different bodies on different nodes.
    removed: Vec<(u64, Slot)>,
}

impl Grant {
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.removed.is_empty()
    }

    pub fn ids(&self) -> &[u64] {
        &self.ids
    }

    pub fn first_id(&self) -> Option<u64> {
        self.ids.first().copied()
    }

    #[inline]
    pub fn covers(&self, slot: Slot, entities: &Entities) -> bool {
        if self.is_empty() {
            return false;
        }
        let id = entities[slot].id;
        (self.ids.binary_search(&id).is_ok() && !entities.is_superseded(slot))
            || self.removed_holders(id).any(|holder| holder == slot)
    }

    /// An id's newest holder comes first. A slot may come twice.
    pub fn slots(&self, entities: &Entities) -> impl Iterator<Item = Slot> {
        let holders = self.ids.iter().filter_map(|&id| entities.holder(id));
        holders.chain(self.removed().rev())
    }

    pub(super) fn removed(&self) -> impl DoubleEndedIterator<Item = Slot> {
        self.removed.iter().map(|&(_, slot)| slot)
    }

    #[inline]
    fn removed_holders(&self, id: u64) -> impl Iterator<Item = Slot> {
        let from = &self.removed[self.removed.partition_point(|&(other, _)| other < id)..];
        from.iter().take_while(move |&&(other, _)| other == id).map(|&(_, slot)| slot)
    }

    /// Returns whether that changed anything. `ids` are sorted.
    pub(super) fn replace(&mut self, ids: Vec<u64>) -> bool {
        self.replace_where(ids, |_| true)
    }

    /// Grants only those of the sorted `ids` that pass `keep`. Returns whether anything changed.
    pub(super) fn replace_where(&mut self, mut ids: Vec<u64>, keep: impl Fn(u64) -> bool) -> bool {
        let removed = self.removed.len();
        self.removed.retain(|(id, _)| ids.binary_search(id).is_ok());
        ids.retain(|&id| keep(id));
        let changed = self.ids != ids || self.removed.len() != removed;
        self.ids = ids;
        changed
    }

    /// Drops these ids. An entity that had one keeps the grant until the step ends.
    pub(super) fn drop_removed(&mut self, removals: &HashMap<u64, Option<Slot>>) {
        self.ids.retain(|&id| {
            let Some(holder) = removals.get(&id) else { return true };
            self.removed.extend(holder.map(|slot| (id, slot)));
            false
        });
        self.removed.sort_by_key(|&(id, _)| id);
        self.removed.dedup();
    }

    pub(super) fn forget_removed(&mut self) {
        self.removed.clear();
    }
}
