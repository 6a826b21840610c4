//! How long `avatar`, `follow`, `pinned` and `revealed` last: until a `remove` of their id.

use viewcast_core::Packing;
use viewcast_proto::Audience;

use crate::fixture::*;

const FAR: f64 = 5_000.0;

/// Each kind of grant to entity 1, with an entity that only the grant can show.
fn grants() -> [(ViewerUpdate, EntityUpdate); 4] {
    [
        (viewer(ME).avatar_is(1), at(1, FAR)),
        (player(ME).follow(1), at(1, FAR)),
        (player(ME).pin(&[1]), at(1, FAR)),
        (player(ME).reveal(&[1]), at(1, 1.0).only_for(Audience::Owner)),
    ]
}

/// Games in which entity 1 has never been, exists, and was refused.
fn pasts() -> [(&'static str, TestWorld); 3] {
    let mut refused = TestWorld::new(&world(), []);
    assert_eq!(refused.apply(changes([at(1, f64::NAN)], []), Packing::Now).unwrap().len(), 1);
    let existing = TestWorld::new(&world(), [at(1, 1.0)]);
    [("unknown", TestWorld::new(&world(), [])), ("existing", existing), ("refused", refused)]
}

fn shows(game: &mut TestWorld, entity: EntityUpdate) -> bool {
    game.update([entity]);
    game.me().holds(1)
}

#[test]
fn leaving_an_entity_out_ends_its_grants_but_not_those_that_wait() {
    for opens_stream in [false, true] {
        for (grant, entity) in grants() {
            for (past, mut game) in pasts() {
                if opens_stream {
                    game.reopen();
                }
                game.publish(Tick { full: true, ..changes([at(ME, 0.0)], [grant.clone()]) });
                assert!(!game.me().holds(1));
                let waits = opens_stream || past != "existing";
                assert_eq!(shows(&mut game, entity.clone()), waits, "{past}: {grant:?}");
            }
        }
    }
}

#[test]
fn a_grant_given_in_the_tick_of_a_removal_does_not_outlast_it() {
    for full in [false, true] {
        for (grant, successor) in grants() {
            for (past, mut game) in pasts() {
                let entities = [at(ME, 0.0), entity(1).removed()];
                game.publish(Tick { full, ..changes(entities, [grant.clone()]) });
                assert!(!shows(&mut game, successor.clone()), "{past}, full {full}: {grant:?}");
            }
        }
    }
}

#[test]
fn a_removal_drops_earlier_grants_whether_or_not_the_entity_existed() {
    for (grant, successor) in grants() {
        for (past, mut game) in pasts() {
            game.tick([], [grant.clone()]);
            game.update([entity(1).removed(), successor.clone()]);
            assert!(!game.me().holds(1), "{past}: {grant:?}");
        }
    }
}

#[test]
fn a_tick_that_removes_an_id_and_uses_it_again_can_grant_it_again() {
    for (grant, successor) in grants() {
        for (past, mut game) in pasts() {
            game.tick([entity(1).removed(), successor.clone()], [grant.clone()]);
            game.wait(PASS);
            assert!(game.me().holds(1), "{past}: {grant:?}");
        }
    }
}

#[test]
fn a_removal_drops_the_grants_to_its_id_but_not_hidden() {
    let cast = || [at(1, FAR), at(2, 1.0).only_for(Audience::Owner), at(3, 1.0).class(0)];
    let mut game = TestWorld::new(&world(), cast());
    game.tick([], [viewer(ME).pin(&[1]).reveal(&[2]).hide(&[3])]);
    assert_eq!(game.me().ids(), [ME, 1, 2]);
    game.update((1..=3).map(|id| entity(id).removed()).chain(cast()));
    assert_eq!(game.me().ids(), [ME]);
}
