//! Checks a sample of the viewers against the workload, so that a wrong result cannot count.

use std::f32::consts::{PI, TAU};

use anyhow::{Context, Error, Result, bail, ensure};
use viewcast_client::{Entity, Replica};
use viewcast_sim::{WorkloadEntity, check_budgeted_view};
use viewcast_wire::Rotation;

use crate::stage::Stage;

const SAMPLED_VIEWERS: u64 = 8;
/// Units a second.
const TOP_SPEED: f64 = 5.0;
const YAW_TOLERANCE: f32 = 0.2 * PI / 180.0;

/// The world as it was published in one tick.
pub struct Truth<'a> {
    pub tick: u64,
    /// Indexed by id.
    pub entities: &'a [WorkloadEntity],
    /// An entity whose range covers the whole world.
    pub titan: Option<u64>,
}

pub struct Sample {
    replicas: Vec<(u64, Replica)>,
    /// The newest tick that each replica has a frame of.
    ticks: Vec<u64>,
    rules: Rules,
}

struct Rules {
    range: f64,
    linger_range: f64,
    budget: usize,

    rate_limited: bool,
    precision: f64,
    /// The furthest that a mover goes in a tick.
    stride: f64,
    /// How much a pair's distance can change between passes.
    drift: f64,
}

impl Sample {
    pub fn new(stage: &Stage) -> Self {
        let declaration = stage.world.declaration();
        let replicas: Vec<_> = (0..SAMPLED_VIEWERS)
            .map(|index| index * stage.viewers / SAMPLED_VIEWERS)
            .map(|viewer| (viewer, Replica::new(&declaration.welcome(viewer, 1))))
            .collect();
        let world = declaration.to_proto();
        let (class, policy) = (&world.classes[0], world.policy.clone().unwrap_or_default());
        let stride = TOP_SPEED / world.tick_rate;
        let rules = Rules {
            range: class.range(),
            linger_range: class.range() * policy.range_hysteresis(),
            budget: class.budget as usize,
            rate_limited: policy.full_rate_cap() > 0,
            precision: world.position_precision(),
            stride,
            drift: 2.0 * stride * stage.pass_ticks() as f64 + world.position_precision(),
        };
        Self { ticks: vec![0; replicas.len()], replicas, rules }
    }

    /// Applies the frames that are in the sampled viewers' buffers.
    pub fn receive(&mut self, stage: &mut Stage) -> Result<()> {
        for ((viewer, replica), tick) in self.replicas.iter_mut().zip(&mut self.ticks) {
            for frame in stage.buffer(*viewer).frames() {
                *tick = replica.apply(frame?)?.header.tick;
            }
        }
        Ok(())
    }

    /// Fails unless each sampled viewer holds what it should, with the published values.
    pub fn verify(&self, truth: &Truth<'_>) -> Result<()> {
        for ((viewer, replica), &tick) in self.replicas.iter().zip(&self.ticks) {
            let context = || format!("viewer {viewer} is wrong in tick {}", truth.tick);
            ensure!(tick == truth.tick, "{}: its last frame is of tick {tick}", context());
            self.rules.verify_view(*viewer, replica, truth).with_context(context)?;
        }
        Ok(())
    }
}

impl Rules {
    fn verify_view(&self, viewer: u64, replica: &Replica, truth: &Truth<'_>) -> Result<()> {
        ensure!(replica.is_synced() && replica.avatar() == Some(viewer), "it is not synced");
        let here = truth.entities[viewer as usize].position;
        let mut held = 0;
        for entity in truth.entities {
            let away = distance(here, entity.position);
            let is_titan = truth.titan == Some(entity.id);
            let Some(copy) = replica.get(entity.id) else {
                let due = is_titan || (self.budget == 0 && away < self.range - self.drift);
                ensure!(!due, "it lacks entity {} at distance {away}", entity.id);
                continue;
            };
            held += 1;
            let allowed = is_titan || away <= self.linger_range + self.drift;
            ensure!(allowed, "it holds entity {} at distance {away}", entity.id);
            self.verify_values(copy, entity).with_context(|| format!("{copy:?} vs {entity:?}"))?;
        }
        ensure!(held == replica.len(), "it holds an entity that does not exist");
        if self.budget > 0 {
            check_budgeted_view(viewer, replica, truth.entities, self.budget)
                .map_err(Error::msg)?;
        }
        Ok(())
    }

    fn verify_values(&self, copy: &Entity, entity: &WorkloadEntity) -> Result<()> {
        let (Some(position), Some(Rotation::Yaw(yaw))) = (copy.position, copy.rotation) else {
            bail!("position or yaw is missing");
        };
        ensure!(self.rate_limited || copy.interval_ticks == 1, "it is rate limited");
        let lag = f64::from(copy.interval_ticks - 1) * self.stride;
        ensure!(distance(position, entity.position) <= self.precision + lag, "wrong position");
        let turn = (yaw - entity.yaw + PI).rem_euclid(TAU) - PI;
        ensure!(lag > 0.0 || turn.abs() <= YAW_TOLERANCE, "wrong yaw");
        let block = copy.blocks.get(&0).map_or(&[][..], Vec::as_slice);
        ensure!(block == entity.block, "wrong block");
        Ok(())
    }
}

fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}
