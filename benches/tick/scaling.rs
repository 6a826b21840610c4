//! Cases that a careless relay handles in quadratic time or memory, at growing sizes.
//!
//! Each runs on `world` at its usual density, for one pass interval from the moment that the
//! case strikes, so that work which was put off is counted too.

use anyhow::{Context, Result};
use serde_json::json;
use viewcast_proto as proto;
use viewcast_testkit::bench::{BenchWorld, Published, SampleChecker, timed};
use viewcast_workload::{Workload, WorkloadEntity};

use crate::{HEAP, MIB, SEED};

pub const VIEWER_COUNTS: [u64; 4] = [1_250, 2_500, 5_000, 12_500];
const SPAWNS_PER_VIEWER: usize = 2;
const TITAN_RANGE: f64 = 1e6;
const CLUSTER_GAP: f64 = 1e9;

pub const HEADING: &str =
    "case       viewers  entities  interval ms  growth  worst tick ms  peak heap MiB  growth";

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// Two spawns for each viewer, all in one tick.
    Spawns,
    /// Every viewer connects between two ticks.
    Joins,
    /// One entity is seen from a million units away.
    Titan,
    /// Half of the world is a billion units from the other half.
    Clusters,
}

impl Case {
    pub const ALL: [Self; 4] = [Self::Spawns, Self::Joins, Self::Titan, Self::Clusters];

