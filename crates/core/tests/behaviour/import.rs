//! What clients get when their node misses ticks, and imports the owner's state instead.

use viewcast_core::{History, Limits};
use viewcast_proto::{Audience, Density, UpdateWorldRequest, World};

use crate::fixture::*;

/// An owner and a follower that have had the same ticks. Only the follower's client matters.
fn nodes(world: &World, entities: &[EntityUpdate]) -> [TestWorld; 2] {
    [(); 2].map(|()| TestWorld::new(world, entities.to_vec()))
}

fn import(follower: &mut TestWorld, owner: &TestWorld, history: History) {
    follower.now = follower.now.max(owner.now);
    follower.number = owner.number;
    follower.core.import(&owner.core.export(), history, follower.now).unwrap();
}

fn resync(follower: &mut TestWorld, owner: &TestWorld) -> Vec<Got> {
    import(follower, owner, History::Same);
    follower.me().take()
}

fn restarts(game: &mut TestWorld) -> Vec<bool> {
    game.me().snapshots.drain(..).map(|snapshot| snapshot.header.restart).collect()
}

#[test]
fn clients_get_only_what_differs() {
    let cast = [at(1, 1.0).yaw(1.0).block(PUBLIC, "same"), at(2, 2.0).block(PUBLIC, "old")];
    let [mut owner, mut follower] = nodes(&world(), &cast);
    assert_eq!(resync(&mut follower, &owner), []);

    owner.update([entity(2).block(PUBLIC, "new").event(1), at(3, 3.0)]);
    assert_eq!(resync(&mut follower, &owner), [Got::Update(2), Got::Enter(3)]);
    assert_eq!(follower.me().block(2, PUBLIC), Some("new"));
}

#[test]
fn whatever_moved_or_turned_teleports() {
    let [mut owner, mut follower] = nodes(&world(), &[at(1, 1.0), at(2, 2.0).yaw(0.0)]);
    owner.update([at(1, 1.5), entity(2).yaw(1.0)]);
    import(&mut follower, &owner, History::Same);
    let updates = follower.me().take_updates();
    assert_eq!(Vec::from_iter(updates.iter().map(|u| (u.id, u.teleport))), [(1, true), (2, true)]);
}

#[test]
fn what_was_removed_leaves_as_out_of_view_whatever_the_viewers_rights() {
    let cast = [at(1, 1.0), at(2, 2.0).only_for(Audience::Owner), entity(3).class(2), at(4, 900.0)];
    let [mut owner, mut follower] = nodes(&world(), &cast);
    for game in [&mut owner, &mut follower] {
        game.tick([], [viewer(ME).reveal(&[2]).pin(&[4])]);
        game.me().take();
    }
    owner.update((0..=4).map(|id| entity(id).removed()));
    // Once the removals are forgotten, references to these ids name whatever takes them next.
    owner.wait(600);
    owner.tick([], [player(ME).reveal(&[2]).pin(&[4])]);
    // Leaves go by handle, and entity 3 was seen before 2.
    assert_eq!(resync(&mut follower, &owner), [0, 1, 3, 2, 4].map(Got::OutOfView));

    follower.update([at(ME, 0.0), at(2, 2.0).only_for(Audience::Owner), at(4, 900.0)]);
    assert_eq!(follower.me().ids(), [ME, 2, 4], "the grants outlive the older holders");
}

#[test]
fn an_id_that_changed_hands_is_a_new_entity_only_within_one_history() {
    let [mut owner, mut follower] = nodes(&world(), &[at(1, 1.0)]);
    let [_, mut stranger] = nodes(&world(), &[at(1, 1.0)]);
    owner.update([entity(1).removed(), at(1, 1.0)]);
    assert_eq!(resync(&mut follower, &owner), [Got::OutOfView(1), Got::Enter(1)]);

    import(&mut stranger, &owner, History::Other);
    assert_eq!(stranger.me().take(), []);
    assert_eq!(resync(&mut stranger, &owner), [], "the generation was adopted");
}

