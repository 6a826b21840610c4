//! This test has a binary of its own, because it counts every allocation in the process.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use viewcast_proto::{Audience, ClassSpec, Policy, World};
use viewcast_testkit::TestWorld;
use viewcast_testkit::messages::*;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
fn a_world_gives_its_memory_back_although_its_newest_entities_and_viewers_stay() {
    const CROWD: std::ops::Range<u64> = 10..30_000;
    let world = World {
        name: "test".into(),
        tick_rate: 1.0,
        classes: vec![ClassSpec::default()],
        blocks: vec![block_spec(0, Audience::Everyone)],
        policy: Some(Policy { density: Some(Default::default()), ..Policy::default() }),
        ..World::default()
    };
    let mut game = TestWorld::new(&world, []);
    let region = Region::new(HEAP);
    let held = || region.change().bytes_allocated.saturating_sub(region.change().bytes_deallocated);

    let spawn = |id| at(id, 1e3 * id as f64).in_space(id % 2).owner(id).block(0, [1; 100]).event(1);
    game.tick(CROWD.map(spawn), CROWD.map(|id| player(id).hide(&[id + 1]).message(1)));
    game.update(CROWD.map(|id| entity(id).block(0, [2; 100])));
    game.tick([at(1, 1.0)], [player(1)]);
    let peak = held();
    game.tick(CROWD.map(|id| entity(id).removed()), CROWD.map(|id| viewer(id).removed()));
    // The removed secrets' tombstones last for 30 ticks.
    game.wait(31);
    assert!(game.me().holds(1) && held() < peak / 50, "{} of {peak} bytes are left", held());
}
