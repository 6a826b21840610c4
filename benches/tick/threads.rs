//! How much faster a tick is on two threads than on one, by the wall clock.

use std::slice;
use std::time::Instant;

use anyhow::{Context, Result};
use rayon::ThreadPoolBuilder;
use serde_json::json;
use viewcast_testkit::bench::{BenchWorld, Published, SampleChecker};
use viewcast_workload::Workload;

use crate::SEED;

pub const WORKLOADS: [&str; 2] = ["world", "siege"];
pub const HEADING: &str = "workload     1 thread ms  2 threads ms  speed-up";

const WARM_UP_INTERVALS: usize = 4;
/// Each number of threads is measured over this many pass intervals.
const INTERVALS: usize = 10;

/// Each time is the mean tick of a pass interval, as the median over the intervals.
pub struct SpeedUp {
    workload: &'static str,
    tick_ms: [f64; 2],
}

impl SpeedUp {
    pub fn to_row(&self) -> String {
        let Self { workload, tick_ms: [one, two] } = self;
        format!("{workload:<12} {one:>11.3} {two:>13.3} {:>8.2}×", one / two)
    }

    pub fn to_json(&self) -> String {
        let Self { workload, tick_ms: [one, two] } = self;
        json!({ "workload": workload, "one_thread_ms": one, "two_threads_ms": two }).to_string()
    }
}

/// Runs one world, whose pass intervals go to the two pools in turn, so that noise hits both.
pub fn measure(name: &'static str) -> Result<SpeedUp> {
    let pool = |threads| ThreadPoolBuilder::new().num_threads(threads).build();
    let pools = [pool(1)?, pool(2)?];
    let mut workload = Workload::named(name, SEED).context("unknown workload")?;
    let mut bench = BenchWorld::new(&workload.world(), workload.viewers().end)?;
    bench.connect_all();
    let (mut sample, ticks) = (SampleChecker::new(&bench), bench.pass_ticks());

    let mut readings = [Vec::new(), Vec::new()];
    for interval in 0..WARM_UP_INTERVALS + 2 * INTERVALS {
        let (side, mut seconds, mut number) = (interval % 2, 0.0, 0);
        for _ in 0..ticks {
            let tick = workload.next_tick();
            seconds += pools[side].install(|| {
                let started = Instant::now();
                bench.apply(slice::from_ref(&tick)).map(|()| started.elapsed().as_secs_f64())
            })?;
            sample.receive(&mut bench)?;
            bench.clear_buffers();
            number = tick.number;
        }
        if interval >= WARM_UP_INTERVALS {
            sample.verify(&Published {
                tick: number,
                entities: workload.entities(),
                titan: None,
            })?;
            readings[side].push(seconds * 1e3 / ticks as f64);
        }
    }
    let median = |mut readings: Vec<f64>| {
        readings.sort_by(f64::total_cmp);
        readings[readings.len() / 2]
    };
    Ok(SpeedUp { workload: name, tick_ms: readings.map(median) })
}
