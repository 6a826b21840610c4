//! When viewers are ranked, and the limit on that work.

use viewcast_core::Limits;
use viewcast_proto::{Audience, World};

use crate::fixture::*;

const VIEWERS: u64 = 40;

/// Scheduled passes are an hour apart, so that any pass is one that a change asked for.
fn unscheduled() -> World {
    tuned(|_, policy| policy.pass_interval_seconds = Some(3_600.0))
}

fn gathering(world: &World, rank_work: usize) -> TestWorld {
    let mut game = TestWorld::empty(world, Limits { rank_work, ..Limits::default() });
    game.tick((0..VIEWERS).map(|id| at(id, id as f64)), (0..VIEWERS).map(player));
    (0..VIEWERS).for_each(|id| drop(game.connect(id).take()));
    game.core.take_stats();
    game
}

fn holders(game: &mut TestWorld, entity: u64) -> u64 {
    (0..VIEWERS).map(|id| u64::from(game.client(id).holds(entity))).sum()
}

#[test]
fn every_viewer_is_ranked_once_an_interval_and_evenly() {
    let mut game = gathering(&world(), usize::MAX);
    for _ in 0..2 * PASS {
        game.wait(1);
        assert_eq!(game.core.take_stats().passes, VIEWERS / PASS as u64);
    }
}

#[test]
fn walking_into_range_waits_for_a_pass_or_rank_now_or_a_pause() {
    let triggers: [fn(&mut TestWorld); 2] =
        [|game| game.publish(Tick { rank_now: true, ..Tick::default() }), TestWorld::pause];
    for trigger in triggers {
        let mut game = TestWorld::new(&unscheduled(), [at(1, 90.0)]);
        game.update([at(1, 70.0)]);
        assert!(!game.me().holds(1));
        trigger(&mut game);
        assert!(game.me().holds(1));
    }
}

#[test]
fn changes_that_cannot_wait_are_ranked_in_their_own_tick() {
    let secret = || at(1, 5.0).only_for(Audience::Team).team(3);
    let cases = [
        (at(2, 0.0), changes([at(1, 5.0)], [])),
        (at(1, 500.0), changes([at(1, 5.0).teleported()], [])),
        (at(1, 500.0), changes([at(ME, 500.0).teleported()], [])),
        (at(1, 500.0), changes([], [viewer(ME).pin(&[1])])),
        (at(1, 500.0), changes([entity(1).parent(ME)], [])),
        (at(1, 5.0).in_space(1), changes([entity(1).in_space(0)], [])),
        (secret(), changes([entity(1).only_for(Audience::Everyone)], [])),
        (secret(), changes([entity(1).owner(ME)], [])),
        (secret(), changes([entity(ME).team(3)], [])),
        (secret(), changes([], [viewer(ME).reveal(&[1])])),
    ];
    for (before, change) in cases {
        let mut game = TestWorld::new(&unscheduled(), [before]);
        assert!(!game.me().holds(1));
        game.publish(change.clone());
        assert!(game.me().holds(1), "{change:?}");
    }
}

#[test]
fn the_work_limit_spreads_a_spawn_over_ticks_oldest_first() {
    let mut game = gathering(&unscheduled(), 400);
    game.update([at(100, 5.0)]);
    let per_tick = holders(&mut game, 100);
    assert!((1..=VIEWERS / 4).contains(&per_tick), "{per_tick} were ranked");
    assert_eq!(game.core.take_stats().passes_deferred, VIEWERS - per_tick);

    // Newer spawns keep everyone wanting a pass, and must not keep anyone from the first.
    for id in 101.. {
        let before = holders(&mut game, 100);
        if before == VIEWERS {
            break;
        }
        game.update([at(id, 5.0)]);
        assert!(holders(&mut game, 100) > before, "no progress from {before}");
    }
}

#[test]
fn taking_sight_away_is_never_put_off() {
    let changes = [
        entity(100).only_for(Audience::Owner),
        entity(100).in_space(1),
        at(100, 900.0).teleported(),
        entity(100).parent(404),
        entity(100).removed(),
    ];
    for change in changes {
        let mut game = gathering(&unscheduled(), 1);
        game.update([at(100, 5.0)]);
        game.pause();
        assert_eq!(holders(&mut game, 100), VIEWERS);
        game.update([change.clone()]);
        assert_eq!(holders(&mut game, 100), 0, "{change:?}");
    }
}

#[test]
fn a_pause_ends_under_the_work_limit_however_short_the_interval() {
    let mut game = gathering(&tuned(|_, policy| policy.pass_interval_seconds = Some(0.05)), 1);
    game.pause();
    assert_eq!(game.core.idle_at(), None);
}

#[test]
fn a_grenade_that_lives_for_one_tick_reaches_viewers_whose_pass_is_put_off() {
    let mut game = gathering(&unscheduled(), 1);
    game.update([at(100, 5.0).event(1).removed()]);
    assert_eq!(game.core.take_stats().passes_deferred, VIEWERS - 1);
    for id in 0..VIEWERS {
        assert_eq!(
            game.client(id).take(),
            [Got::Enter(100), Got::Event(100, 1), Got::Removed(100)]
        );
    }
}

#[test]
fn an_event_that_needs_no_range_reaches_viewers_whose_pass_is_put_off() {
    let mut game = gathering(&unscheduled(), 1);
    game.update([entity(100).class(2).event(1)]);
    for id in 0..VIEWERS {
        assert_eq!(game.client(id).take(), [Got::Enter(100), Got::Event(100, 1)]);
    }
}

#[test]
fn repeating_a_revealed_list_that_names_a_removed_secret_asks_for_no_pass() {
    let mut game = TestWorld::new(&unscheduled(), [at(1, 1.0).only_for(Audience::Owner)]);
    game.update([entity(1).removed()]);
    game.wait(2);
    game.core.take_stats();
    game.tick([], [viewer(ME).reveal(&[1])]);
    assert_eq!(game.core.take_stats().passes, 0);
}

#[test]
fn a_new_child_enters_in_its_tick_with_its_descendants_and_costs_no_pass() {
    let passes_with = |children: Vec<EntityUpdate>, expected: &[Got]| {
        let mut game = TestWorld::new(&world(), [at(1, 5.0), at(2, 0.0).parent(1), at(9, 500.0)]);
        game.update([at(4, 0.0).parent(3)]);
        game.core.take_stats();
        game.update(children);
        assert_eq!(game.me().take(), expected);
        game.core.take_stats().passes
    };
    let secret = at(5, 0.0).parent(1).only_for(viewcast_proto::Audience::Owner);
    let children = vec![at(3, 0.0).parent(1), secret, at(6, 0.0).parent(5), at(7, 0.0).parent(9)];
    assert_eq!(passes_with(children, &[Got::Enter(3), Got::Enter(4)]), 0);
    assert_eq!(passes_with(vec![at(8, 0.0)], &[Got::Enter(8)]), 1);
}
