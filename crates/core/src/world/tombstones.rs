//! The ids of removed entities that not everyone could see.
//!
//! Any update creates its entity, and by default in public. So a stray update that trails a
//! removal would give away where a secret entity was.

use std::collections::BTreeSet;

use foldhash::HashMap;
use viewcast_proto::{self as proto, cluster};

use super::World;
use super::entity::{Access, Attributes};
use crate::Declaration;

/// Measured in ticks at the declared rate, so that every node agrees and no jump of the game's
/// clock cuts it short.
const LIFETIME_SECONDS: f64 = 30.0;

#[derive(Clone, Copy)]
struct Tombstone {
    /// The last tick in which it holds.
    expires: u64,
    /// Only its space restricted the entity, so an update that names a space is deliberate.
    is_for_space: bool,
}

pub(super) struct Tombstones {
    by_id: HashMap<u64, Tombstone>,
    /// (expires, id).
    by_age: BTreeSet<(u64, u64)>,
    /// Counts the ticks that have ended.
    ticks: u64,
    lifetime: u64,
}

/// Whether the update says what its entity is, which one that merely trails a removal does not.
pub(super) fn is_deliberate(update: &proto::EntityUpdate) -> bool {
    update.class_id.is_some() || update.audience.is_some()
}

impl World {
    /// Notes the removal of an entity with these attributes.
    pub(super) fn bury(&mut self, id: u64, attributes: Attributes) {
        let is_secret = attributes.audience != Some(Access::Everyone)
            || attributes.relations.parent.is_some()
            || self.hidden.is_hidden_from_anyone(id);
        if is_secret || attributes.space != 0 {
            self.tombstones.insert(id, self.tombstones.lifetime, !is_secret);
        }
    }
}

impl Tombstones {
    pub fn new(declaration: &Declaration) -> Self {
        let lifetime = declaration.ticks_in(LIFETIME_SECONDS);
        Self { by_id: HashMap::default(), by_age: BTreeSet::new(), ticks: 0, lifetime }
    }

    /// Whether the update says too little to create its entity. Each such update renews the
    /// tombstone. A full tick states each entity whole, so only its own removals count against it.
    pub fn refuses(&mut self, update: &proto::EntityUpdate, full: bool) -> bool {
        let Some(&Tombstone { expires, is_for_space }) = self.by_id.get(&update.id) else {
            return false;
        };
        let is_from_earlier_tick = expires < self.ticks + self.lifetime;
        let is_allowed = is_deliberate(update)
            || (is_for_space && update.space.is_some())
            || (full && is_from_earlier_tick);
        !is_allowed && self.renew(update.id)
    }

    pub fn contains(&self, id: u64) -> bool {
        self.by_id.contains_key(&id)
    }

    /// Returns whether the id has one.
    pub fn renew(&mut self, id: u64) -> bool {
        let found = self.by_id.get(&id).copied();
        found.inspect(|old| self.insert(id, self.lifetime, old.is_for_space)).is_some()
    }

    pub fn remove(&mut self, id: u64) {
        if let Some(tombstone) = self.by_id.remove(&id) {
            self.by_age.remove(&(tombstone.expires, id));
        }
    }

    /// Drops those that have expired, and the oldest of those beyond `limit`.
    pub fn end_tick(&mut self, limit: usize) {
        self.ticks += 1;
        while let Some(&(expires, id)) = self.by_age.first()
            && (expires < self.ticks || self.by_age.len() > limit)
        {
            self.remove(id);
        }
    }

    pub fn export(&self) -> Vec<cluster::Tombstone> {
        let export = |&(expires, id): &(u64, u64)| cluster::Tombstone {
            id,
            ticks_left: expires + 1 - self.ticks,
            is_for_space: self.by_id[&id].is_for_space,
        };
        self.by_age.iter().map(export).collect()
    }

    pub fn import(declaration: &Declaration, exported: &[cluster::Tombstone]) -> Self {
        let mut all = Self::new(declaration);
        for &cluster::Tombstone { id, ticks_left, is_for_space } in exported {
            all.insert(id, ticks_left.clamp(1, all.lifetime) - 1, is_for_space);
        }
        all
    }

    fn insert(&mut self, id: u64, more_ticks: u64, is_for_space: bool) {
        self.remove(id);
        let expires = self.ticks + more_ticks;
        self.by_id.insert(id, Tombstone { expires, is_for_space });
        self.by_age.insert((expires, id));
    }
}