#[test]
fn a_child_stays_when_it_has_left_a_parent_that_is_gone() {
    let cast = [at(1, 1.0), at(2, 0.0).parent(1), at(3, 0.0).parent(1)];
    let [mut owner, mut follower] = nodes(&world(), &cast);
    owner.update([at(2, 2.0).unrelated(), entity(1).removed()]);
    assert_eq!(
        resync(&mut follower, &owner),
        [Got::Update(2), Got::OutOfView(3), Got::OutOfView(1)]
    );
}

#[test]
fn new_rules_never_show_an_entity_as_it_was_before_it_was_hidden() {
    let world = tuned(|classes, _| classes[1].budget = 1);
    let [far, unrevealed, over_budget] =
        [at(1, 500.0), at(2, 2.0).only_for(Audience::Owner), at(3, 70.0).class(1)];
    let [mut owner, mut follower] =
        nodes(&world, &[far, unrevealed, over_budget, at(4, 4.0).class(1)]);
    assert_eq!(follower.me().ids(), [ME, 4]);

    owner.update([1, 3].map(|id| entity(id).only_for(Audience::Owner)));
    owner.tick([entity(2).in_space(1), entity(4).removed()], [viewer(ME).reveal(&[2])]);
    let classes = tuned(|classes, _| classes[0].range = Some(1000.0)).classes[..1].to_vec();
    owner.core.retune(&UpdateWorldRequest { classes, ..Default::default() }, owner.now).unwrap();
    assert_eq!(resync(&mut follower, &owner), [Got::OutOfView(4)]);
    assert_eq!(follower.core.declaration(), owner.core.declaration());
}

#[test]
fn a_viewer_keeps_the_body_that_its_avatar_had_last() {
    let cast = [at(1, 1.0), at(2, 500.0).only_for(Audience::Team).team(7)];
    let [mut owner, mut follower] = nodes(&world(), &cast);
    owner.update([at(ME, 501.0).team(7).removed()]);
    owner.tick([], [player(ME)]);
    resync(&mut follower, &owner);
    assert_eq!(follower.me().ids(), [2]);
}

#[test]
fn the_body_that_a_viewer_keeps_does_not_depend_on_slots() {
    let bodies = [[ME, 1], [1, ME]].map(|ids| {
        let mut game = TestWorld::empty(&world(), Limits::default());
        game.tick(ids.map(|id| at(id, 0.0)), [player(ME)]);
        game.update([entity(1).removed()]);
        game.tick([at(ME, 1.0).removed(), at(ME, 2.0).removed()], [player(ME)]);
        game.core.export().viewers[0].avatar_state
    });
    assert_eq!(bodies[0], bodies[1]);
}

#[test]
fn a_refused_spawn_is_still_secret_when_it_is_created() {
    let [mut owner, mut follower] = nodes(&world(), &[]);
    let secret = changes([at(1, f64::NAN).only_for(Audience::Owner)], []);
    owner.apply(secret, viewcast_core::Packing::Now).unwrap();
    resync(&mut follower, &owner);
    follower.update([at(1, 1.0), at(2, 2.0)]);
    assert_eq!(follower.me().ids(), [ME, 2]);
}

#[test]
fn crowds_are_counted_afresh() {
    let world = tuned(|_, policy| policy.density = Some(Density::default()));
    let crowd = |x| (1..=41).map(move |id| at(id, x));
    let [mut owner, mut follower] = nodes(&world, &Vec::from_iter(crowd(420.0)));
    owner.update(crowd(-420.0).chain([at(99, 420.0)]));
    [&mut owner, &mut follower].into_iter().for_each(TestWorld::pause);
    resync(&mut follower, &owner);
    for _ in 0..PASS {
        let ranges = (1..=41).chain([99]).map(|id| follower.explain(id).range.unwrap());
        assert_eq!(Vec::from_iter(ranges), [vec![40.0; 41], vec![80.0]].concat());
        follower.wait(1);
    }
}

