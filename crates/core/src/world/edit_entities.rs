//! Applies a tick's entity updates. A bad value is skipped and reported.

use foldhash::HashMap;
use viewcast_proto as proto;
use viewcast_wire::Slot;

use super::entity::{Access, Attributes, Change};
use super::grant::Removal;
use super::rejections::Rejections;
use super::values::{self, Checker, Values};
use super::{Entities, Step, World};
use crate::{Declaration, Stats};

pub(super) struct EntityEditor<'a> {
    world: &'a mut World,
    full: bool,
    rejections: &'a mut Rejections,
    stats: &'a mut Stats,
    /// Each mentioned entity as it was before the tick, so that only net changes count.
    before: Vec<(Slot, Attributes)>,
    /// In a full tick, the blocks that it gave each entity.
    given_blocks: HashMap<Slot, u64>,
    removals: Vec<Removal>,
}

impl<'a> EntityEditor<'a> {
    pub fn new(
        world: &'a mut World,
        full: bool,
        rejections: &'a mut Rejections,
        stats: &'a mut Stats,
    ) -> Self {
        if full {
            world.refused_spawns.clear();
        }
        let (before, given_blocks, removals) = Default::default();
        Self { world, full, rejections, stats, before, given_blocks, removals }
    }

    pub fn update(&mut self, update: &proto::EntityUpdate) {
        let slot = self.update_fields(update);
        if update.remove {
            self.removals.push((update.id, slot));
        }
        let Some(slot) = slot else { return };
        self.update_blocks(slot, update);
        for event in &update.events {
            let audience = event.audience.map_or(Some(Access::Everyone), |audience| {
                values::audience(update.id, "events.audience", audience, self.rejections)
            });
            self.world.news.add_event(slot, audience, event);
            self.world.entities.mark(slot, Change::EVENTS);
        }
        if update.remove {
            self.world.entities.link(slot, self.world.step);
            self.world.entities.remove(slot);
        }
    }

    /// Sets the attributes and the pose. `None` if the entity cannot be created.
    fn update_fields(&mut self, update: &proto::EntityUpdate) -> Option<Slot> {
        let World { entities, refused_spawns, .. } = &mut *self.world;
        let (id, existing) = (update.id, entities.living(update.id));
        let remembered = refused_spawns.remove(&id);
        let bare_removal = update.remove && update.position.is_none();
        if existing.is_none() && bare_removal && update.events.is_empty() {
            return None;
        }
        // A full tick builds each entity from nothing, but a bare removal says too little for that.
        let rebuilt = |slot| self.full && !bare_removal && !entities.has(slot, Change::MENTIONED);
        let afresh = existing.is_none_or(rebuilt);
        let checker = Checker {
            previous: existing.map(|slot| entities[slot].attributes),
            afresh: afresh.then(|| remembered.unwrap_or_default()),
            world: self.world,
            update,
            rejections: self.rejections,
            full: self.full,
        };
        let checked = checker.check().map_err(|asked| self.remember_refused(update, asked));
        let Values { attributes, position, rotation, is_displaced } = checked.ok()?;

        let entities = &mut self.world.entities;
        let slot = existing.unwrap_or_else(|| entities.spawn(id));
        let old = std::mem::replace(&mut entities[slot].attributes, attributes);
        entities.rename_parent(slot, old.relations.parent, attributes.relations.parent);
        if !entities.has(slot, Change::MENTIONED) {
            self.before.push((slot, old));
        }
        entities.mark(slot, Change::MENTIONED);
        if update.teleport && (position.is_some() || update.position.is_none()) {
            entities.mark(slot, Change::TELEPORTED | Change::STIRRED);
        }
        if position.is_some() || (afresh && update.position.is_none()) {
            entities.set_position(slot, position);
        }
        if is_displaced {
            entities.distrust_position(slot);
        }
        if rotation.is_some() || (afresh && update.rotation.is_none()) {
            entities.set_rotation(slot, rotation);
        }
        if afresh && self.full {
            self.given_blocks.insert(slot, 0);
        }
        Some(slot)
    }

    fn remember_refused(&mut self, update: &proto::EntityUpdate, asked: Attributes) {
        let asked = Attributes { in_combat: false, priority: 0.0, ..asked };
        if !update.remove && asked != Attributes::default() {
            self.world.refused_spawns.insert(update.id, asked);
        }
    }

    fn update_blocks(&mut self, slot: Slot, update: &proto::EntityUpdate) {
        let World { entities, declaration, step, .. } = &mut *self.world;
        let mut declared = |field, id| {
            let block = declaration.block_id(id);
            if block.is_none() {
                self.rejections.entity(
                    update.id,
                    field,
                    format_args!("block {id} is not declared"),
                );
            }
            block
        };
        let (mut given, mut encoded) = (0u64, 0);
        for (&id, data) in &update.blocks {
            let Some(id) = declared("blocks", id) else { continue };
            given |= 1 << id;
            encoded += u64::from(entities[slot].blocks.set(slot, id, data, *step));
        }
        let cleared = update.cleared_blocks.iter().filter_map(|&id| declared("cleared_blocks", id));
        let cleared = cleared.fold(0, |mask, id| mask | 1 << id);
        if entities[slot].blocks.clear(cleared, *step) || encoded > 0 {
            entities.mark(slot, Change::BLOCKS);
        }
        self.stats.blocks_encoded += encoded;
        if let Some(all_given) = self.given_blocks.get_mut(&slot) {
            *all_given |= given;
        }
    }

    /// Drops what a full tick left out, and works out what the updates changed in all.
    /// Returns the tick's `remove`s, in order.
    pub fn finish(self) -> Vec<Removal> {
        let World { entities, declaration, step, .. } = self.world;
        if self.full {
            entities.remove_unmentioned(*step);
        }
        for (slot, before) in self.before {
            let given = self.given_blocks.get(&slot);
            if given.is_some_and(|given| entities[slot].blocks.clear(!given, *step)) {
                entities.mark(slot, Change::BLOCKS);
            }
            entities.follow_attributes(slot, before, declaration, *step);
        }
        self.removals
    }
}

impl Entities {
    /// Acts on how the entity's attributes differ from `before`, once all have their new ones.
    #[inline]
    pub(super) fn follow_attributes(
        &mut self,
        slot: Slot,
        before: Attributes,
        declaration: &Declaration,
        step: Step,
    ) {
        let after = self[slot].attributes;
        if after.class != before.class {
            self[slot].traits_changed = step;
            self.mark(slot, Change::TRAITS);
        }
        if after.space != before.space || after.relations.parent != before.relations.parent {
            self.mark(slot, Change::TELEPORTED);
        }
        // Combat and priority only reorder, so they can wait for the next pass.
        if after != (Attributes { in_combat: after.in_combat, priority: after.priority, ..before })
        {
            self.mark(slot, Change::STIRRED);
        }
        if after != before || self.has(slot, Change::STIRRED) {
            self.place(slot, declaration);
            self.relink(slot, step);
        }
        if self.has(slot, Change::SPAWNED) && !self.is_superseded(slot) {
            self.adopt(slot, step);
        }
    }
}
