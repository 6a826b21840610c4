//! Enters, updates and leaves: each must be allowed, and true as of its frame's tick.

use anyhow::{Context, Result, ensure};
use viewcast_client::{self as client, Change, Update};
use viewcast_wire::LeaveReason;

use super::delivery::Delivery;
use super::values::{Replicated, Truth};
use super::{Client, Sight};
use crate::simulation::coverage::{Coverage, Situation};
use crate::simulation::model::{Entity, Life};

impl Client {
    pub(super) fn check_changes(
        &mut self,
        sight: &Sight<'_>,
        delivery: &Delivery,
        seen: &mut Coverage,
    ) -> Result<()> {
        let micros = self.last_header.map_or(0, |header| header.time_micros);
        let misplaced = self.with_outdated_ancestors(sight);
        for (index, change) in delivery.changes.iter().enumerate() {
            let checked = match change {
                Change::Enter(entity) => {
                    self.enter(sight, entity, &delivery.changes[index..], seen)
                }
                Change::Update(update) => self.update(sight, update, micros, seen),
                Change::Event { id, data, .. } => {
                    let event = sight.world.tick.events.iter().find(|event| event.data == data);
                    let is_its_own = event.is_some_and(|event| event.life == self.held[id]);
                    is_its_own.then_some(()).context("not an event of that entity in this tick")
                }
                &Change::Leave { id, reason } => self.leave(sight, id, reason, &misplaced, seen),
                Change::Message { .. } | Change::Missed => Ok(()),
                _ => Err(anyhow::anyhow!("the model has no such change")),
            };
            checked.with_context(|| format!("in {change:?}"))?;
        }
        Ok(())
    }

    /// Held entities that the client has under a parent that is no longer theirs, or under one
    /// whose id has been reused. They may have to leave with it, and enter again.
    fn with_outdated_ancestors(&self, sight: &Sight<'_>) -> Vec<Life> {
        let world = sight.world;
        let shown_parent = |id: &u64| self.pairs[&self.held[id]].copy.as_ref()?.entity.parent;
        let is_outdated = |id: u64| {
            let parent = self.holder(sight, id).state.relations.parent;
            let was_reused = shown_parent(&id).is_some_and(|parent| world.is_reused(parent));
            was_reused || (!self.settled && parent != shown_parent(&id))
        };
        let is_misplaced = |id: u64| {
            let mut ancestors = world.lineage(self.holder(sight, id)).skip(1);
            ancestors.any(|above| world.is_reused(above.id))
                || std::iter::successors(Some(id), shown_parent).any(is_outdated)
        };
        self.held.iter().filter(|(id, _)| is_misplaced(**id)).map(|(_, &life)| life).collect()
    }

