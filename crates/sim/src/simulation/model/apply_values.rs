//! The values of one entity update: which are taken, and which refused.

use viewcast_proto::{self as proto, entity_update};
use viewcast_wire::Rotation;

use super::apply::Applying;
use super::{Audience, Entity, Event, Rules, State};

const MAX_STEPS: f64 = (1u64 << 51) as f64;

/// What an update does to the link from a child to its parent.
#[derive(PartialEq)]
pub(super) enum ParentLink {
    Kept,
    /// The link is to whichever entity has the parent's id now.
    Named,
    /// Neither the new parent nor the old one is possible.
    Lost,
}

impl Applying<'_> {
    /// Returns the offered value if it is usable. Otherwise refuses it, and returns `kept`.
    pub(super) fn vet<T>(&mut self, id: u64, field: &'static str, value: Option<T>, kept: T) -> T {
        if value.is_none() {
            self.refuse(id, field);
        }
        value.unwrap_or(kept)
    }

    /// Writes the update's values, and returns whether its position was taken and what becomes of
    /// its link. With `afresh`, the state starts from nothing.
    pub(super) fn write_values(
        &mut self,
        update: &proto::EntityUpdate,
        state: &mut State,
        kept: &State,
        afresh: bool,
    ) -> (bool, ParentLink) {
        let (id, rules) = (update.id, &self.old.rules);
        let exists = self.new.entities.contains_key(&id);
        if let Some(class) = update.class_id {
            let class = rules.classes.contains_key(&class).then_some(class);
            state.class = self.vet(id, "class", class, kept.class);
        }
        let mut position = update.position.map(|at| usable_position([at.x, at.y, at.z], rules));

        state.relations = update.relations.unwrap_or(state.relations);
        state.space = update.space.unwrap_or(state.space);
        if let Some(audience) = update.audience {
            state.audience = self.audience(id, audience);
        }
        let link = self.choose_link(update, state.relations.parent, afresh);
        let leaves = link == Some(ParentLink::Named) && state.relations.parent.is_none();
        if leaves && !afresh && update.space.is_none() {
            // Halfway through a full tick, the old links and the new may form a cycle.
            let mut lineage = self.new.lineage(&self.new.entities[&id]).take(100);
            let root = lineage.find(|member| member.state.relations.parent.is_none());
            state.space = root.map_or(state.space, |root| root.state.space);
        }
        if link.is_none() {
            self.refuse(id, "parent");
            if exists && !self.is_restated_without_position(update, state, afresh) {
                state.relations.parent = kept.relations.parent;
                state.audience = state.audience.max(kept.audience);
            }
            position = position.and(Some(None));
        } else if position == Some(None) {
            self.refuse(id, "position");
        }
        if let Some(position) = position {
            let was_elsewhere = kept.space != state.space || kept.relations.parent.is_some();
            let has_left = exists && was_elsewhere && state.relations.parent.is_none();
            state.displaced = position.is_none() && (kept.displaced || has_left);
            state.position = position.or(kept.position);
        }
        if let Some(rotation) = update.rotation {
            self.write_rotation(id, rotation, state, kept.rotation);
        }
        self.write_blocks(update, state);
        if let Some(priority) = update.priority {
            let priority = priority.is_finite().then_some(priority);
            state.priority = self.vet(id, "priority", priority, kept.priority);
        }
        if let Some(range) = update.range {
            let usable = range.is_finite() && range >= 0.0;
            let range = usable.then_some((range > 0.0).then_some(range));
            state.range = self.vet(id, "range", range, kept.range);
        }
        state.in_combat = update.in_combat.unwrap_or(state.in_combat);
        (position.flatten().is_some(), link.unwrap_or_else(|| self.keep_link(id)))
    }

    /// Returns `None` if the entity cannot have the parent that is `named`.
    fn choose_link(
        &self,
        update: &proto::EntityUpdate,
        named: Option<u64>,
        afresh: bool,
    ) -> Option<ParentLink> {
        let before = self.new.entities.get(&update.id).and_then(|e| e.state.relations.parent);
        let is_deliberate = update.class_id.is_some() || update.audience.is_some();
        let names_it_anew = named.is_some() && update.relations.is_some() && is_deliberate;
        if named == before && (!names_it_anew || update.remove) {
            return Some(self.keep_link(update.id));
        }
        let is_possible = match named {
            Some(id) => self.may_adopt(update.id, (id, self.new.holder(id).map(|it| it.life))),
            None => afresh || update.position.is_some(),
        };
        is_possible.then_some(ParentLink::Named)
    }

    fn keep_link(&self, id: u64) -> ParentLink {
        let entity = self.new.entities.get(&id).filter(|_| self.full);
        let parent = entity.and_then(|e| Some((e.state.relations.parent?, e.parent)));
        if parent.is_none_or(|parent| self.may_adopt(id, parent)) {
            ParentLink::Kept
        } else {
            ParentLink::Lost
        }
    }

    pub(super) fn write_rotation(
        &mut self,
        id: u64,
        rotation: entity_update::Rotation,
        state: &mut State,
        kept: Option<Rotation>,
    ) {
        let (field, usable, rotation) = match rotation {
            entity_update::Rotation::Yaw(yaw) => ("yaw", yaw.is_finite(), Rotation::Yaw(yaw)),
            entity_update::Rotation::Orientation(proto::Quat { x, y, z, w }) => {
                let parts = [x, y, z, w];
                let usable = parts.iter().all(|part| part.is_finite()) && parts != [0.0; 4];
                ("orientation", usable, Rotation::Orientation(parts))
            }
        };
        state.rotation = self.vet(id, field, usable.then_some(Some(rotation)), kept);
    }

    fn write_blocks(&mut self, update: &proto::EntityUpdate, state: &mut State) {
        let sets = update.blocks.iter().map(|(&block, data)| (block, Some(data)));
        let clears = update.cleared_blocks.iter().map(|&block| (block, None));
        for (block, data) in sets.chain(clears) {
            match data {
                _ if !self.old.rules.blocks.contains_key(&block) => self.refuse(update.id, "block"),
                Some(data) => drop(state.blocks.insert(block, data.clone())),
                None => drop(state.blocks.remove(&block)),
            }
        }
    }

    fn audience(&mut self, id: u64, number: i32) -> Audience {
        let audience = Audience::of(number);
        if audience == Audience::Nobody {
            self.refuse(id, "audience");
        }
        audience
    }

    pub(super) fn log_events(&mut self, entity: &Entity, events: &[proto::GameEvent]) {
        for proto::GameEvent { kind, data, audience } in events.iter().cloned() {
            let audience = audience.map(|number| self.audience(entity.id, number));
            let audience = audience.unwrap_or_default();
            self.new.tick.events.push(Event { life: entity.life, kind, data, audience });
        }
    }
}

pub(super) fn usable_position(position: [f64; 3], rules: &Rules) -> Option<[f64; 3]> {
    let fits = |coordinate: &f64| coordinate.abs() < MAX_STEPS * rules.precision.0;
    position.iter().all(fits).then_some(position)
}
