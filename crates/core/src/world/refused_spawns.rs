//! What was asked for the ids whose creation was refused.
//!
//! A later update that creates such an id starts from these attributes. Otherwise an entity that
//! was meant to be secret would come out public.

use foldhash::{HashMap, HashSet};

use super::Attributes;
use crate::collections::{MultiMap, Trim};
use crate::ids::{EntityId, ViewerId};

#[derive(Default)]
pub(crate) struct RefusedSpawns {
    asked: HashMap<EntityId, Attributes>,
    by_parent: MultiMap<EntityId, EntityId>,
}

impl RefusedSpawns {
    pub fn len(&self) -> usize {
        self.asked.len()
    }

    pub fn get(&self, id: EntityId) -> Option<Attributes> {
        self.asked.get(&id).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&EntityId, &Attributes)> {
        self.asked.iter()
    }

    /// Keeps what was asked, if that could restrict who sees the entity.
    pub fn remember(&mut self, id: EntityId, asked: Attributes) {
        let asked = Attributes { in_combat: false, priority: 0.0, ..asked };
        if asked != Attributes::default() {
            self.insert(id, asked);
        }
    }

    pub fn insert(&mut self, id: EntityId, asked: Attributes) {
        let earlier = self.asked.insert(id, asked);
        debug_assert!(earlier.is_none());
        self.by_parent.rekey(id, None, asked.relations.parent);
    }

    #[inline]
    pub fn take(&mut self, id: EntityId) -> Option<Attributes> {
        let asked = self.asked.remove(&id)?;
        self.by_parent.rekey(id, asked.relations.parent, None);
        self.asked.trim();
        Some(asked)
    }

    /// Takes one of the refused spawns that name this parent.
    pub fn take_child_of(&mut self, parent: EntityId) -> Option<(EntityId, Attributes)> {
        let id = self.by_parent.get(parent).next()?;
        Some((id, self.take(id)?))
    }

    pub fn disown(&mut self, viewers: &HashSet<ViewerId>) {
        for asked in self.asked.values_mut() {
            asked.relations.owner.take_if(|owner| viewers.contains(owner));
        }
    }
}
