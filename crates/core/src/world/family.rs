//! Parents and children. The game names a parent by id; a link is that id's present holder.

use std::iter;

use viewcast_wire::Slot;

use super::entity::{Change, Nature};
use super::{Entities, Step};

pub(super) const MAX_ANCESTORS: usize = 8;

impl Entities {
    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    #[inline]
    pub fn parent(&self, slot: Slot) -> Option<Slot> {
        let is_child = self.has_children() && self.placement(slot).nature.contains(Nature::CHILD);
        if is_child { self[slot].parent } else { None }
    }

    /// The entity, then its parent, and so on up.
    pub fn lineage(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        // Links through entities removed in this step are unchecked, and may form a cycle.
        iter::successors(Some(slot), |&slot| self[slot].parent).take(MAX_ANCESTORS + 1)
    }

    /// The ancestor that has no parent. `None` when an ancestor is missing.
    #[inline]
    pub fn root(&self, slot: Slot) -> Option<Slot> {
        let is_root = |&slot: &Slot| !self.placement(slot).nature.contains(Nature::CHILD);
        if is_root(&slot) { Some(slot) } else { self.lineage(slot).find(is_root) }
    }

    pub fn children_of(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        self.naming_as_parent(self[slot].id).filter(move |&child| self[child].parent == Some(slot))
    }

    fn naming_as_parent(&self, id: u64) -> impl Iterator<Item = Slot> {
        self.children.range((id, Slot(0))..=(id, Slot(u32::MAX))).map(|&(_, child)| child)
    }

    /// Why `id` cannot have `parent`, looking only at the entities that `count`.
    pub(super) fn check_parent(
        &self,
        id: u64,
        parent: u64,
        counts: &impl Fn(Slot) -> bool,
    ) -> Result<(), String> {
        let parent_of = |&id: &u64| {
            self[self.holder(id).filter(|&slot| counts(slot))?].attributes.relations.parent
        };
        let mut ancestors = 0;
        for ancestor in iter::successors(Some(parent), parent_of).take(MAX_ANCESTORS + 1) {
            if ancestor == id {
                return Err(format!("parent {parent} would make a cycle"));
            }
            ancestors += 1;
        }
        match MAX_ANCESTORS.checked_sub(ancestors) {
            Some(levels) if !self.is_deeper_than(id, levels, counts) => Ok(()),
            _ => Err(format!("parent {parent} would make more than {MAX_ANCESTORS} levels")),
        }
    }

    fn is_deeper_than(&self, id: u64, levels: usize, counts: &impl Fn(Slot) -> bool) -> bool {
        let mut children = self.naming_as_parent(id).filter(|&child| counts(child));
        children.any(|child| levels == 0 || self.is_deeper_than(self[child].id, levels - 1, counts))
    }

    /// Keeps the index of children in line with a change of `relations.parent`.
    pub(super) fn rename_parent(&mut self, slot: Slot, old: Option<u64>, new: Option<u64>) {
        if old != new {
            old.map(|id| self.children.remove(&(id, slot)));
            new.map(|id| self.children.insert((id, slot)));
        }
    }

    /// Links the entity to its parent's present holder.
    pub(super) fn link(&mut self, slot: Slot, step: Step) {
        let parent = self[slot].attributes.relations.parent.and_then(|id| self.holder(id));
        if let Some(parent) = parent {
            self.placement_mut(parent).nature |= Nature::PARENT;
        }
        if std::mem::replace(&mut self[slot].parent, parent) != parent {
            self[slot].traits_changed = step;
            self.mark(slot, Change::TRAITS | Change::STIRRED);
            // Losing a parent hides the entity, and does not move it.
            if parent.is_some() {
                self.mark(slot, Change::TELEPORTED);
            }
        }
    }

    /// As `link`, but a removed entity stays with the parent that it had then:
    /// a newer holder of that id may be seen by viewers who could not see the old one.
    pub(super) fn relink(&mut self, slot: Slot, step: Step) {
        // A full tick's own children never had the parent that it leaves out.
        let never_had = |parent| self.is_left_out(parent) && !self.is_left_out(slot);
        if !self.has(slot, Change::REMOVED) || self[slot].parent.is_none_or(never_had) {
            self.link(slot, step);
        }
    }

    /// Gives a new entity the children that already name its id.
    pub(super) fn adopt(&mut self, slot: Slot, step: Step) {
        for child in self.naming_as_parent(self[slot].id).collect::<Vec<_>>() {
            self.relink(child, step);
        }
    }

    pub(super) fn mark_descendants_of_removed(&mut self) {
        let is_parent = |&slot: &Slot| self.placement(slot).nature.contains(Nature::PARENT);
        let mut ending: Vec<Slot> = self.removed.iter().copied().filter(is_parent).collect();
        let mut next = 0;
        while let Some(&parent) = ending.get(next) {
            let known = ending.len();
            ending
                .extend(self.children_of(parent).filter(|&child| !self.has(child, Change::ENDING)));
            ending[known..].iter().for_each(|&child| self.mark(child, Change::ENDING));
            next += 1;
        }
    }

    pub(super) fn leave_family(&mut self, slot: Slot) {
        self.rename_parent(slot, self[slot].attributes.relations.parent, None);
        if self.placement(slot).nature.contains(Nature::PARENT) {
            for child in self.children_of(slot).collect::<Vec<_>>() {
                self[child].parent = None;
            }
        }
    }
}
