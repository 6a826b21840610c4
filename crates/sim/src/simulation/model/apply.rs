//! What a tick does to the entities.

use std::collections::{BTreeMap, BTreeSet};

use viewcast_proto::{self as proto, entity_update};

use super::apply_values::usable_position;
use super::history::Moment;
use super::{Entity, History, Phase, Refusal, State, World};

pub(super) const MAX_ANCESTORS: usize = 8;

/// The rules do not say what this tick does, so the simulation draws another.
#[derive(Debug)]
pub struct Unspecified;

pub(super) fn unspecified_if(condition: bool) -> Result<(), Unspecified> {
    if condition { Err(Unspecified) } else { Ok(()) }
}

pub(super) struct Applying<'a> {
    pub old: &'a World,
    pub new: World,
    pub full: bool,
    mentioned: BTreeSet<u64>,
    /// Each id that has had a `remove`, with whether the first found an entity.
    pub removes: BTreeMap<u64, bool>,
}

impl World {
    /// The world after a well-formed tick.
    pub fn after(&self, parts: &[proto::Tick], opens_stream: bool) -> Result<Self, Unspecified> {
        let first = &parts[0];
        let full = first.full || opens_stream;
        let (mentioned, removes) = Default::default();
        let mut tick = Applying { old: self, new: self.clone(), full, mentioned, removes };
        tick.start(first);
        for update in parts.iter().flat_map(|part| &part.entities) {
            tick.update_entity(update)?;
            if update.remove {
                let found = tick.new.tick.removed.iter().any(|gone| gone.id == update.id);
                tick.removes.entry(update.id).or_insert(found);
            }
        }
        for motions in parts.iter().flat_map(|part| &part.motions) {
            tick.move_entities(motions);
        }
        tick.conclude_entities()?;
        tick.update_viewers(parts)?;
        Ok(tick.new)
    }
}

