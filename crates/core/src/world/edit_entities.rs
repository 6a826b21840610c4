//! Applies a tick's entity updates. A bad value is skipped and reported.

use foldhash::HashMap;
use viewcast_proto as proto;
use viewcast_wire::Slot;

use super::entity::{Access, Attributes, Change};
use super::refused_spawns::RefusedSpawns;
use super::rejections::Rejections;
use super::removals::Removals;
use super::tombstones::Tombstones;
use super::values::{self, Checker, Parent, Values};
use super::{Entities, Step, World};
use crate::{Declaration, Stats};

const STRAY_UPDATE: &str = "an entity with this id, which not everyone could see, was removed; \
    to use the id again, give class_id or audience; the entity was not created";
const ORPHAN: &str = "its parent is removed or impossible; the entity was removed";
const UNSENDABLE: &str = "the tick reuses ids so that no client can hold this entity together with \
    its ancestors; its events were skipped";

pub(super) struct EntityEditor<'a> {
    world: &'a mut World,
    full: bool,
    rejections: &'a mut Rejections,
    stats: &'a mut Stats,
    /// Each mentioned entity as it was before the tick, so that only net changes count.
    before: Vec<(Slot, Attributes)>,
    /// In a full tick, the blocks that it gave each entity.
    given_blocks: HashMap<Slot, u64>,
    /// In a full tick, the refused spawns from before it.
    forgotten: RefusedSpawns,
    removals: Removals,
}

impl<'a> EntityEditor<'a> {
    pub fn new(
        world: &'a mut World,
        full: bool,
        rejections: &'a mut Rejections,
        stats: &'a mut Stats,
    ) -> Self {
        let forgotten =
            if full { std::mem::take(&mut world.refused_spawns) } else { Default::default() };
        let (before, given_blocks, removals) = Default::default();
        Self { world, full, rejections, stats, before, given_blocks, forgotten, removals }
    }

    pub fn update(&mut self, update: &proto::EntityUpdate) {
        let slot = self.update_fields(update);
        if let Some(slot) = slot {
            self.update_blocks(slot, update);
            self.add_events(slot, update);
        }
        if update.remove {
            self.removals.remove(self.world, update.id, slot);
        }
    }

    fn add_events(&mut self, slot: Slot, update: &proto::EntityUpdate) {
        let World { entities, news, .. } = &mut *self.world;
        for event in &update.events {
            let audience = event.audience.map_or(Some(Access::Everyone), |audience| {
                values::audience(update.id, "events.audience", audience, self.rejections)
            });
            news.add_event(slot, audience, event, entities.reuses.segment);
            entities.mark(slot, Change::EVENTS);
        }
    }

    /// Sets the attributes and the pose. `None` if the entity cannot be created.
    fn update_fields(&mut self, update: &proto::EntityUpdate) -> Option<Slot> {
        let World { entities, refused_spawns, tombstones, .. } = &mut *self.world;
        let (id, existing) = (update.id, entities.living(update.id));
        let remembered = refused_spawns.take(id);
        let bare_removal = update.remove && update.position.is_none();
        if existing.is_none() && bare_removal && update.events.is_empty() {
            remembered.inspect(|&asked| self.world.bury(id, asked));
            return None;
        }
        if existing.is_none() && remembered.is_none() && tombstones.refuses(update, self.full) {
            self.rejections.entity(id, "id", STRAY_UPDATE);
            return None;
        }
        // A full tick builds each entity from nothing, but a removal need not repeat its audience.
        let restates = self.full && (!update.remove || remembered.is_some());
        let rebuilt = |slot| restates && !entities.has(slot, Change::MENTIONED);
        let afresh = existing.is_none_or(rebuilt);
        let checker = Checker {
            slot: existing,
            previous: existing.map(|slot| entities[slot].attributes),
            afresh: afresh.then(|| remembered.unwrap_or_default()),
            world: self.world,
            update,
            rejections: self.rejections,
            full: self.full,
        };
        let checked = checker.check().map_err(|asked| self.remember_refused(update, asked));
        let Values { attributes, parent, position, rotation, is_displaced } = checked.ok()?;

        let slot = existing.unwrap_or_else(|| {
            self.world.tombstones.remove(id);
            self.world.entities.spawn(id)
        });
        let old = self.world.entities.set_attributes(slot, attributes);
        match parent {
            Parent::Kept => {}
            Parent::Named => self.world.entities.attach(slot),
            Parent::Lost => self.removals.orphan(self.world, slot),
        }
        let entities = &mut self.world.entities;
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
        if update.remove {
            self.world.bury(update.id, asked);
        } else if asked != Attributes::default() {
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

    /// Completes the removals, and works out what the updates changed in all.
    /// A game that has `restarted` knows nothing of the ids that its earlier run used.
    pub fn finish(mut self, restarted: bool) -> Removals {
        if self.full {
            self.removals.remove_unmentioned(self.world, self.world.reopened);
            for (&id, &asked) in self.forgotten.iter() {
                if self.world.entities.holder(id).is_none() {
                    self.world.bury(id, asked);
                }
            }
        }
        if restarted {
            self.world.tombstones = Tombstones::new(&self.world.declaration);
        }
        self.before.iter().for_each(|&(slot, _)| self.removals.abandon_if_late(self.world, slot));
        let orphans = self.removals.finish(self.world);
        self.report_losses(&orphans);

        let World { entities, declaration, step, .. } = self.world;
        for (slot, before) in self.before {
            let given = self.given_blocks.get(&slot);
            if given.is_some_and(|given| entities[slot].blocks.clear(!given, *step)) {
                entities.mark(slot, Change::BLOCKS);
            }
            entities.follow_attributes(slot, before, declaration, *step);
        }
        entities.follow_links(*step);
        self.removals
    }

    /// Reports the entities of which the tick says something that reaches no client.
    fn report_losses(&mut self, orphans: &[Slot]) {
        let entities = &mut self.world.entities;
        let mut losses = Vec::new();
        for &slot in orphans.iter().filter(|&&slot| entities.has(slot, Change::MENTIONED)) {
            losses.push((entities[slot].id, "relations.parent", ORPHAN));
        }
        for slot in entities.unsendable() {
            entities.detach(slot);
            if entities.has(slot, Change::EVENTS) {
                losses.push((entities[slot].id, "events", UNSENDABLE));
            }
        }
        // Slots differ from node to node, and their order must not show.
        losses.sort_unstable();
        losses.into_iter().for_each(|(id, field, why)| self.rejections.entity(id, field, why));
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
        }
    }
}
