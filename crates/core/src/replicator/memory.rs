//! How much memory a world takes, from its running counts.
//!
//! The figures are of resident memory, so an array's spare capacity, which is never touched, does
//! not count. Each [`FrameSink`] is told of its own connection's view.

use viewcast_proto::cluster::{BlockValue, EntityState, RefusedSpawn, Tombstone, ViewerState};

use super::Replicator;
use crate::ids::{EntityId, Revision};
use crate::sink::FrameSink;
use crate::world::Viewer;

/// A slot in all the arrays and indexes of the world, of its change set and of its fragments.
pub(super) const SLOT_BYTES: usize = 620;
/// A space's own grid.
pub(super) const SPACE_BYTES: usize = 520;
/// A viewer, its place in the index, and its avatar's grant.
pub(super) const VIEWER_BYTES: usize = size_of::<Viewer>() + 80;
pub(super) const LISTED_ID_BYTES: usize = size_of::<EntityId>();
pub(super) const TOMBSTONE_BYTES: usize = 80;
const REFUSED_SPAWN_BYTES: usize = 256;

/// The ids in all viewers' lists. They are counted again only after a viewer has changed.
#[derive(Default)]
pub(super) struct ListedIds {
    count: usize,
    counted_in: Revision,
}

pub(super) fn lists(viewer: &Viewer) -> [&[EntityId]; 3] {
    [viewer.pinned.ids(), viewer.revealed.ids(), viewer.hidden.ids()]
}

impl<S: FrameSink> Replicator<S> {
    /// Roughly the memory that the world keeps between ticks, without its connections.
    pub fn memory_bytes(&mut self) -> usize {
        let world = &self.world;
        if world.viewers_changed > self.listed_ids.counted_in {
            let count = world.viewers.values().flat_map(lists).map(<[_]>::len).sum();
            self.listed_ids = ListedIds { count, counted_in: world.revision };
        }
        self.content_bytes()
            + self.free_slots() * SLOT_BYTES
            + world.tombstones.len() * TOMBSTONE_BYTES
            + self.fragments.memory_bytes()
    }

    /// The part of the world's memory that a full tick or a snapshot replaces.
    pub(super) fn content_bytes(&self) -> usize {
        let world = &self.world;
        world.entities.len() * SLOT_BYTES
            + world.entities.block_bytes
            + world.entities.grid.space_count() * SPACE_BYTES
            + world.refused_spawns.len() * REFUSED_SPAWN_BYTES
            + world.viewers.len() * VIEWER_BYTES
            + self.listed_ids.count * LISTED_ID_BYTES
            + world.lists.bytes()
    }

    pub(super) fn free_slots(&self) -> usize {
        self.world.entities.slot_count() - self.world.entities.len()
    }

    /// Roughly the memory that an [`export`](Self::export) and its encoding take together.
    pub fn export_bytes(&self) -> usize {
        /// The encoding of an entity, or of a viewer, without its blocks or lists.
        const ENCODED_BYTES: usize = 64;
        const { assert!(size_of::<BlockValue>() <= crate::world::BLOCK_BYTES) };
        let world = &self.world;
        world.entities.len() * (size_of::<EntityState>() + ENCODED_BYTES)
            + world.viewers.len() * (size_of::<ViewerState>() + ENCODED_BYTES)
            + 2 * world.entities.block_bytes
            + 2 * self.listed_ids.count * LISTED_ID_BYTES
            + 2 * world.refused_spawns.len() * size_of::<RefusedSpawn>()
            + 2 * world.tombstones.len() * size_of::<Tombstone>()
    }
}
