//! Applies a tick's entity updates and motions. A bad value is skipped and reported.

use foldhash::HashMap;
use viewcast_proto::{self as proto, entity_update};
use viewcast_wire::{MAX_COORDINATE, PackedRotation, Precision, Rotation, Slot};

use super::World;
use super::entity::{Access, Attributes, Change};
use super::rejections::Rejections;
use crate::Stats;
use crate::policy::MAX_DISTANCE;

const BAD_ROTATION: &str = "not finite, or a quaternion of no length";

/// Why frames cannot carry this position, if they cannot.
#[inline]
pub(super) fn check_position(
    position: [f64; 3],
    precision: Precision,
) -> Result<[f64; 3], OutOfBounds> {
    // Two steps short, so that rounding cannot carry it over.
    let limit = (MAX_COORDINATE - 2) as f64 * precision.0;
    if position.iter().all(|at| at.abs() <= limit) {
        return Ok(position);
    }
    Err(OutOfBounds { position, limit })
}

#[derive(Debug, thiserror::Error)]
#[error("{position:?} must be finite and within ±{limit:.3e}")]
pub(super) struct OutOfBounds {
    position: [f64; 3],
    limit: f64,
}

pub(super) struct EntityEditor<'a> {
    world: &'a mut World,
    full: bool,
    rejections: &'a mut Rejections,
    stats: &'a mut Stats,
    /// Each mentioned entity as it was before the tick, so that only net changes count.
    before: Vec<(Slot, Attributes)>,
    /// In a full tick, the blocks that it gave each entity.
    given_blocks: HashMap<Slot, u64>,
}

impl<'a> EntityEditor<'a> {
    pub fn new(
        world: &'a mut World,
        full: bool,
        rejections: &'a mut Rejections,
        stats: &'a mut Stats,
    ) -> Self {
        let given_blocks = HashMap::default();
        Self { world, full, rejections, stats, before: Vec::new(), given_blocks }
    }

