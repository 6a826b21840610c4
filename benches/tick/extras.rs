//! What a game does in every tick besides moving and changing blocks.

use clap::ValueEnum;
use viewcast_proto as proto;
use viewcast_workload::{Workload, WorkloadEntity};

/// The stride is prime, so that the entities that take turns are scattered over the ids.
const STRIDE: usize = 7_919;

#[derive(Clone, Copy, ValueEnum)]
pub enum Extra {
    /// One entity in a thousand, and at least one, is removed and created again under its id.
    Respawns,
    /// One entity in fifty has an event of 8 bytes.
    Events,
}

impl Extra {
    /// `tick` is the workload's latest.
    pub fn add_to(self, tick: &mut proto::Tick, workload: &Workload) {
        let (entities, number) = (workload.entities(), tick.number as usize);
        let one_in = |share: usize| {
            let count = entities.len().div_ceil(share);
            (number * count..).take(count).map(|turn| &entities[turn * STRIDE % entities.len()])
        };
        match self {
            Self::Respawns => one_in(1_000).for_each(|entity| respawn(entity, tick, workload)),
            Self::Events => tick.entities.extend(one_in(50).map(event)),
        }
    }
}

fn respawn(entity: &WorkloadEntity, tick: &mut proto::Tick, workload: &Workload) {
    let id = entity.id;
    tick.entities.push(proto::EntityUpdate { id, remove: true, ..Default::default() });
    tick.entities.push(entity.spawn());
    if workload.viewers().contains(&id) {
        tick.viewers.push(proto::ViewerUpdate { id, avatar: Some(id), ..Default::default() });
    }
}

fn event(entity: &WorkloadEntity) -> proto::EntityUpdate {
    let event = proto::GameEvent { data: vec![0; 8].into(), ..Default::default() };
    proto::EntityUpdate { id: entity.id, events: vec![event], ..Default::default() }
}
