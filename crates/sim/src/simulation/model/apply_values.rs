//! The values of one entity update: which are taken, and which refused.

use viewcast_proto::{self as proto, entity_update};
use viewcast_wire::Rotation;

use super::apply::{Applying, MAX_ANCESTORS, Unspecified, unspecified_if};
use super::{Audience, Entity, Event, Phase, Rules, State};

const MAX_STEPS: f64 = (1u64 << 51) as f64;

impl Applying<'_> {
    /// An offered value if it is usable, else the previous one if there was one.
    pub(super) fn vet<T>(&mut self, id: u64, field: &'static str, value: Option<T>, kept: T) -> T {
        if value.is_none() {
            self.refuse(id, field);
        }
        value.unwrap_or(kept)
    }

    /// Returns whether the update's position was taken.
    pub(super) fn write_values(
        &mut self,
        update: &proto::EntityUpdate,
        state: &mut State,
        kept: &State,
        exists: bool,
    ) -> Result<bool, Unspecified> {
        let (id, rules) = (update.id, &self.old.rules);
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
        if (update.relations.is_some() || !exists) && !self.may_adopt(id, state.relations.parent)? {
            self.refuse(id, "parent");
            if exists {
                unspecified_if(!self.may_adopt(id, kept.relations.parent)?)?;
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
        Ok(position.flatten().is_some())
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

    /// Whether this parent makes no cycle, and gives no entity more than eight ancestors.
    fn may_adopt(&self, id: u64, parent: Option<u64>) -> Result<bool, Unspecified> {
        let (mut next, mut ancestors) = (parent, self.levels_below(id));
        while let Some(ancestor) = next {
            ancestors += 1;
            if ancestor == id {
                return Ok(false);
            }
            let Some(entity) = self.new.entities.get(&ancestor) else {
                // Whether the ancestors of one that was only just removed still count.
                let removed = self.new.find(ancestor, Phase::BeforeRemovals);
                let goes_on = removed.is_some_and(|e| e.state.relations.parent.is_some());
                unspecified_if(goes_on)?;
                break;
            };
            next = entity.state.relations.parent;
        }
        Ok(ancestors <= MAX_ANCESTORS)
    }

    fn levels_below(&self, id: u64) -> usize {
        let children = self.new.entities.values().filter(|e| e.state.relations.parent == Some(id));
        children.map(|child| 1 + self.levels_below(child.id)).max().unwrap_or(0)
    }
}

pub(super) fn usable_position(position: [f64; 3], rules: &Rules) -> Option<[f64; 3]> {
    let fits = |coordinate: &f64| coordinate.abs() < MAX_STEPS * rules.precision.0;
    position.iter().all(fits).then_some(position)
}