    pub fn name(self) -> &'static str {
        match self {
            Self::Spawns => "spawns",
            Self::Joins => "joins",
            Self::Titan => "titan",
            Self::Clusters => "clusters",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Point {
    case: Case,
    viewers: u64,
    entities: usize,
    interval_ms: f64,
    worst_tick_ms: f64,
    /// The peak since the world was made, including the viewers' buffers and the tick being
    /// applied.
    peak_heap_bytes: usize,
}

impl Point {
    /// Growth is against the smallest size.
    pub fn to_row(self, smallest: Option<Self>) -> String {
        let Self { viewers, entities, interval_ms, worst_tick_ms, .. } = self;
        let heap = |point: Self| point.peak_heap_bytes as f64 / MIB;
        let growth = |figure: &dyn Fn(Self) -> f64| {
            smallest.map_or(String::new(), |old| format!("{:.2}×", figure(self) / figure(old)))
        };
        format!(
            "{:<9} {viewers:>8} {entities:>9} {interval_ms:>12.1} {:>7} {worst_tick_ms:>14.1} \
             {:>14.1} {:>7}",
            self.case.name(),
            growth(&|point| point.interval_ms),
            heap(self),
            growth(&heap),
        )
    }

    pub fn to_json(self) -> String {
        let line = json!({
            "case": self.case.name(),
            "viewers": self.viewers,
            "entities": self.entities,
            "interval_ms": self.interval_ms,
            "worst_tick_ms": self.worst_tick_ms,
            "peak_heap_bytes": self.peak_heap_bytes,
        });
        line.to_string()
    }
}

pub fn measure(case: Case, viewers: u64) -> Result<Point> {
    let mut scenario = Scenario::new(case, viewers as usize)?;
    let baseline = HEAP.current_usage();
    HEAP.reset_peak_usage();
    let mut bench = BenchWorld::new(&scenario.clusters[0].world(), viewers)?;
    let mut sample = SampleChecker::new(&bench);
    let mut drain = |bench: &mut BenchWorld| -> Result<()> {
        if bench.core.connection_count() > 0 {
            sample.receive(bench)?;
            bench.clear_buffers();
        }
        Ok(())
    };

    if case != Case::Joins {
        bench.connect_all();
    }
    for _ in 0..2 * bench.pass_ticks() {
        bench.apply(&scenario.next_tick())?;
        drain(&mut bench)?;
    }

    let mut ticks_ms = Vec::new();
    for index in 0..bench.pass_ticks() {
        let mut parts = scenario.next_tick();
        if index == 0 {
            parts[0].entities.extend(scenario.first_updates(case));
        }
        let (applied, ms) = timed(|| {
            if index == 0 && case == Case::Joins {
                bench.connect_all();
            }
            bench.apply(&parts)
        });
        applied?;
        ticks_ms.push(ms);
        drain(&mut bench)?;
    }
    let peak_heap_bytes = HEAP.peak_usage() - baseline;

    let published = Published {
        tick: scenario.tick,
        entities: &scenario.entities(case),
        titan: scenario.titan,
    };
    sample.verify(&published).context(case.name())?;
    Ok(Point {
        case,
        viewers,
        entities: bench.core.entity_count(),
        interval_ms: ticks_ms.iter().sum(),
        worst_tick_ms: ticks_ms.into_iter().fold(0.0, f64::max),
        peak_heap_bytes,
    })
}

/// One or two workloads published as one world, with their ids interleaved.
struct Scenario {
    clusters: Vec<Workload>,
    newcomers: Vec<WorkloadEntity>,
    titan: Option<u64>,
    tick: u64,
}

impl Scenario {
    fn new(case: Case, viewers: usize) -> Result<Self> {
        let count = if case == Case::Clusters { 2 } else { 1 };
        let cluster = |index| {
            let world = Workload::named("world", SEED + index).context("unknown workload");
            world.map(|world| world.scaled_to(viewers / count))
        };
        let clusters: Vec<_> = (0..count as u64).map(cluster).collect::<Result<_>>()?;
        // Another seed's entities are spread over the same area.
        let mut newcomers = cluster(2)?.entities()[..viewers * SPAWNS_PER_VIEWER].to_vec();
        newcomers.iter_mut().for_each(|entity| entity.id += clusters[0].entities().len() as u64);
        Ok(Self { clusters, newcomers, titan: None, tick: 0 })
    }

    fn next_tick(&mut self) -> Vec<proto::Tick> {
        let count = self.clusters.len() as u64;
        let parts: Vec<_> = (0..)
            .zip(&mut self.clusters)
            .map(|(index, cluster)| relocate(cluster.next_tick(), index, count))
            .collect();
        self.tick = parts[0].number;
        parts
    }

    /// The updates with which the case begins.
    fn first_updates(&mut self, case: Case) -> Vec<proto::EntityUpdate> {
        match case {
            Case::Spawns => self.newcomers.iter().map(WorkloadEntity::spawn).collect(),
            Case::Titan => {
                self.titan = Some(0);
                vec![proto::EntityUpdate { id: 0, range: Some(TITAN_RANGE), ..Default::default() }]
            }
            Case::Joins | Case::Clusters => Vec::new(),
        }
    }

    /// Returns every entity that exists once the case has begun, by id.
    fn entities(&self, case: Case) -> Vec<WorkloadEntity> {
        let count = self.clusters.len() as u64;
        let mut all = if case == Case::Spawns { self.newcomers.clone() } else { Vec::new() };
        for (index, cluster) in (0..).zip(&self.clusters) {
            all.extend(cluster.entities().iter().cloned().map(|mut entity| {
                entity.id = entity.id * count + index;
                entity.position[0] += index as f64 * CLUSTER_GAP;
                entity
            }));
        }
        all.sort_by_key(|entity| entity.id);
        all
    }
}

/// Makes a workload's tick into part `index` of `count`, with ids and ground of its own.
fn relocate(mut tick: proto::Tick, index: u64, count: u64) -> proto::Tick {
    let rename = |id: &mut u64| *id = *id * count + index;
    let shift = |x: &mut f64| *x += index as f64 * CLUSTER_GAP;
    for entity in &mut tick.entities {
        rename(&mut entity.id);
        entity.position.iter_mut().for_each(|position| shift(&mut position.x));
    }
    if let Some(motions) = &mut tick.motions {
        motions.ids.iter_mut().for_each(rename);
        motions.positions.iter_mut().step_by(3).for_each(shift);
    }
    for viewer in &mut tick.viewers {
        rename(&mut viewer.id);
        viewer.avatar.iter_mut().for_each(rename);
    }
    proto::Tick { more: index + 1 < count, ..tick }
}
