//! A camera gives away nothing about what it follows.

use viewcast_core::History;
use viewcast_proto::Audience;

use crate::fixture::*;

const ROGUE: u64 = 1;
const MOUNT: u64 = 2;
/// These are landmarks, and each one's id is also its position.
const START: u64 = 1_000;
const END: u64 = 2_000;

/// The camera follows a rogue on a mount at [`START`].
fn game() -> TestWorld {
    let landmarks = [START, END].map(|id| at(id, id as f64));
    let riders = [at(MOUNT, START as f64), at(ROGUE, 0.0).parent(MOUNT)];
    let mut game = TestWorld::new(&world(), landmarks.into_iter().chain(riders));
    game.tick([], [viewer(ME).follow(ROGUE)]);
    assert_eq!(game.me().ids(), [ME, ROGUE, MOUNT, START]);
    game
}

fn landmarks(game: &mut TestWorld) -> Vec<u64> {
    game.wait(PASS);
    game.me().ids().into_iter().filter(|&id| id >= START).collect()
}

fn flee() -> EntityUpdate {
    at(MOUNT, END as f64).teleported()
}

#[test]
fn it_stays_where_it_last_saw_the_entity_until_it_sees_it_again() {
    for id in [ROGUE, MOUNT] {
        let by_audience = [Audience::Team, Audience::Everyone].map(|it| entity(id).only_for(it));
        let by_list = [viewer(ME).hide(&[id]), viewer(ME).hide(&[])];
        for [mut vanish, appear] in
            [by_audience.map(|it| changes([it], [])), by_list.map(|it| changes([], [it]))]
        {
            let mut game = game();
            vanish.entities.push(flee());
            game.publish(vanish);
            assert_eq!(landmarks(&mut game), [START]);
            game.publish(appear);
            assert_eq!(landmarks(&mut game), [END]);
        }
    }
}

#[test]
fn only_a_removal_in_its_sight_sends_it_back_to_the_avatar() {
    for (audience, expected) in [(Audience::Everyone, vec![]), (Audience::Team, vec![START])] {
        let mut game = game();
        game.update([entity(ROGUE).only_for(audience)]);
        game.update([entity(ROGUE).removed()]);
        assert_eq!(landmarks(&mut game), expected);
    }
}

#[test]
fn naming_the_entity_again_does_not_move_it() {
    let mut game = game();
    game.update([flee().only_for(Audience::Team)]);
    game.tick([], [viewer(ME).follow(ROGUE)]);
    assert_eq!(landmarks(&mut game), [START]);
}

#[test]
fn a_node_that_missed_the_stealth_has_it_in_the_same_place() {
    let [mut owner, mut follower] = [game(), TestWorld::new(&world(), [])];
    owner.update([flee().only_for(Audience::Team)]);
    follower.core.import(&owner.core.export(), History::Other, owner.now).unwrap();
    assert_eq!(follower.me().ids(), [ME, START]);
}
