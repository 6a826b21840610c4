//! Viewcast's side. It runs first, and its frames tell the peer who sees what.

use std::collections::HashMap;
use std::slice;

use anyhow::{Context, Result};
use viewcast_client::Replica;
use viewcast_testkit::bench::{BenchWorld, Published, SampleChecker, timed};
use viewcast_wire::{Record, Slot};
use viewcast_workload::Workload;

use crate::step::{Cost, Step, ViewChange};

pub struct Viewcast {
    workload: Workload,
    bench: BenchWorld,
    /// Each sampled viewer has a real client on the peer's side too, which must match its replica.
    sample: SampleChecker,
    /// The workloads remove no entity, so a slot keeps its id.
    ids: HashMap<Slot, u64>,
}

impl Viewcast {
    pub fn new(workload: Workload) -> Result<Self> {
        let mut bench = BenchWorld::new(&workload.world(), workload.viewers().end)?;
        bench.connect_all();
        Ok(Self { workload, sample: SampleChecker::new(&bench), bench, ids: HashMap::new() })
    }

    pub fn pass_ticks(&self) -> usize {
        self.bench.pass_ticks()
    }

    /// Runs the workload's next tick and checks the sample.
    pub fn tick(&mut self) -> Result<(Step, Cost)> {
        let tick = self.workload.next_tick();
        let (applied, cpu_ms) = timed(|| self.bench.apply(slice::from_ref(&tick)));
        applied?;

        let entities = self.workload.entities().to_vec();
        self.sample.note_removals(&tick, self.pass_ticks());
        self.sample.receive(&mut self.bench)?;
        // Joins stream in during the first interval.
        if tick.number > self.pass_ticks() as u64 {
            self.sample.verify(&Published {
                tick: tick.number,
                entities: &entities,
                titan: None,
            })?;
        }

        let viewers = self.workload.viewers();
        let bytes = viewers.clone().map(|viewer| self.bench.buffer(viewer).byte_count()).sum();
        let view_changes =
            viewers.map(|viewer| self.view_changes(viewer)).collect::<Result<_>>()?;
        let sampled_views = self.sampled_views();
        self.bench.clear_buffers();
        let step = Step { tick: tick.number, entities, view_changes, sampled_views };
        Ok((step, Cost { cpu_ms, bytes }))
    }

    fn view_changes(&mut self, viewer: u64) -> Result<Vec<ViewChange>> {
        let mut changes = Vec::new();
        for frame in self.bench.buffer(viewer).frames() {
            for record in frame?.records {
                match record? {
                    Record::Enter { slot, id, .. } => {
                        self.ids.insert(slot, id);
                        changes.push(ViewChange { entity: id, visible: true });
                    }
                    Record::Leave { slot, .. } => {
                        let id = self.ids.get(&slot).context("a slot left that never entered")?;
                        changes.push(ViewChange { entity: *id, visible: false });
                    }
                    _ => {}
                }
            }
        }
        Ok(changes)
    }

    fn sampled_views(&self) -> Vec<(u64, Vec<u64>)> {
        let ids = |replica: &Replica| replica.entities().map(|entity| entity.id).collect();
        self.sample.replicas.iter().map(|(viewer, replica)| (*viewer, ids(replica))).collect()
    }
}
