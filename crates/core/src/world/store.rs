//! Entities in dense arrays by slot, and the indexes that find them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use viewcast_proto as proto;
use viewcast_wire::{PackedRotation, Slot, UpAxis};

use super::entity::{Access, Attributes, Change, Entity, Nature, Placement, Spot};
use super::family::{Families, slots_under};
use super::grid::Grid;
use super::reuse::Reuses;
use crate::Declaration;

pub(crate) struct Entities {
    entities: Vec<Entity>,
    placements: Vec<Placement>,
    spots: Vec<Spot>,
    changes: Vec<Change>,
    /// Each id's newest holder, which may have been removed in this step.
    holders: HashMap<u64, Slot>,
    /// Lowest first, because low slots take fewer bytes.
    free: BinaryHeap<Reverse<Slot>>,
    pub(super) families: Families,
    pub(super) reuses: Reuses,
    /// (viewer id, entity).
    owned: BTreeSet<(u64, Slot)>,
    /// Slots that were given a change other than a pose in this step.
    pub(super) changed: Vec<Slot>,
    /// In the order of their removal.
    pub(super) removed: Vec<Slot>,
    /// How many entities there have ever been.
    pub(super) spawns: u64,
    /// Roots of an `everywhere` class.
    pub everywhere: BTreeSet<Slot>,
    /// Every other root that has a position.
    pub grid: Grid,
}

impl Entities {
    pub fn new(up_axis: UpAxis) -> Self {
        Self {
            entities: Vec::new(),
            placements: Vec::new(),
            spots: Vec::new(),
            changes: Vec::new(),
            holders: HashMap::default(),
            free: BinaryHeap::new(),
            families: Families::default(),
            reuses: Reuses::default(),
            owned: BTreeSet::new(),
            changed: Vec::new(),
            removed: Vec::new(),
            spawns: 0,
            everywhere: BTreeSet::new(),
            grid: Grid::new(up_axis),
        }
    }

    /// How many there are, between steps.
    pub fn len(&self) -> usize {
        self.holders.len()
    }

    /// One more than the highest slot ever used.
    pub fn slot_count(&self) -> usize {
        self.entities.len()
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let slots = (0..self.entities.len() as u32).map(Slot);
        slots.filter(|&slot| self.placement(slot).nature.contains(Nature::EXISTS))
    }

    /// The newest entity with this id, even if this step removed it.
    #[inline]
    pub fn holder(&self, id: u64) -> Option<Slot> {
        self.holders.get(&id).copied()
    }

    #[inline]
    pub fn living(&self, id: u64) -> Option<Slot> {
        self.holder(id).filter(|&slot| !self.has(slot, Change::REMOVED))
    }

    /// Whether a newer entity has taken this one's id, or it was left out of a full tick.
    pub fn is_superseded(&self, slot: Slot) -> bool {
        self.has(slot, Change::REMOVED) && self.holder(self[slot].id) != Some(slot)
    }

    #[inline]
    pub fn placement(&self, slot: Slot) -> &Placement {
        &self.placements[slot.0 as usize]
    }

    #[inline]
    pub(super) fn placement_mut(&mut self, slot: Slot) -> &mut Placement {
        &mut self.placements[slot.0 as usize]
    }

    /// Whether there are so many that reading them at random misses the cache.
    pub fn outgrow_cache(&self) -> bool {
        self.slot_count() > 8192
    }

    /// By slot.
    pub fn spots(&self) -> &[Spot] {
        &self.spots
    }

    /// By slot.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Whether any of `changes` happened to the entity in this step.
    #[inline]
    pub fn has(&self, slot: Slot, changes: Change) -> bool {
        self.changes[slot.0 as usize].intersects(changes)
    }

    pub(super) fn mark(&mut self, slot: Slot, change: Change) {
        if !self.has(slot, !Change::POSED) {
            self.changed.push(slot);
        }
        self.changes[slot.0 as usize] |= change;
    }

    /// Gaining or losing a position stirs the entity, which must then be placed again.
    #[inline]
    pub(super) fn set_position(&mut self, slot: Slot, position: Option<[f64; 3]>) {
        self.changes[slot.0 as usize] |= Change::POSED;
        let placement = &mut self.placements[slot.0 as usize];
        placement.position = position.unwrap_or_default();
        self.spots[slot.0 as usize].position = placement.position.map(|at| at as f32);
        self.grid.relocate(slot, placement);
        if placement.nature.contains(Nature::HAS_POSITION) != position.is_some() {
            placement.nature.toggle(Nature::HAS_POSITION);
            self.mark(slot, Change::STIRRED | Change::TELEPORTED);
        }
    }

    /// Keeps the entity from being seen by range until it is given a position.
    pub(super) fn distrust_position(&mut self, slot: Slot) {
        self.placement_mut(slot).nature -= Nature::HAS_POSITION;
        self.mark(slot, Change::STIRRED);
    }

    #[inline]
    pub(super) fn set_rotation(&mut self, slot: Slot, rotation: Option<PackedRotation>) {
        self.changes[slot.0 as usize] |= Change::POSED;
        self.placement_mut(slot).rotation = rotation;
    }

    pub(super) fn spawn(&mut self, id: u64) -> Slot {
        let slot = self.free.pop().map(|Reverse(slot)| slot).unwrap_or_else(|| {
            self.entities.push(Entity::default());
            self.placements.push(Placement::default());
            self.spots.push(Spot::default());
            self.changes.push(Change::empty());
            Slot(self.entities.len() as u32 - 1)
        });
        (self[slot].id, self[slot].birth) = (id, self.spawns);
        self.spawns += 1;
        let placement = self.placement_mut(slot);
        placement.nature = Nature::EXISTS;
        placement.tie_breaker = crate::interest::stable_hash(id);
        self.mark(slot, Change::SPAWNED | Change::STIRRED);
        if let Some(predecessor) = self.holders.insert(id, slot) {
            self.pass_id_on(predecessor, slot);
        }
        self.adopt(slot);
        slot
    }