    /// Which of its id's holders in this tick an enter is for. `rest` are the changes from it on.
    fn identify<'a>(
        &self,
        sight: &Sight<'a>,
        received: &client::Entity,
        rest: &[Change],
    ) -> Option<&'a Entity> {
        let (world, id) = (sight.world, received.id);
        let leaves =
            |later: &Change| matches!(later, Change::Leave { id: gone, .. } if *gone == id);
        let Some(end) = rest.iter().position(leaves) else { return world.entities.get(&id) };
        let is_heard = |entity: &Entity| {
            rest[..end].iter().any(|change| {
                let Change::Event { data, .. } = change else { return false };
                let events = world.tick.events.iter().filter(|event| event.data == data);
                let mut lines = events.flat_map(|event| world.lineage(world.source(event)));
                lines.any(|member| member.life == entity.life)
            })
        };
        let likeness = |entity: &&Entity| {
            let (truth, pair) = (Truth::of(entity, sight), &self.pairs[&entity.life]);
            let is_true = truth.has_lasting_state(received) && truth.has_motion(received);
            (
                is_true,
                entity.removed,
                is_heard(entity),
                pair.may_enter,
                !pair.was_held && !pair.entered,
            )
        };
        world.all_entities().filter(|entity| entity.id == id).max_by_key(likeness)
    }

    fn enter(
        &mut self,
        sight: &Sight<'_>,
        received: &client::Entity,
        rest: &[Change],
        seen: &mut Coverage,
    ) -> Result<()> {
        let world = sight.world;
        let entity = self.identify(sight, received, rest).context("no such entity")?;

        let pair = self.pairs.get_mut(&entity.life).expect("every entity has a pair");
        ensure!(pair.allowed, "no leak: it is not for this viewer\n{entity:?}");
        ensure!(pair.may_enter, "it is out of range or over budget\n{entity:?}\n{pair:?}");
        let truth = Truth::of(entity, sight);
        let is_true = truth.has_lasting_state(received) && truth.has_motion(received);
        ensure!(is_true, "wrong values for access {:?}\n{entity:?}", truth.access);
        let at_rest = entity.history.at_rest(world.step).filter(|_| !entity.removed);
        ensure!(at_rest != Some(!received.at_rest), "wrong about rest\n{entity:?}");

        pair.copy = Some(Replicated::new(received.clone(), entity));
        (pair.entered, pair.passed_over) = (true, 0);
        self.held.insert(entity.id, entity.life);
        seen.note_if(!sight.ready, Situation::EnterForcedByEvent);
        seen.note_if(entity.removed, Situation::EnteredAndRemovedInOneTick);
        seen.note_if(pair.was_held, Situation::EnteredAgain);
        Ok(())
    }

    fn update(
        &mut self,
        sight: &Sight<'_>,
        update: &Update,
        micros: u64,
        seen: &mut Coverage,
    ) -> Result<()> {
        let entity = self.holder(sight, update.id);
        let pair = self.pairs.get_mut(&entity.life).expect("every entity has a pair");
        ensure!(pair.allowed, "no leak: it is not for this viewer\n{entity:?}");
        pair.passed_over = 0;
        let copy = pair.copy.as_mut().expect("a held entity has a copy");
        let checked = copy.update(update, &Truth::of(entity, sight), micros, seen);
        checked.with_context(|| format!("{entity:?}\n{copy:?}"))
    }

    fn leave(
        &mut self,
        sight: &Sight<'_>,
        id: u64,
        reason: LeaveReason,
        misplaced: &[Life],
        seen: &mut Coverage,
    ) -> Result<()> {
        let (world, entity) = (sight.world, self.holder(sight, id));
        self.held.remove(&id);
        let pair = self.pairs.get_mut(&entity.life).expect("every entity has a pair");
        let copy = pair.copy.take().expect("a held entity has a copy");
        let must_stay = pair.must_stay
            && !misplaced.contains(&entity.life)
            && !world.tick.removed_viewers.contains(&self.viewer);
        let describe = || format!("\n{entity:?}\n{pair:?}");

        if reason == LeaveReason::Removed {
            ensure!(entity.removed, "it was not removed{}", describe());
            let in_sight = pair.allowed && pair.may_enter;
            ensure!(in_sight, "no leak: it was removed out of sight{}", describe());
            let truth = Truth::of(entity, sight);
            let is_final = copy.is_current(&truth);
            let unhindered = self.settled && sight.bytes_per_second == 0;
            // A bare removal says nothing of where the entity is, so motion that was owed lapses.
            let has_events = world
                .tick
                .events
                .iter()
                .any(|event| event.life == entity.life && event.audience <= truth.access);
            let is_owed = (unhindered && entity.history.has_news()) || (sight.ready && has_events);
            ensure!(
                is_final || !is_owed || misplaced.contains(&entity.life),
                "it left without its final state{}",
                describe()
            );
            seen.note_if(world.is_reused(id), Situation::IdReusedInOneTick);
        } else if entity.removed {
            ensure!(!must_stay, "it was removed in plain sight{}", describe());
            seen.note_if(!pair.allowed, Situation::HiddenAndRemovedInOneTick);
        } else {
            ensure!(!must_stay, "no flicker: it had no cause to leave{}", describe());
            seen.note_if(!pair.allowed, Situation::SightTakenAway);
        }
        pair.in_view.surely &= !pair.must_stay || self.settled;
        seen.note_if(!sight.ready, Situation::LeaveWhileNotReady);
        Ok(())
    }

    fn holder<'a>(&self, sight: &Sight<'a>, id: u64) -> &'a Entity {
        sight.world.entity(self.held[&id]).expect("a held entity exists in the step that ends it")
    }
}
