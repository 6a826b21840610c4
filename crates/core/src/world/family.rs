//! Parents and children.
//!
//! A child is linked to one entity, and not to that entity's id, so the id's next holder inherits
//! no children. A child that names an id which nothing has waits for the entity that gets it.

use std::collections::BTreeSet;
use std::iter;

use viewcast_wire::Slot;

use super::entity::{Change, Nature};
use super::{Entities, Step};

pub(super) const MAX_ANCESTORS: usize = 8;

/// The indexes from parents to their children.
#[derive(Default)]
pub(super) struct Families {
    /// (parent, child).
    linked: BTreeSet<(Slot, Slot)>,
    /// (parent's id, child). If this step removed the id's holder, the child is linked to that
    /// entity while it waits, and goes with it unless the tick creates the id again.
    waiting: BTreeSet<(u64, Slot)>,
    /// Each entity whose link changed in this step, with the link that it had before.
    relinked: Vec<(Slot, Option<Slot>)>,
}

/// The slots that an index has under `key`.
pub(super) fn slots_under<K: Ord + Copy>(
    index: &BTreeSet<(K, Slot)>,
    key: K,
) -> impl Iterator<Item = Slot> {
    index.range((key, Slot(0))..=(key, Slot(u32::MAX))).map(|&(_, slot)| slot)
}

impl Entities {
    pub fn has_children(&self) -> bool {
        !self.families.linked.is_empty()
    }

    #[inline]
    pub fn parent(&self, slot: Slot) -> Option<Slot> {
        let is_child = self.has_children() && self.placement(slot).nature.contains(Nature::CHILD);
        if is_child { self[slot].parent } else { None }
    }

    /// The entity, then its parent, and so on up.
    pub fn lineage(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        // Halfway through a full tick, the old links and the new may form a cycle. After it, a
        // whole chain that it left out may hang from a whole chain that it listed.
        iter::successors(Some(slot), |&slot| self[slot].parent).take(2 * (MAX_ANCESTORS + 1))
    }

    /// The ancestor that has no parent. `None` when an ancestor is missing.
    #[inline]
    pub fn root(&self, slot: Slot) -> Option<Slot> {
        let is_root = |&slot: &Slot| !self.placement(slot).nature.contains(Nature::CHILD);
        if is_root(&slot) { Some(slot) } else { self.lineage(slot).find(is_root) }
    }

    pub fn children_of(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        slots_under(&self.families.linked, slot)
    }

    /// The id that it waits for, if that has no holder.
    pub(super) fn awaited_parent(&self, slot: Slot) -> Option<u64> {
        let named = self[slot].attributes.relations.parent.filter(|_| self[slot].parent.is_none());
        named.filter(|&id| self.families.waiting.contains(&(id, slot)))
    }

    /// Whether it names a parent, and neither has one nor waits for one.
    pub(super) fn is_orphan(&self, slot: Slot) -> bool {
        let lacks_parent =
            self[slot].attributes.relations.parent.is_some() && self[slot].parent.is_none();
        lacks_parent && self.awaited_parent(slot).is_none()
    }

    /// Why the entity `id` cannot be under `parent`, which is an id and the entity meant by it.
    /// Only the entities that `count` are looked at.
    pub(super) fn check_parent(
        &self,
        id: u64,
        parent: (u64, Option<Slot>),
        counts: &impl Fn(Slot) -> bool,
    ) -> Result<(), String> {
        let next = |&(_, slot): &(u64, Option<Slot>)| {
            let entity = &self[slot.filter(|&slot| counts(slot))?];
            Some((entity.attributes.relations.parent?, entity.parent))
        };
        let mut ancestors = 0;
        for (ancestor, _) in iter::successors(Some(parent), next).take(MAX_ANCESTORS + 1) {
            if ancestor == id {
                return Err(format!("parent {} would make a cycle", parent.0));
            }
            ancestors += 1;
        }
        let linked = self.living(id).into_iter().flat_map(|slot| self.children_of(slot));
        let mut children = linked.chain(slots_under(&self.families.waiting, id));
        match MAX_ANCESTORS.checked_sub(ancestors) {
            Some(levels) if !children.any(|child| self.is_taller_than(child, levels, counts)) => {
                Ok(())
            }
            _ => Err(format!("parent {} would make more than {MAX_ANCESTORS} levels", parent.0)),
        }
    }

    /// Whether the entity and its descendants span more than `levels`.
    fn is_taller_than(&self, slot: Slot, levels: usize, counts: &impl Fn(Slot) -> bool) -> bool {
        let is_too_tall = |child| self.is_taller_than(child, levels - 1, counts);
        counts(slot) && (levels == 0 || self.children_of(slot).any(is_too_tall))
    }

    /// Links the entity to whatever now has the id that it names as its parent.
    pub(super) fn attach(&mut self, slot: Slot) {
        let named = self[slot].attributes.relations.parent;
        self.link(slot, named.and_then(|id| self.holder(id)));
        if let Some(id) = named.filter(|&id| self.living(id).is_none()) {
            self.families.waiting.insert((id, slot));
        }
    }

    /// Leaves the entity an orphan, if it names a parent.
    pub(super) fn detach(&mut self, slot: Slot) {
        self.stop_waiting(slot);
        self.link(slot, None);
    }

    pub(super) fn stop_waiting(&mut self, slot: Slot) {
        if let Some(id) = self[slot].attributes.relations.parent {
            self.families.waiting.remove(&(id, slot));
        }
    }

    /// Ends the wait of the children that name this id, and returns them.
    pub(super) fn take_waiting(&mut self, id: u64) -> Vec<Slot> {
        let range = (id, Slot(0))..=(id, Slot(u32::MAX));
        self.families.waiting.extract_if(range, |_| true).map(|(_, child)| child).collect()
    }

    /// Gives a new entity the children that wait for its id.
    pub(super) fn adopt(&mut self, slot: Slot) {
        for child in self.take_waiting(self[slot].id) {
            self.link(child, Some(slot));
        }
    }

    fn link(&mut self, slot: Slot, parent: Option<Slot>) {
        let old = std::mem::replace(&mut self[slot].parent, parent);
        if old == parent {
            return;
        }
        if let Some(old) = old {
            self.families.linked.remove(&(old, slot));
        }
        if let Some(parent) = parent {
            self.families.linked.insert((parent, slot));
            self.placement_mut(parent).nature |= Nature::PARENT;
        }
        if !self.has(slot, Change::RELINKED) {
            self.mark(slot, Change::RELINKED);
            self.families.relinked.push((slot, old));
        }
    }

    /// Marks the entities that end the step with another parent than they began it with.
    pub(super) fn follow_links(&mut self, step: Step) {
        for (slot, before) in std::mem::take(&mut self.families.relinked) {
            let parent = self[slot].parent;
            if parent != before {
                self[slot].traits_changed = step;
                self.mark(slot, Change::TRAITS | Change::STIRRED);
                // Losing a parent hides the entity, and does not move it.
                if parent.is_some() {
                    self.mark(slot, Change::TELEPORTED);
                }
            }
        }
    }

    /// Takes a removed entity out of the indexes. Its children are all removed too.
    pub(super) fn leave_family(&mut self, slot: Slot) {
        self.stop_waiting(slot);
        if let Some(parent) = self[slot].parent {
            self.families.linked.remove(&(parent, slot));
        }
    }
}