    /// Returns the earlier ones. The entity must then be placed, and attached if its parent changed.
    #[inline]
    pub(super) fn set_attributes(&mut self, slot: Slot, attributes: Attributes) -> Attributes {
        let (old, new) = (self[slot].attributes.relations, attributes.relations);
        if old.parent != new.parent {
            self.stop_waiting(slot);
        }
        if old.owner != new.owner {
            if let Some(owner) = old.owner {
                self.owned.remove(&(owner, slot));
            }
            self.owned.extend(new.owner.map(|owner| (owner, slot)));
        }
        std::mem::replace(&mut self[slot].attributes, attributes)
    }

    /// Leaves the viewer's entities without an owner.
    pub(super) fn disown(&mut self, viewer: u64, declaration: &Declaration) {
        for slot in slots_under(&self.owned, viewer).collect::<Vec<_>>() {
            self.owned.remove(&(viewer, slot));
            self[slot].attributes.relations.owner = None;
            self.mark(slot, Change::STIRRED);
            self.place(slot, declaration);
        }
    }

    /// The entity stays until the step ends.
    pub(super) fn remove(&mut self, slot: Slot) {
        self.mark(slot, Change::REMOVED);
        self.placement_mut(slot).nature |= Nature::REMOVED;
        self.removed.push(slot);
        // It ends under the parent that it has, even if that one's id passes on.
        if self[slot].parent.is_some() {
            self.stop_waiting(slot);
        }
    }

    /// Removes an entity whose end is not known, and may have been secret. Nobody sees it go:
    /// it loses its audience, and at once its id, and with that every grant.
    pub(super) fn withdraw(&mut self, slot: Slot, declaration: &Declaration) {
        self.remove(slot);
        self.mark(slot, Change::STIRRED);
        self[slot].attributes.audience = None;
        self.place(slot, declaration);
        self.release_id(slot);
    }

    pub(super) fn unmentioned(&self) -> impl Iterator<Item = Slot> {
        self.slots().filter(|&slot| !self.has(slot, Change::MENTIONED))
    }

    /// Keeps the rest of the tick from reaching a removed entity by its id.
    pub(super) fn release_id(&mut self, slot: Slot) {
        let id = self[slot].id;
        if self.holder(id) == Some(slot) {
            self.holders.remove(&id);
        }
    }

    /// Derives the entity's placement from its attributes, and files it where passes will look.
    pub(super) fn place(&mut self, slot: Slot, declaration: &Declaration) {
        let Entity { attributes, shrink, .. } = &self.entities[slot.0 as usize];
        let class_index = declaration.class_index(attributes.class).unwrap_or(0);
        let class = &declaration.classes[class_index];
        let base_range = attributes.range.unwrap_or(class.range);
        let groups = proto::Relations { parent: None, ..attributes.relations };
        let open = attributes.audience == Some(Access::Everyone);

        let placement = &mut self.placements[slot.0 as usize];
        let shrinks = !attributes.in_combat && !class.scenery;
        placement.range = match declaration.policy.density.filter(|_| shrinks) {
            Some(density) => (base_range * (1.0 - shrink)).max(density.min_range.min(base_range)),
            None => base_range,
        };
        placement.space = attributes.space;
        let combat =
            if attributes.in_combat { declaration.policy.combat_weight as f32 } else { 0.0 };
        placement.bonus = attributes.priority + combat;
        placement.class_index = class_index as u16;
        let nature = &mut placement.nature;
        nature.set(Nature::CHILD, attributes.relations.parent.is_some());
        nature.set(Nature::EVERYWHERE, class.everywhere && !nature.contains(Nature::CHILD));
        nature.set(Nature::RELATED, !open || groups != proto::Relations::default());

        let by_distance =
            placement.bonus == 0.0 && groups.party.is_none() && groups.guild.is_none();
        let spot = &mut self.spots[slot.0 as usize];
        spot.range = placement.range as f32;
        spot.group = if by_distance && open { class_index as u32 + 1 } else { 0 };

        if nature.contains(Nature::EVERYWHERE) {
            self.everywhere.insert(slot);
        } else {
            self.everywhere.remove(&slot);
        }
        if nature.is_spatial() {
            self.grid.insert(slot, placement, base_range);
        } else {
            self.grid.remove(slot);
        }
    }

    pub(super) fn place_all(&mut self, declaration: &Declaration) {
        for slot in self.slots().collect::<Vec<_>>() {
            self.place(slot, declaration);
        }
    }

    /// Frees the slots of removed entities, and returns whether there were any.
    pub(super) fn end_step(&mut self) -> bool {
        let removed = std::mem::take(&mut self.removed);
        for &slot in &removed {
            self.leave_family(slot);
            self.release_id(slot);
            if let Some(owner) = std::mem::take(&mut self[slot]).attributes.relations.owner {
                self.owned.remove(&(owner, slot));
            }
            *self.placement_mut(slot) = Placement::default();
            self.everywhere.remove(&slot);
            self.grid.remove(slot);
            self.free.push(Reverse(slot));
        }
        self.changes.fill(Change::empty());
        self.changed.clear();
        self.reuses.clear();
        !removed.is_empty()
    }
}

impl Index<Slot> for Entities {
    type Output = Entity;

    #[inline]
    fn index(&self, slot: Slot) -> &Entity {
        &self.entities[slot.0 as usize]
    }
}

impl IndexMut<Slot> for Entities {
    fn index_mut(&mut self, slot: Slot) -> &mut Entity {
        &mut self.entities[slot.0 as usize]
    }
}
