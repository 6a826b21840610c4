//! Viewcast's side. It runs first, and its frames tell the peer who sees what.

use std::collections::HashMap;
use std::slice;

use anyhow::{Context, Result};
use viewcast_client::Replica;
use viewcast_testkit::bench::{BenchWorld, Published, SampleChecker, timed};
use viewcast_wire::{Decoder, Handle, Item, Record};
use viewcast_workload::Workload;

use crate::step::{Cost, Step, ViewChange};

pub struct Viewcast {
    workload: Workload,
    bench: BenchWorld,
    /// Each sampled viewer has a real client on the peer's side too, which must match its replica.
    sample: SampleChecker,
    /// These are indexed by viewer.
    readers: Vec<ViewReader>,
}

/// What it takes to read one viewer's enters and leaves.
#[derive(Default)]
struct ViewReader {
    decoder: Decoder,
    ids: HashMap<Handle, u64>,
}

impl Viewcast {
    pub fn new(workload: Workload) -> Result<Self> {
        let mut bench = BenchWorld::new(&workload.world(), workload.viewers().end)?;
        bench.connect_all();
        let readers = workload.viewers().map(|_| ViewReader::default()).collect();
        Ok(Self { workload, sample: SampleChecker::new(&bench), bench, readers })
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
        let ViewReader { decoder, ids } = &mut self.readers[viewer as usize];
        for frame in self.bench.buffer(viewer).messages() {
            decoder.frame(frame, |item, _| {
                match item {
                    Item::Record(Record::Enter { handle, id, .. }) => {
                        ids.insert(handle, id);
                        changes.push(ViewChange { entity: id, visible: true });
                    }
                    Item::Record(Record::Leave { handle, .. }) => {
                        let id = ids.remove(&handle).context("a handle left that never entered")?;
                        changes.push(ViewChange { entity: id, visible: false });
                    }
                    _ => {}
                }
                anyhow::Ok(())
            })?;
        }
        Ok(changes)
    }

    fn sampled_views(&self) -> Vec<(u64, Vec<u64>)> {
        let ids = |replica: &Replica| replica.entities().map(|entity| entity.id).collect();
        self.sample.replicas.iter().map(|(viewer, replica)| (*viewer, ids(replica))).collect()
    }
}