#[test]
fn a_rotation_is_carried_exactly() {
    // With two largest components, the unpacked quaternion would be packed another way.
    let turned = |(id, [x, y, z, w]): (u64, [f32; 4])| EntityUpdate {
        rotation: Some(viewcast_proto::entity_update::Rotation::Orientation(
            viewcast_proto::Quat { x, y, z, w },
        )),
        ..at(id, 1.0)
    };
    let ties = [[0.5; 4], [1.0, 1.0, 0.0, 0.0], [-1.0, 0.0, 1.0, 1.0], [1.0, -1.0, 0.3, 0.1]];
    let cast = (1..).zip(ties).map(turned).chain([at(9, 1.0).yaw(std::f32::consts::PI)]);
    let [owner, mut follower] = nodes(&world(), &Vec::from_iter(cast));
    assert_eq!(resync(&mut follower, &owner), []);
    assert_eq!(follower.core.export(), owner.core.export());
}

#[test]
fn an_input_ack_in_the_state_is_delivered_as_in_a_tick() {
    let [owner, mut follower] = nodes(&world(), &[]);
    follower.me().inputs = 5;
    let mut acked = |sequence, connection| {
        let mut state = owner.core.export();
        state.viewers[0].update = Some(player(ME).ack(sequence, Some(connection)));
        follower.core.import(&state, History::Same, follower.now).unwrap();
        follower.me().replica.input_ack().map(|ack| ack.sequence)
    };
    assert_eq!([acked(4, 2), acked(6, 1), acked(4, 1)], [None, None, Some(4)]);
}

#[test]
fn the_timeline_restarts_when_the_owners_did_or_the_clock_goes_back() {
    let [mut owner, mut follower] = nodes(&world(), &[]);
    let [_, mut stranger] = nodes(&world(), &[]);
    owner.wait(5);
    import(&mut follower, &owner, History::Same);
    assert_eq!(restarts(&mut follower), [false]);

    owner.core.reopen(owner.core.declaration().clone(), owner.now);
    owner.number = 0;
    owner.tick([at(ME, 0.0)], [player(ME)]);
    owner.wait(10);
    import(&mut follower, &owner, History::Same);
    follower.wait(1);
    assert_eq!(restarts(&mut follower), [true, false]);

    import(&mut stranger, &owner, History::Other);
    stranger.wait(1);
    import(&mut stranger, &owner, History::Other);
    assert_eq!(restarts(&mut stranger), [false, false, true]);
}

#[test]
fn a_state_from_before_the_first_tick_empties_the_world() {
    let mut follower = TestWorld::new(&world(), [at(1, 1.0)]);
    follower.wait(5);
    follower.me().take();
    follower.me().ready = false;
    let owner = TestWorld::empty(&world(), Limits::default());
    import(&mut follower, &owner, History::Other);
    follower.pause();
    assert_eq!(follower.me().take(), [Got::OutOfView(ME), Got::OutOfView(1)]);
    assert_eq!(follower.core.export(), owner.core.export());

    follower.me().ready = true;
    follower.tick([at(ME, 0.0), at(2, 2.0)], [player(ME)]);
    assert_eq!((follower.me().ids(), restarts(&mut follower)), (vec![ME, 2], vec![true]));
}

#[test]
fn present_connections_are_told_once_of_missed_events_even_without_a_tick() {
    let mut game = TestWorld::new(&world(), []);
    game.pause();
    game.core.miss_events();
    game.connect(1);
    game.pause();
    assert_eq!((game.me().take(), game.client(1).take()), (vec![Got::Missed], vec![]));

    game.core.miss_events();
    game.me().ready = false;
    game.wait(2);
    assert_eq!(game.me().take(), [Got::Missed]);
}
