//! Checks a view in a workload with a budget, where no single entity need be held.

use anyhow::{Result, bail, ensure};
use viewcast_client::Replica;

use crate::WorkloadEntity;

/// These four are the figures of the default policy at 20 Hz.
const HYSTERESIS: f64 = 1.25;
const FULL_RATE_CAP: usize = 24;
const NEAR_BAND: (f64, u32) = (40.0, 2);
const FAR_INTERVAL: u32 = 4;
/// Two movers can come this much closer between passes.
const DRIFT: f64 = 5.0;

/// Fails if the viewer holds too few or too many, not the nearest, or at too low a rate.
/// `entities` are indexed by id, and all in range. Up to `vacancies` places may have been freed by
/// removals since the last pass.
pub fn check_budgeted_view(
    viewer: u64,
    replica: &Replica,
    entities: &[WorkloadEntity],
    budget: usize,
    vacancies: usize,
) -> Result<()> {
    let here = entities[viewer as usize].position;
    let others = entities.iter().filter(|entity| entity.id != viewer);
    let mut others: Vec<_> =
        others.map(|entity| (entity.distance_to(here), replica.get(entity.id))).collect();
    others.sort_by(|a, b| a.0.total_cmp(&b.0));
    let held = || others.iter().filter_map(|&(away, copy)| Some((away, copy?)));

    let (count, least) = (held().count(), budget.min(others.len()));
    let most = (budget as f64 * HYSTERESIS).ceil() as usize;
    let is_full = count + vacancies >= least && count <= most;
    ensure!(is_full, "it holds {count} others with a budget of {budget}");
    // A crowd this dense reshuffles between passes, so half is enough. A view picked at random
    // would hold a seventh of the nearest.
    let nearest = others[..least].iter().filter(|(_, copy)| copy.is_some()).count();
    ensure!(2 * nearest >= least, "it holds only {nearest} of the nearest {least}");
    let full_rate = held().filter(|(_, copy)| copy.interval_ticks == 1).count();
    let is_prompt = full_rate + vacancies >= FULL_RATE_CAP.min(count);
    ensure!(is_prompt, "it gets only {full_rate} others every tick");
    let longest = |away| if away + DRIFT <= NEAR_BAND.0 { NEAR_BAND.1 } else { FAR_INTERVAL };
    match held().find(|&(away, copy)| copy.interval_ticks > longest(away)) {
        Some((_, copy)) => bail!("it gets {} only every {} ticks", copy.id, copy.interval_ticks),
        None => Ok(()),
    }
}