impl Applying<'_> {
    fn start(&mut self, first: &proto::Tick) {
        let (old, new) = (self.old, &mut self.new);
        let by_number = (first.number as f64 / old.rules.tick_rate * 1e6).round() as u64;
        (new.number, new.time_micros) = (first.number, first.time_micros.unwrap_or(by_number));
        new.step += 1;
        let went_back = new.number <= old.number || new.time_micros < old.time_micros;
        new.restarts += u64::from(old.step > 0 && went_back);
        if self.full {
            new.entities.clear();
            new.viewers.clear();
            new.refused_spawns.clear();
        }
    }

    pub(super) fn refuse(&mut self, id: u64, field: &'static str) {
        let refusal = Refusal { entity: Some(id), viewer: None, field, required: true };
        self.new.tick.refusals.push(refusal);
    }

    fn update_entity(&mut self, update: &proto::EntityUpdate) -> Result<(), Unspecified> {
        let (id, old) = (update.id, self.old);
        let restated = self.mentioned.insert(id) && self.full;
        let existing = if restated { old.entities.get(&id) } else { self.new.entities.get(&id) };
        let existing = existing.cloned();
        let remembered = self.new.refused_spawns.remove(&id);
        // After a full tick failed to restate an entity, a second try may or may not be a new one.
        let is_lost =
            old.entities.contains_key(&id) && self.new.find(id, Phase::BeforeRemovals).is_none();
        unspecified_if(is_lost && !restated)?;
        if update.remove && update.position.is_none() {
            unspecified_if(restated && existing.is_some())?;
            if existing.is_none() && update.events.is_empty() {
                return Ok(());
            }
        }
        let kept =
            existing.as_ref().map(|entity| entity.state.clone()).or(remembered).unwrap_or_default();
        let mut state = if restated { State::default() } else { kept.clone() };

        let refusals = self.new.tick.refusals.len();
        let placed = self.write_values(update, &mut state, &kept, existing.is_some())?;
        let refused = |field| self.new.tick.refusals[refusals..].iter().any(|r| r.field == field);
        let unplaced = state.position.is_none() && !old.rules.class(state.class).everywhere;
        let unusable = unplaced || (existing.is_none() && (refused("class") || refused("parent")));
        if unusable {
            // A refused position, where the new class needs one and there is none to keep.
            unspecified_if(existing.is_some() && (!restated || update.position.is_some()))?;
            // One report is enough for an entity that is not created, and none for removing it.
            self.refuse(id, "");
            let reports = &mut self.new.tick.refusals[refusals..];
            reports.iter_mut().for_each(|r| r.required = r.field.is_empty() && !update.remove);
            if !update.remove {
                let State { class, audience, space, relations, range, .. } = state;
                let asked = State { class, audience, space, relations, range, ..State::default() };
                self.new.refused_spawns.insert(id, asked);
            }
            return Ok(());
        }
        // The wire has no rotation without a position, and cannot take a position away.
        let had_motion = kept.position.is_some() || state.rotation.is_some();
        unspecified_if(state.position.is_none() && had_motion)?;

        let mut entity = match existing {
            Some(entity) => Entity { state, ..entity },
            None => self.spawn(id, state),
        };
        let is_new = |(block, data): &(&u32, &proto::Bytes)| kept.blocks.get(block) != Some(data);
        let declared = update.blocks.iter().filter(|(id, _)| old.rules.blocks.contains_key(id));
        let block_changes = declared.filter(is_new).count() as u64;
        self.new.tick.block_changes += block_changes;
        entity.history.changed |= block_changes > 0;
        entity.history.rewrote_block |= block_changes > 0;
        if update.teleport {
            entity.history.note_teleport(placed);
        }
        note_write(old, &mut entity);
        self.log_events(&entity, &update.events);
        if update.remove {
            self.new.entities.remove(&id);
            self.new.tick.removed.push(Entity { removed: true, ..entity });
        } else {
            self.new.entities.insert(id, entity);
        }
        Ok(())
    }

    fn spawn(&mut self, id: u64, state: State) -> Entity {
        self.new.lives += 1;
        Entity { id, life: self.new.lives, state, removed: false, history: History::spawned() }
    }

    fn move_entities(&mut self, motions: &proto::Motions) {
        let (positions, orientations) =
            (motions.positions.as_chunks().0, motions.orientations.as_chunks().0);
        for (row, &id) in motions.ids.iter().enumerate() {
            // Removals are last, so what the tick has removed by name still moves.
            let Some(mut entity) = self.new.find(id, Phase::LatestHolder).cloned() else {
                self.refuse(id, "ids");
                continue;
            };
            let state = &mut entity.state;
            let position = usable_position(positions[row], &self.old.rules).map(Some);
            state.displaced &= position.is_none();
            state.position = self.vet(id, "position", position, state.position);
            let yaw = motions.yaws.get(row).map(|&yaw| entity_update::Rotation::Yaw(yaw));
            let orientation = orientations.get(row).map(|&[x, y, z, w]| {
                entity_update::Rotation::Orientation(proto::Quat { x, y, z, w })
            });
            if let Some(rotation) = yaw.or(orientation) {
                self.write_rotation(id, rotation, state, state.rotation);
            }
            note_write(self.old, &mut entity);
            match self.new.tick.removed.iter_mut().find(|gone| gone.life == entity.life) {
                Some(gone) => *gone = entity,
                None => drop(self.new.entities.insert(id, entity)),
            }
        }
    }

    fn conclude_entities(&mut self) -> Result<(), Unspecified> {
        let (old, new) = (self.old, &mut self.new);
        for entity in old.entities.values() {
            if new.find(entity.id, Phase::BeforeRemovals).is_none() {
                new.tick.removed.push(Entity { removed: true, ..entity.clone() });
                new.tick.left_out.insert(entity.id);
            }
        }
        let restarted = new.restarts > old.restarts;
        let moment =
            Moment { step: new.step, previous_micros: old.time_micros, micros: new.time_micros };
        let spawned = new.all_entities().filter(|entity| earlier_self(old, entity).is_none());
        let adopters: BTreeSet<_> = spawned.map(|entity| entity.id).collect();
        for entity in new.entities.values_mut().chain(&mut new.tick.removed) {
            if entity.state.relations.parent.is_some_and(|id| adopters.contains(&id)) {
                entity.history.note_teleport(false);
            }
            if let Some(before) = earlier_self(old, entity) {
                entity.history.conclude(before, &entity.state, &old.rules, moment);
            }
            if restarted {
                entity.history.forget_times();
            }
        }

        for entity in new.all_entities() {
            // A chain that is too long, or a cycle, only through entities that this tick removes.
            let too_deep = |phase| new.lineage(entity, phase).nth(MAX_ANCESTORS + 1).is_some();
            unspecified_if([Phase::BeforeRemovals, Phase::LatestHolder].into_iter().any(too_deep))?;
            // Which holder of a reused id an entity is under, as another of its ancestors goes.
            let is_orphaned = !entity.removed && new.root(entity, Phase::Final).is_none();
            unspecified_if(is_orphaned && new.is_taken_over(entity))?;
            unspecified_if(entity.state.position.is_none() && entity.state.rotation.is_some())?;
        }
        for (index, gone) in new.tick.removed.iter().enumerate() {
            // Which of several removed holders of an id its children were under.
            let is_second = new.tick.removed[..index].iter().any(|first| first.id == gone.id);
            let is_child = |entity: &Entity| entity.state.relations.parent == Some(gone.id);
            unspecified_if(is_second && new.all_entities().any(is_child))?;
        }
        // The checks tell the removed holders of one id apart by their positions.
        let steps = |e: &Entity| e.state.position.and_then(|at| old.rules.precision.quantise(at));
        let distinct: BTreeSet<_> = new.tick.removed.iter().map(|e| (e.id, steps(e))).collect();
        unspecified_if(distinct.len() < new.tick.removed.len())
    }
}

fn earlier_self<'a>(old: &'a World, entity: &Entity) -> Option<&'a State> {
    old.entities.get(&entity.id).filter(|before| before.life == entity.life).map(|e| &e.state)
}

fn note_write(old: &World, entity: &mut Entity) {
    if let Some(before) = earlier_self(old, entity) {
        entity.history.note_write(before, &entity.state, &old.rules);
    }
}
