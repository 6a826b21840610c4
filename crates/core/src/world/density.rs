//! Shrinks the ranges of entities in a crowd.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use viewcast_wire::Slot;

use super::Entities;
use super::entity::{Access, Nature};
use super::grid::{Cell, ground};
use super::hidden::HiddenCounts;
use crate::Declaration;
use crate::policy::Density;

/// Each entity is counted and resized once in this time, a share of them per tick.
const SWEEP_SECONDS: f64 = 0.25;
/// How long a range takes from whole to smallest, or back.
const RAMP_SECONDS: f64 = 1.0;

type Place = (u64, Cell);

#[derive(Default)]
pub(super) struct Crowding {
    counts: HashMap<Place, u32>,
    /// By slot: where it is counted.
    counted: Vec<Option<Place>>,
    ticks: u64,
}

impl Crowding {
    /// Does one tick's share, and returns how many ranges changed.
    pub fn sweep(
        &mut self,
        entities: &mut Entities,
        hidden: &HiddenCounts,
        declaration: &Declaration,
    ) -> u64 {
        let period = declaration.ticks_in(SWEEP_SECONDS);
        self.ticks += 1;
        let ramp = period as f64 / declaration.tick_rate / RAMP_SECONDS;
        self.resize(entities, hidden, declaration, period, ramp)
    }

    /// Takes every range the whole way, since no tick is coming to do it.
    pub fn settle(
        &mut self,
        entities: &mut Entities,
        hidden: &HiddenCounts,
        declaration: &Declaration,
    ) -> u64 {
        self.resize(entities, hidden, declaration, 1, 1.0)
    }

    /// Moves one in `period` of the ranges towards its target, by `ramp` of the whole way at most.
    fn resize(
        &mut self,
        entities: &mut Entities,
        hidden: &HiddenCounts,
        declaration: &Declaration,
        period: u64,
        ramp: f64,
    ) -> u64 {
        let Some(density) = declaration.policy.density else { return 0 };
        self.counted.resize(entities.slot_count(), None);
        let share = (self.ticks % period) as u32..entities.slot_count() as u32;
        let share = share.step_by(period as usize).map(Slot);
        self.count_all(share.clone(), entities, hidden, declaration, &density);

        let stride = (1.0 - density.range_scale) * ramp;
        let mut changes = 0;
        for slot in share {
            let Some(place) = place_of(slot, entities, declaration, &density) else { continue };
            let (shrink, range) = (entities[slot].shrink, entities.placement(slot).range);
            let target = self.target_shrink(slot, place, &density);
            if target != shrink {
                entities[slot].shrink = target.clamp(shrink - stride, shrink + stride);
                entities.place(slot, declaration);
                changes += u64::from(entities.placement(slot).range != range);
            }
        }
        changes
    }

    /// Starts counting afresh under new settings.
    pub fn reset(&mut self, entities: &mut Entities, declaration: &Declaration) {
        *self = Self::default();
        let most = declaration.policy.most_shrink();
        for slot in (0..entities.slot_count() as u32).map(Slot) {
            entities[slot].shrink = entities[slot].shrink.min(most);
        }
    }

    /// Counts every entity where it now is, and leaves the ranges as they are.
    pub fn recount(
        &mut self,
        entities: &Entities,
        hidden: &HiddenCounts,
        declaration: &Declaration,
    ) {
        *self = Self::default();
        if let Some(density) = &declaration.policy.density {
            self.counted.resize(entities.slot_count(), None);
            self.count_all(entities.slots(), entities, hidden, declaration, density);
        }
    }

    fn count_all(
        &mut self,
        slots: impl Iterator<Item = Slot>,
        entities: &Entities,
        hidden: &HiddenCounts,
        declaration: &Declaration,
        density: &Density,
    ) {
        for slot in slots {
            // Counting what is hidden would let a client infer it from the ranges of the rest.
            let (entity, placement) = (&entities[slot], entities.placement(slot));
            let public = entity.attributes.audience == Some(Access::Everyone)
                && !hidden.is_hidden_from_anyone(entity.id)
                && !placement.nature.contains(Nature::REMOVED);
            let class = &declaration.classes[usize::from(placement.class_index)];
            let place = place_of(slot, entities, declaration, density);
            self.count(slot, place.filter(|_| public && !class.scenery));
        }
    }

    fn count(&mut self, slot: Slot, place: Option<Place>) {
        let old = std::mem::replace(&mut self.counted[slot.0 as usize], place);
        if old == place {
            return;
        }
        if let Some(Entry::Occupied(mut count)) = old.map(|old| self.counts.entry(old)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        if let Some(place) = place {
            *self.counts.entry(place).or_default() += 1;
        }
    }

    fn target_shrink(&self, slot: Slot, (space, [x, y]): Place, density: &Density) -> f64 {
        let around = |at: i64| at.saturating_sub(1)..=at.saturating_add(1);
        let block = around(x).flat_map(|x| around(y).map(move |y| (space, [x, y])));
        let crowd: u32 = block.filter_map(|place| self.counts.get(&place)).sum();
        let others = crowd - u32::from(self.counted[slot.0 as usize].is_some());
        let fullness =
            f64::from(others.saturating_sub(density.low)) / f64::from(density.high - density.low);
        fullness.min(1.0) * (1.0 - density.range_scale)
    }
}

#[inline]
fn place_of(
    slot: Slot,
    entities: &Entities,
    declaration: &Declaration,
    density: &Density,
) -> Option<Place> {
    let placement = entities.placement(slot);
    let point = ground(placement.position, declaration.up_axis);
    let cell = point.map(|at| (at / density.cell_size).floor() as i64);
    placement.nature.is_spatial().then_some((placement.space, cell))
}
