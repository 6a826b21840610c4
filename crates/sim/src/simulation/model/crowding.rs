//! Ranges that shrink in crowds.
//!
//! A range reaches its target gradually and within two seconds, and the relay may count a crowd
//! from positions of different ticks. So its bounds come from everywhere that entities have been
//! in the last two seconds.

use std::collections::BTreeMap;

use viewcast_proto as proto;

use super::{Entity, Life, Presence, Span, World};

const SETTLING_SECONDS: f64 = 2.0;

/// An entity's part in the crowd, in one tick or over several.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Footprint {
    /// This is `None` if the entity was in more than one space.
    space: Option<u64>,
    cells: [Span; 2],
    counts: Presence,
    /// The entity's own range has been in use, and free to shrink.
    shrinks: bool,
}

#[derive(Default)]
pub struct Crowding {
    density: Option<proto::Density>,
    /// Until this step, ranges may still be on their way from earlier settings.
    settled_from: u64,
    /// Each footprint with the last step in which it held.
    trails: BTreeMap<Life, Vec<(Footprint, u64)>>,
    footprints: BTreeMap<Life, Footprint>,
    factors: BTreeMap<Life, Span>,
}

impl Crowding {
    pub fn observe(&mut self, world: &World) {
        let memory = (SETTLING_SECONDS * world.rules.tick_rate).ceil() as u64;
        if self.density != world.rules.density {
            let (density, settled_from) = (world.rules.density, world.step + memory);
            *self = Self { density, settled_from, ..Self::default() };
        }
        let Some(density) = self.density else { return };

        for entity in world.all_entities() {
            let now = Footprint::of(entity, world, density);
            let counts = Presence { surely: false, ..now.counts };
            let unborn = (Footprint { counts, shrinks: false, ..now }, world.step - 1);
            let trail = self.trails.entry(entity.life).or_insert_with(|| vec![unborn]);
            trail.retain(|&(old, _)| old != now);
            trail.push((now, world.step));
        }
        self.footprints.clear();
        self.trails.retain(|&life, trail| {
            trail.retain(|&(_, step)| step + memory > world.step);
            let merged = trail.iter().map(|&(footprint, _)| footprint).reduce(Footprint::merge);
            self.footprints.extend(merged.map(|merged| (life, merged)));
            merged.is_some()
        });
        let is_settled = world.step >= self.settled_from;
        let factor = |entity: &Entity| (entity.life, self.factor(entity.life, density, is_settled));
        self.factors = world.all_entities().map(factor).collect();
    }

    /// Ticks have stopped, so every range goes straight to its target.
    pub fn settle(&mut self, world: &World) {
        let Some(density) = self.density else { return };
        let trail = |entity| vec![(Footprint::of(entity, world, density), world.step)];
        self.trails = world.all_entities().map(|entity| (entity.life, trail(entity))).collect();
        self.settled_from = 0;
        self.observe(world);
    }

    fn factor(&self, life: Life, density: proto::Density, is_settled: bool) -> Span {
        let (own, least) = (&self.footprints[&life], density.range_scale.unwrap_or(0.5));
        if !own.shrinks || !is_settled {
            return Span { low: least, high: 1.0 };
        }
        let (mut fewest, mut most) = (0, 0);
        for (_, other) in self.footprints.iter().filter(|(other, _)| **other != life) {
            let is_neighbour = own.is_next_to(other).and(other.counts);
            fewest += u32::from(is_neighbour.surely);
            most += u32::from(is_neighbour.possibly);
        }
        let (low, high) = (density.low.unwrap_or(8), density.high.unwrap_or(40));
        let factor = |others: u32| {
            let fullness = f64::from(others.clamp(low, high) - low) / f64::from(high - low);
            1.0 + (least - 1.0) * fullness
        };
        Span { low: factor(most), high: factor(fewest) }
    }

    /// Returns the bounds of the range, before a viewer's scale and hysteresis.
    pub fn range(&self, entity: &Entity, world: &World) -> Span {
        let base = entity.state.range.or(world.rules.class(entity.state.class).range);
        let base = base.unwrap_or(100.0);
        let Some(density) = self.density.filter(|_| may_shrink(entity, world)) else {
            return Span::around(base, 0.0);
        };
        let (factor, least) = (self.factors[&entity.life], density.min_range.unwrap_or(25.0));
        let shrunk = |factor: f64| (base * factor).max(least.min(base));
        Span { low: shrunk(factor.low), high: shrunk(factor.high) }
    }
}

fn may_shrink(entity: &Entity, world: &World) -> bool {
    !entity.state.in_combat && !world.rules.class(entity.state.class).scenery
}

impl Footprint {
    fn of(entity: &Entity, world: &World, density: proto::Density) -> Self {
        let (state, rules) = (&entity.state, &world.rules);
        let class = rules.class(state.class);
        let is_ranged = state.relations.parent.is_none()
            && !class.everywhere
            && state.standing_position().is_some();
        let counts = is_ranged && world.is_public(entity) && !class.scenery && !entity.removed;
        let cell = |coordinate: f64| (coordinate / density.cell_size.unwrap_or(40.0)).floor();
        let cells = rules.ground.map(|axis| {
            let coordinate = state.position.unwrap_or_default()[axis];
            Span { low: cell(coordinate - rules.slack), high: cell(coordinate + rules.slack) }
        });
        Self {
            space: Some(state.space),
            cells,
            counts: Presence { surely: counts, possibly: counts },
            shrinks: is_ranged && may_shrink(entity, world),
        }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            space: self.space.filter(|_| self.space == other.space),
            cells: [0, 1].map(|axis| Span {
                low: self.cells[axis].low.min(other.cells[axis].low),
                high: self.cells[axis].high.max(other.cells[axis].high),
            }),
            counts: Presence {
                surely: self.counts.surely && other.counts.surely,
                possibly: self.counts.possibly || other.counts.possibly,
            },
            shrinks: self.shrinks && other.shrinks,
        }
    }

    /// Whether each footprint is in the block of three by three cells around the other.
    fn is_next_to(&self, other: &Self) -> Presence {
        let spaces = self.space.zip(other.space);
        let mut axes = self.cells.iter().zip(&other.cells);
        Presence {
            surely: spaces.is_some_and(|(a, b)| a == b)
                && axes.clone().all(|(a, b)| (a.high - b.low).max(b.high - a.low) <= 1.0),
            possibly: spaces.is_none_or(|(a, b)| a == b)
                && axes.all(|(a, b)| (a.low - b.high).max(b.low - a.high) <= 1.0),
        }
    }
}
