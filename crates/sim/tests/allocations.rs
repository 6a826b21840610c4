//! A binary of its own, because it counts every allocation in the process.

use std::alloc::System;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use viewcast_core::{ConnectionId, Declaration, FrameSink, Limits, Packing, Replicator, ViewerId};
use viewcast_workload::Workload;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

struct Sink;

impl FrameSink for Sink {
    fn is_ready(&mut self, _: Duration) -> bool {
        true
    }

    fn inputs_received(&self) -> u64 {
        0
    }

    fn send(&mut self, _: &[&[u8]], _: u64, _: Duration) {}
}

#[test]
fn a_steady_world_allocates_far_less_than_once_per_frame() {
    const WARM_UP_TICKS: u32 = 40;
    let mut town = Workload::named("town", 1).unwrap();
    let mut world = Replicator::new(Declaration::new(&town.world()).unwrap(), Limits::default());
    for viewer in town.viewers() {
        world.connect(ViewerId(viewer), ConnectionId(1), Sink, Duration::ZERO);
    }

    let (mut allocations, mut frames, mut enters) = (0, 0, 0);
    for index in 0..WARM_UP_TICKS + 100 {
        let (tick, now) = ([town.next_tick()], world.declaration().tick_interval() * index);
        let region = Region::new(HEAP);
        world.apply(&tick, now, Packing::Now).unwrap();
        let (heap, stats) = (region.change(), world.take_stats());
        if index >= WARM_UP_TICKS {
            allocations += (heap.allocations + heap.reallocations) as u64;
            (frames, enters) = (frames + stats.frames, enters + stats.enters);
        }
    }
    assert!(enters > 1_000, "the views hardly changed: {enters} enters");
    assert!(allocations * 10 < frames, "{allocations} allocations for {frames} frames");
}