    pub fn update(&mut self, update: &proto::EntityUpdate) {
        let Some(slot) = self.update_fields(update) else { return };
        self.update_blocks(slot, update);
        for event in &update.events {
            let audience = event.audience.map_or(Some(Access::Everyone), |audience| {
                self.audience(update.id, "events.audience", audience)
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
        let (id, entities) = (update.id, &self.world.entities);
        let existing = entities.living(id);
        let bare_removal = update.remove && update.position.is_none();
        if existing.is_none() && bare_removal && update.events.is_empty() {
            return None;
        }
        // From nothing, as a full tick builds each entity; but a bare removal says too little for that.
        let afresh = existing.is_none_or(|slot| {
            self.full && !bare_removal && !entities.has(slot, Change::MENTIONED)
        });
        let previous = existing.map(|slot| entities[slot].attributes);
        let mut attributes = self.attributes(update, previous, afresh)?;
        let parent_refused = self.refuse_parent(id, &mut attributes, previous, afresh)?;

        let declaration = &self.world.declaration;
        let everywhere = declaration.classes[declaration.class_index(attributes.class)?].everywhere;
        let position = update.position.filter(|_| !parent_refused).and_then(|at| {
            let checked = check_position([at.x, at.y, at.z], declaration.precision);
            checked.map_err(|reason| self.rejections.entity(id, "position", reason)).ok()
        });
        if afresh && !everywhere && update.position.is_none() {
            self.rejections.entity(id, "position", "a new entity needs one; it was not created");
            return None;
        }
        if existing.is_none() && !everywhere && position.is_none() {
            return None;
        }
        let rotation = update.rotation.and_then(|rotation| self.rotation(id, rotation));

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
        if rotation.is_some() || (afresh && update.rotation.is_none()) {
            entities.set_rotation(slot, rotation);
        }
        if afresh && self.full {
            self.given_blocks.insert(slot, 0);
        }
        Some(slot)
    }

    /// An absent field keeps its value, or takes its default when `afresh`.
    /// A refused one keeps its previous value either way.
    fn attributes(
        &mut self,
        update: &proto::EntityUpdate,
        previous: Option<Attributes>,
        afresh: bool,
    ) -> Option<Attributes> {
        let (id, kept) = (update.id, previous.unwrap_or_default());
        let base = if afresh { Attributes::default() } else { kept };
        let class = match update.class_id {
            Some(class) if self.world.declaration.class_index(class).is_none() => {
                self.rejections.entity(
                    id,
                    "class_id",
                    format_args!("class {class} is not declared"),
                );
                previous?.class
            }
            class => class.unwrap_or(base.class),
        };
        let priority = match update.priority {
            Some(priority) if !priority.is_finite() => {
                self.rejections.entity(id, "priority", format_args!("{priority} is not finite"));
                kept.priority
            }
            priority => priority.unwrap_or(base.priority),
        };
        let range = match update.range {
            Some(range) if !(0.0..=MAX_DISTANCE).contains(&range) => {
                let reason = format_args!("{range:?} must be from 0 to {MAX_DISTANCE:e}");
                self.rejections.entity(id, "range", reason);
                kept.range
            }
            Some(range) => (range > 0.0).then_some(range),
            None => base.range,
        };
        Some(Attributes {
            class,
            audience: update.audience.map_or(base.audience, |a| self.audience(id, "audience", a)),
            space: update.space.unwrap_or(base.space),
            relations: update.relations.unwrap_or(base.relations),
            range,
            in_combat: update.in_combat.unwrap_or(base.in_combat),
            priority,
        })
    }

    /// Puts the previous parent back if the new one is impossible, and says whether it did.
    /// `None` if there is nothing to go back to: as a root, the entity would show too widely.
    fn refuse_parent(
        &mut self,
        id: u64,
        attributes: &mut Attributes,
        previous: Option<Attributes>,
        afresh: bool,
    ) -> Option<bool> {
        let entities = &self.world.entities;
        let counts = |slot| {
            !entities.has(slot, Change::REMOVED)
                && (!self.full || entities.has(slot, Change::MENTIONED))
        };
        let check = |parent: Option<u64>| {
            parent.map_or(Ok(()), |parent| entities.check_parent(id, parent, &counts))
        };
        let previous = previous.map(|previous| previous.relations.parent);
        if !afresh && previous == Some(attributes.relations.parent) {
            return Some(false);
        }
        let Err(reason) = check(attributes.relations.parent) else { return Some(false) };
        let reason = format_args!("{reason}; it and the position relative to it were skipped");
        self.rejections.entity(id, "relations.parent", reason);
        attributes.relations.parent = previous.filter(|&parent| check(parent).is_ok())?;
        Some(true)
    }

    fn audience(&mut self, id: u64, field: &str, audience: i32) -> Option<Access> {
        let needed = Access::needed_for(audience);
        if needed.is_none() {
            let reason =
                format_args!("{audience} is not EVERYONE, TEAM or OWNER, so it means nobody");
            self.rejections.entity(id, field, reason);
        }
        needed
    }

    fn rotation(&mut self, id: u64, rotation: entity_update::Rotation) -> Option<PackedRotation> {
        let (field, rotation) = match rotation {
            entity_update::Rotation::Yaw(yaw) => ("yaw", Rotation::Yaw(yaw)),
            entity_update::Rotation::Orientation(q) => {
                ("orientation", Rotation::Orientation([q.x, q.y, q.z, q.w]))
            }
        };
        let packed = rotation.pack();
        if packed.is_none() {
            self.rejections.entity(id, field, BAD_ROTATION);
        }
        packed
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
    pub fn finish(self) {
        let World { entities, declaration, step, .. } = self.world;
        if self.full {
            let left_out = entities.slots().filter(|&slot| !entities.has(slot, Change::MENTIONED));
            left_out.collect::<Vec<_>>().into_iter().for_each(|slot| entities.remove(slot));
        }
        for (slot, before) in self.before {
            let given = self.given_blocks.get(&slot);
            if given.is_some_and(|given| entities[slot].blocks.clear(!given, *step)) {
                entities.mark(slot, Change::BLOCKS);
            }
            let after = entities[slot].attributes;
            if after.class != before.class {
                entities[slot].traits_changed = *step;
                entities.mark(slot, Change::TRAITS);
            }
            if after.space != before.space || after.relations.parent != before.relations.parent {
                entities.mark(slot, Change::TELEPORTED);
            }
            // Combat and priority only reorder, so they can wait for the next pass.
            if after
                != (Attributes { in_combat: after.in_combat, priority: after.priority, ..before })
            {
                entities.mark(slot, Change::STIRRED);
            }
            if after != before || entities.has(slot, Change::STIRRED) {
                entities.place(slot, declaration);
                entities.relink(slot, *step);
            }
            if entities.has(slot, Change::SPAWNED) && !entities.is_superseded(slot) {
                entities.adopt(slot, *step);
            }
        }
    }
}

pub(super) fn apply_motions(
    world: &mut World,
    motions: &proto::Motions,
    rejections: &mut Rejections,
) {
    let World { entities, declaration, .. } = world;
    let (positions, orientations) =
        (motions.positions.as_chunks().0, motions.orientations.as_chunks().0);
    // In a loop of their own, the lookups' cache misses overlap.
    let slots: Vec<Option<Slot>> = motions.ids.iter().map(|&id| entities.holder(id)).collect();
    for (index, (&id, &position)) in motions.ids.iter().zip(positions).enumerate() {
        let Some(slot) = slots[index].filter(|&slot| !entities.has(slot, Change::REMOVED)) else {
            rejections.entity(id, "motions.ids", "no such entity");
            continue;
        };
        match check_position(position, declaration.precision) {
            Ok(position) => {
                entities.set_position(slot, Some(position));
                if entities.has(slot, Change::STIRRED) {
                    entities.place(slot, declaration);
                }
            }
            Err(reason) => rejections.entity(id, "motions.positions", reason),
        }
        let (field, rotation) = match (motions.yaws.get(index), orientations.get(index)) {
            (Some(&yaw), _) => ("motions.yaws", Rotation::Yaw(yaw)),
            (_, Some(&quaternion)) => ("motions.orientations", Rotation::Orientation(quaternion)),
            (None, None) => continue,
        };
        match rotation.pack() {
            Some(packed) => entities.set_rotation(slot, Some(packed)),
            None => rejections.entity(id, field, BAD_ROTATION),
        }
    }
}
