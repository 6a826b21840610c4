//! This test has a binary of its own, because it counts every allocation in the process.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use viewcast_testkit::bench::BenchWorld;
use viewcast_workload::Workload;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
fn a_steady_world_allocates_far_less_than_once_per_frame() {
    const WARM_UP_TICKS: u32 = 40;
    let mut town = Workload::named("town", 1).unwrap();
    let mut bench = BenchWorld::new(&town.world(), town.viewers().end).unwrap();
    bench.connect_all();

    let (mut allocations, mut frames, mut enters) = (0, 0, 0);
    for index in 0..WARM_UP_TICKS + 100 {
        let tick = [town.next_tick()];
        bench.clear_buffers();
        let region = Region::new(HEAP);
        bench.apply(&tick).unwrap();
        let (heap, stats) = (region.change(), bench.core.take_stats());
        if index >= WARM_UP_TICKS {
            allocations += (heap.allocations + heap.reallocations) as u64;
            frames += stats.frames;
            enters += stats.enters;
        }
    }
    assert!(enters > 1_000, "the views hardly changed: {enters} enters");
    assert!(allocations * 10 < frames, "{allocations} allocations for {frames} frames");
}
