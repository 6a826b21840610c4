//! A viewer's bytes are the same whether or not what it may not see exists. The simulation checks
//! that in small worlds; these are the cases that it is too small or too random for.

use viewcast_proto::Audience;

use crate::fixture::*;

/// Ids from here on are secrets.
const SECRET: u64 = 10_000;

/// Plays with and without the secrets. `play` is given a filter for each tick's updates.
#[track_caller]
fn assert_no_trace(play: impl Fn(&dyn Fn(&EntityUpdate) -> bool) -> TestWorld) {
    let [mut with, mut without] = [u64::MAX, SECRET].map(|end| play(&|update| update.id < end));
    assert!(with.core.entity_count() > without.core.entity_count());
    assert!(with.me().bytes == without.me().bytes, "the secrets left a trace");
}

fn secret(id: u64, x: f64) -> EntityUpdate {
    at(SECRET + id, x).only_for(Audience::Owner)
}

#[test]
fn secrets_in_a_large_crowd_leave_no_trace_whatever_the_budget() {
    const CROWD: u64 = 400;
    let actor = |id: u64, tick: u64| {
        let update = at(id, (id % 70) as f64 + (tick * tick * id % 11) as f64 / 10.0);
        match (id + tick) % 9 {
            0 => update.block(PUBLIC, vec![tick as u8; 900]),
            1 => update.teleported(),
            _ => update,
        }
    };
    for bytes_per_second in [0, 600_000, 20_000] {
        let world = tuned(|_, policy| {
            (policy.bytes_per_second, policy.full_rate_cap) = (Some(bytes_per_second), Some(0));
        });
        assert_no_trace(|exists| {
            let cast = |tick| {
                let pair = move |id| [actor(id, tick), secret(id, (tick % 70) as f64)];
                (1..=CROWD).flat_map(pair).filter(exists)
            };
            let mut game = TestWorld::new(&world, cast(0));
            (1..40).for_each(|tick| game.update(cast(tick)));
            game
        });
    }
}

#[test]
fn a_secret_block_does_not_change_how_a_repeated_entity_leaves() {
    let world = tuned(|_, policy| policy.full_rate_cap = Some(0));
    let [with, without] = [true, false].map(|has_secret| {
        let mut game = TestWorld::new(&world, [at(1, 1.0)]);
        let moved = at(1, 2.0);
        game.update([if has_secret { moved.block(OWNER, "gone next") } else { moved }]);
        // The entity comes to rest in the tick that repeats and removes it.
        (0..3).for_each(|_| game.update([]));
        let updates = [at(ME, 0.0), at(1, 2.0), entity(1).removed()];
        game.publish(Tick { full: true, ..changes(updates, [player(ME)]) });
        game.me().bytes.clone()
    });
    assert_eq!(with, without);
}

#[test]
fn a_secret_child_of_the_avatar_does_not_change_when_others_leave() {
    let world = tuned(|classes, policy| {
        (classes[0].budget, policy.pass_interval_seconds) = (1, Some(3_600.0));
    });
    assert_no_trace(|exists| {
        let cast = [at(1, 1.0), at(2, 9.0), at(3, 9.0).class(1), secret(0, 0.0).parent(ME)];
        let mut game = TestWorld::new(&world, cast.into_iter().filter(exists));
        game.update([at(3, 500.0)]);
        game.update([entity(2).event(1)]);
        game
    });
}

#[test]
fn a_list_that_gains_a_secret_does_not_change_when_others_enter() {
    let world = tuned(|_, policy| policy.pass_interval_seconds = Some(3_600.0));
    for list in [ViewerUpdate::hide, ViewerUpdate::pin, ViewerUpdate::reveal] {
        assert_no_trace(|exists| {
            let mut game = TestWorld::new(&world, [at(1, 90.0)]);
            game.update([at(1, 70.0)]);
            let rogue = Some(at(SECRET, 5.0).in_space(1)).filter(exists);
            let ids = Vec::from_iter(rogue.as_ref().map(|rogue| rogue.id));
            game.tick(rogue, [list(viewer(ME), &ids)]);
            game
        });
    }
}
