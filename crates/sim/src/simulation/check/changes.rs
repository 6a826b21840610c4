//! Enters, updates and leaves: each must be allowed, and true as of its frame's tick.

use anyhow::{Context, Result, ensure};
use viewcast_client::{self as client, Change, Update};
use viewcast_wire::LeaveReason;

use super::delivery::Delivery;
use super::values::{Replicated, Truth};
use super::{Client, Sight};
use crate::simulation::coverage::{Coverage, Situation};
use crate::simulation::model::{Entity, Life, Phase};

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
                    let leaves = |later: &Change| matches!(later, Change::Leave { id, .. } if *id == entity.id);
                    let fleeting = delivery.changes[index..].iter().any(leaves);
                    self.enter(sight, entity, fleeting, seen)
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
            let parent = world.find(id, Phase::BeforeRemovals).map(|e| e.state.relations.parent);
            let was_reused = shown_parent(&id).is_some_and(|parent| world.is_reused(parent));
            was_reused || (!self.settled && parent != Some(shown_parent(&id)))
        };
        let under_reused = |id| world.is_taken_over(self.holder(sight, id));
        let is_misplaced = |id: u64| {
            under_reused(id) || std::iter::successors(Some(id), shown_parent).any(is_outdated)
        };
        self.held.iter().filter(|(id, _)| is_misplaced(**id)).map(|(_, &life)| life).collect()
    }

    fn enter(
        &mut self,
        sight: &Sight<'_>,
        received: &client::Entity,
        fleeting: bool,
        seen: &mut Coverage,
    ) -> Result<()> {
        let world = sight.world;
        let removed = world.tick.removed.iter().filter(|gone| fleeting && gone.id == received.id);
        let mut holders = removed.chain(world.entities.get(&received.id));
        let is_it = |e: &&Entity| Truth::of(e, sight).has_position(received.position);
        let entity = holders.clone().find(is_it).or(holders.next()).context("no such entity")?;

        let pair = self.pairs.get_mut(&entity.life).expect("every entity has a pair");
        ensure!(pair.allowed.possibly, "no leak: it is not for this viewer\n{entity:?}");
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
        seen.note_if(pair.was_held, Situation::ChildTakenOver);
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
        ensure!(pair.allowed.possibly, "no leak: it is not for this viewer\n{entity:?}");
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
            let in_sight = pair.allowed.possibly && pair.may_enter;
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
            let with_parent =
                world.lineage(entity, Phase::BeforeRemovals).skip(1).any(|e| e.removed);
            ensure!(!must_stay || with_parent, "it was removed in plain sight{}", describe());
            seen.note_if(!pair.allowed.possibly, Situation::HiddenAndRemovedInOneTick);
        } else {
            ensure!(!must_stay, "no flicker: it had no cause to leave{}", describe());
            seen.note_if(!pair.allowed.possibly, Situation::SightTakenAway);
        }
        pair.in_view.surely &= !pair.must_stay || self.settled;
        seen.note_if(!sight.ready, Situation::LeaveWhileNotReady);
        Ok(())
    }

    fn holder<'a>(&self, sight: &Sight<'a>, id: u64) -> &'a Entity {
        let (world, life) = (sight.world, self.held[&id]);
        let removed = world.tick.removed.iter().find(|gone| gone.life == life);
        removed.unwrap_or_else(|| &world.entities[&id])
    }
}
