//! Scores, ties and the limit over all classes.

use std::collections::BTreeSet;

use viewcast_core::Limits;
use viewcast_proto::World;

use crate::fixture::*;

/// Each entity has one more reason to be seen than standing 40 units away.
fn contenders(world: &World) -> TestWorld {
    let bonuses = [
        at(1, 40.0),
        at(2, 40.0).fighting(),
        at(3, 40.0).party(1),
        at(4, 40.0).guild(2),
        at(5, 40.0).with_priority(-7.5),
        at(6, 20.0),
        at(7, 40.0).party(2).guild(1),
        at(8, 40.0).fighting().party(1).guild(2).with_priority(1.0),
    ];
    TestWorld::new(world, [entity(ME).party(1).guild(2)].into_iter().chain(bonuses))
}

fn scores(game: &TestWorld) -> Vec<f64> {
    (1..=8).map(|id| game.explain(id).score.unwrap()).collect()
}

#[test]
fn the_score_adds_combat_party_guild_proximity_and_priority() {
    assert_eq!(scores(&contenders(&world())), [25.0, 145.0, 85.0, 55.0, 17.5, 37.5, 25.0, 236.0]);
}

#[test]
fn the_weights_can_be_set() {
    let world = tuned(|_, policy| {
        policy.combat_weight = Some(1.0);
        policy.party_weight = Some(2.0);
        policy.guild_weight = Some(4.0);
        policy.proximity_weight = Some(16.0);
    });
    assert_eq!(scores(&contenders(&world)), [8.0, 9.0, 10.0, 12.0, 0.5, 12.0, 8.0, 16.0]);
}

#[test]
fn the_budget_goes_to_the_highest_scores() {
    let mut game = contenders(&tuned(|classes, _| classes[0].budget = 3));
    let (party, ranked) = ([3, 8], [2, 4, 6]);
    let expected = BTreeSet::from_iter([ME].into_iter().chain(party).chain(ranked));
    assert_eq!(game.me().ids(), Vec::from_iter(expected));
}

#[test]
fn ties_go_by_distance() {
    let world =
        tuned(|classes, policy| (classes[0].budget, policy.proximity_weight) = (2, Some(0.0)));
    let mut game = TestWorld::new(&world, (1..=9).map(|id| at(id, 50.0 - id as f64)));
    assert_eq!(game.me().ids(), [ME, 8, 9]);
}

#[test]
fn everyone_in_a_crowd_on_one_tile_is_seen_by_someone_and_none_flickers() {
    let mut game = TestWorld::empty(&tuned(|classes, _| classes[0].budget = 20), Limits::default());
    game.tick((0..200).map(|id| at(id, 0.0)), (0..200).map(player));
    let mut seen = BTreeSet::new();
    for id in 0..200 {
        seen.extend(game.connect(id).ids().into_iter().filter(|&other| other != id));
        game.client(id).take();
    }
    assert_eq!(seen.len(), 200);
    game.wait(2 * PASS);
    assert!((0..200).all(|id| game.client(id).take().is_empty()));
}

#[test]
fn max_visible_cuts_the_worst_ranked_roots_over_all_classes() {
    let world = tuned(|_, policy| policy.max_visible = Some(5));
    let ranked = (1..=6).map(|id| at(id, id as f64).class(id as u32 % 2));
    let others = [entity(7).class(2), at(8, 0.0).parent(1)];
    let mut game = TestWorld::new(&world, ranked.chain(others));
    assert_eq!(game.me().ids(), [ME, 1, 2, 3, 7, 8]);
    game.tick([], [viewer(ME).pin(&[2, 4, 5, 6])]);
    assert_eq!(game.me().ids(), [ME, 2, 4, 5, 6, 7]);
}

#[test]
fn a_seated_avatar_takes_no_place_under_max_visible() {
    let world = tuned(|_, policy| policy.max_visible = Some(3));
    let roots = (1..=5).map(|id| at(id, id as f64));
    assert_eq!(
        TestWorld::new(&world, roots.chain([entity(ME).parent(1)])).me().ids(),
        [ME, 1, 2, 3]
    );
}
