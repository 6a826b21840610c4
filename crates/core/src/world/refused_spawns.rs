//! What was asked for the ids whose creation was refused.
//!
//! An update that creates one later starts from this, or an entity that was meant to be secret
//! would come out public.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::entity::Attributes;

#[derive(Default)]
pub(super) struct RefusedSpawns {
    asked: HashMap<u64, Attributes>,
    /// (parent's id, id).
    by_parent: BTreeSet<(u64, u64)>,
}

impl RefusedSpawns {
    pub fn len(&self) -> usize {
        self.asked.len()
    }

    pub fn contains(&self, id: u64) -> bool {
        self.asked.contains_key(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&u64, &Attributes)> {
        self.asked.iter()
    }

    /// The id must not be here already.
    pub fn insert(&mut self, id: u64, asked: Attributes) {
        self.asked.insert(id, asked);
        self.by_parent.extend(asked.relations.parent.map(|parent| (parent, id)));
    }

    #[inline]
    pub fn take(&mut self, id: u64) -> Option<Attributes> {
        let asked = self.asked.remove(&id)?;
        if let Some(parent) = asked.relations.parent {
            self.by_parent.remove(&(parent, id));
        }
        Some(asked)
    }

    /// Takes one of those that name this parent.
    pub fn take_child_of(&mut self, parent: u64) -> Option<(u64, Attributes)> {
        let &(_, id) = self.by_parent.range((parent, 0)..=(parent, u64::MAX)).next()?;
        Some((id, self.take(id)?))
    }

    pub fn disown(&mut self, viewers: &HashSet<u64>) {
        for asked in self.asked.values_mut() {
            asked.relations.owner.take_if(|owner| viewers.contains(owner));
        }
    }
}
