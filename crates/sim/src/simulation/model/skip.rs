//! What a node's clients may see when it misses ticks, and takes the owner's world instead.

use super::apply::{Unspecified, unspecified_if};
use super::history::{Moment, has_moved};
use super::{Audience, Entity, Grants, Happenings, History, State, World};

impl World {
    /// `later` as one tick from this world. Without `same_history`, another owner built it.
    pub fn skip_to(&self, later: &Self, same_history: bool) -> Result<Self, Unspecified> {
        let mut new = Self { step: self.step + 1, ..later.clone() };
        if !same_history {
            let went_back = new.number < self.number || new.time_micros < self.time_micros;
            new.restarts = self.restarts + u64::from(went_back);
            new.changed_owner = true;
            new.lives += self.lives;
            for entity in new.entities.values_mut() {
                let namesake = self.entities.get(&entity.id);
                entity.life = namesake.map_or(self.lives + entity.life, |old| old.life);
            }
        }
        let lives = |world: &Self, id| world.entities.get(&id).map(|entity| entity.life);
        let changed_hands = |id| lives(self, id) != lives(&new, id);
        let histories = new.entities.values().map(|entity| match changed_hands(entity.id) {
            true => Ok(History::spawned()),
            false => {
                let is_adopted = entity.state.relations.parent.is_some_and(changed_hands);
                self.history_up_to(entity, is_adopted, &new)
            }
        });
        let histories = histories.collect::<Result<Vec<_>, _>>()?;

        // For all that this node knows, it was hidden from everyone before it went.
        let withdrawn = |old: &Entity| {
            let state = State { audience: Audience::Nobody, ..State::default() };
            Entity { state, removed: true, ..old.clone() }
        };
        let gone = self.entities.values().filter(|old| changed_hands(old.id));
        let removed = gone.map(withdrawn).collect();
        new.tick = Happenings { removed, follows_gap: true, ..Happenings::default() };
        new.entities.values_mut().zip(histories).for_each(|(entity, past)| entity.history = past);
        for viewer in new.viewers.values_mut() {
            (viewer.prompted, viewer.parting_grants) = (true, Grants::default());
        }
        Ok(new)
    }

    fn history_up_to(
        &self,
        entity: &Entity,
        is_adopted: bool,
        new: &Self,
    ) -> Result<History, Unspecified> {
        let Entity { state: old, history, .. } = &self.entities[&entity.id];
        let (state, mut history) = (&entity.state, history.clone());
        // The wire cannot take a position away.
        unspecified_if(old.position.is_some() && state.position.is_none())?;
        if new.rules.rest_ticks() != self.rules.rest_ticks() {
            history.blur_rest(self.step, new.rules.rest_ticks());
        }
        history.note_write(old, state, &new.rules);
        if is_adopted || (old.position, old.rotation) != (state.position, state.rotation) {
            history.note_teleport(has_moved(old, state, &new.rules));
        }
        let moment =
            Moment { step: new.step, previous_micros: self.time_micros, micros: new.time_micros };
        history.conclude(old, state, &new.rules, moment);
        if new.restarts > self.restarts {
            history.forget_times();
        }
        Ok(history)
    }
}
