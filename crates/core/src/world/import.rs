//! Makes the world equal to another node's, as a difference.
//!
//! It is all one step, so that no pass ever judges old entities by new rules or the reverse.

use viewcast_proto::cluster;
use viewcast_wire::Slot;

use super::World;
use super::entity::{Change, Nature};
use super::incoming::{Checked, Incoming};
use super::tombstones::Tombstones;
use crate::Stats;

/// How an imported state is related to the world that takes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum History {
    /// It comes later in the same log. An id that has changed hands leaves, and enters afresh.
    Same,
    /// Another owner built it. The same id is the same entity, as for a new publisher.
    Other,
}

impl World {
    /// Begins a step that takes everything from `incoming` but its clock.
    /// Every viewer must have a pass in it.
    pub fn import(&mut self, incoming: Incoming<'_>, history: History, stats: &mut Stats) {
        let Incoming { state, declaration, entities, refused_spawns, viewers, hidden, .. } =
            incoming;
        self.begin_step();
        let earlier = std::mem::replace(&mut self.declaration, declaration);
        (self.refused_spawns, self.reopened) = (refused_spawns, state.reopened);
        self.tombstones = Tombstones::import(&self.declaration, &state.tombstones);
        self.hidden = hidden;

        self.import_entities(state.entities.iter().zip(entities), history, stats);
        self.entities.spawns = state.spawns;
        if !self.declaration.places_as(&earlier) {
            self.entities.place_all(&self.declaration);
        }
        self.crowding.recount(&self.entities, &self.hidden, &self.declaration);
        self.news.collect(&mut self.entities);

        (self.viewers, self.viewers_changed) = (viewers, self.step);
        self.viewers.values_mut().for_each(|viewer| viewer.changed = self.step);
        self.locate_viewers(self.step);
        for update in state.viewers.iter().filter_map(|viewer| viewer.update.as_ref()) {
            if let Some(ack) = &update.input_ack {
                self.news.mail.entry(update.id).or_default().input_acks.push(ack.clone());
            }
        }
    }

    fn import_entities<'a>(
        &mut self,
        incoming: impl Iterator<Item = (&'a cluster::EntityState, Checked)>,
        history: History,
        stats: &mut Stats,
    ) {
        let (mut changed, mut children) = (Vec::new(), Vec::new());
        for (state, checked) in incoming {
            let entities = &mut self.entities;
            let is_it =
                |&slot: &Slot| history == History::Other || entities[slot].birth == state.birth;
            let slot = entities.holder(state.id).filter(is_it);
            let slot = slot.unwrap_or_else(|| entities.spawn(state.id));
            entities.mark(slot, Change::MENTIONED);

            let before = entities.set_attributes(slot, checked.attributes);
            let entity = &mut entities[slot];
            entity.birth = state.birth;
            if std::mem::replace(&mut entity.shrink, state.shrink) != state.shrink {
                entities.mark(slot, Change::STIRRED);
            }
            if before.relations.parent.or(checked.attributes.relations.parent).is_some() {
                children.push(slot);
            }
            self.import_pose(slot, &checked, state.is_nowhere);
            self.import_blocks(slot, &state.blocks, stats);
            if before != checked.attributes || self.entities.has(slot, Change::STIRRED) {
                changed.push((slot, before));
            }
        }

        let Self { entities, declaration, step, .. } = self;
        for slot in entities.unmentioned().collect::<Vec<_>>() {
            entities.withdraw(slot, declaration);
        }
        children.into_iter().for_each(|slot| entities.attach(slot));
        entities.follow_links(*step);
        for (slot, before) in changed {
            entities.follow_attributes(slot, before, declaration, *step);
        }
    }

    /// How it got there is not known, so whatever has moved is a teleport.
    fn import_pose(&mut self, slot: Slot, checked: &Checked, is_nowhere: bool) {
        let (entities, position, rotation) =
            (&mut self.entities, checked.position, checked.rotation);
        let old = entities.placement(slot);
        let was_nowhere = !old.nature.contains(Nature::HAS_POSITION);
        if (old.position, old.rotation, was_nowhere) != (position, rotation, is_nowhere) {
            entities.set_position(slot, Some(position));
            if is_nowhere {
                entities.distrust_position(slot);
            }
            entities.set_rotation(slot, rotation);
            entities.mark(slot, Change::TELEPORTED);
        }
    }

    fn import_blocks(&mut self, slot: Slot, values: &[cluster::BlockValue], stats: &mut Stats) {
        let (blocks, mut given, mut encoded) = (&mut self.entities[slot].blocks, 0u64, 0);
        for value in values {
            given |= 1 << value.id;
            encoded += u64::from(blocks.set(slot, value.id as u8, &value.data, self.step));
        }
        if blocks.clear(!given, self.step) || encoded > 0 {
            self.entities.mark(slot, Change::BLOCKS);
        }
        stats.blocks_encoded += encoded;
    }
}
