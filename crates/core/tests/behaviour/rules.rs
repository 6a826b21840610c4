//! The rule table, row by row. Each row is shown to win over the ones below it.

use viewcast_proto::{Audience, Rule};

use crate::fixture::*;

const FAR: f64 = 5_000.0;

#[track_caller]
fn assert_verdict(game: &mut TestWorld, id: u64, rule: Rule, seen: bool) {
    let explained = game.explain(id);
    assert_eq!((explained.rule(), explained.visible), (rule, seen), "{}", explained.summary);
    assert_eq!(game.me().holds(id), seen);
}

#[test]
fn the_avatar_and_its_ancestors_are_seen_whatever_else_applies() {
    let ship = at(2, FAR).only_for(Audience::Owner).in_space(3);
    let mut game = TestWorld::new(&world(), [ship, at(1, 1.0).parent(2), entity(ME).parent(1)]);
    game.tick([], [viewer(ME).hide(&[ME, 1, 2]).look_from(point(0.0, 0.0, 0.0), 0)]);
    [ME, 1, 2].into_iter().for_each(|id| assert_verdict(&mut game, id, Rule::Avatar, true));
    assert_eq!(game.me().replica.avatar().map(|it| it.id), Some(ME));
}

#[test]
fn hidden_wins_over_every_grant_in_its_own_tick() {
    let mut game = TestWorld::new(&world(), [at(1, 1.0).owner(ME), entity(2).class(2)]);
    game.tick([entity(1).event(1)], [viewer(ME).hide(&[1, 2]).pin(&[1]).reveal(&[1]).follow(1)]);
    assert_eq!(game.me().take(), [Got::OutOfView(1), Got::OutOfView(2)]);
    assert_verdict(&mut game, 1, Rule::Hidden, false);
    game.tick([], [viewer(ME).hide(&[])]);
    assert_eq!(game.me().ids(), [ME, 1, 2]);
}

#[test]
fn an_audience_admits_the_team_or_the_owner() {
    let for_team = |id| at(id, 1.0).only_for(Audience::Team);
    let for_owner = |id| at(id, 1.0).only_for(Audience::Owner);
    let mut game = TestWorld::new(&world(), [entity(ME).team(1)]);
    let team = [for_team(1).team(1), for_team(2).team(2).owner(ME), for_team(3).team(2)];
    let owned = [for_owner(4).owner(ME), for_owner(5).team(1).owner(9), for_team(6)];
    game.tick(team.into_iter().chain(owned), [viewer(ME).pin(&[3])]);
    assert_eq!(game.me().ids(), [ME, 1, 2, 4]);
    assert_verdict(&mut game, 3, Rule::Audience, false);

    game.tick([], [viewer(ME).on_team(2)]);
    assert_eq!(game.me().ids(), [ME, 2, 3, 4]);
}

#[test]
fn revealing_shows_the_entity_in_range_and_unlocks_nothing() {
    let spy = |id, x| at(id, x).only_for(Audience::Owner).block(PUBLIC, "hat").block(TEAM, "plan");
    let mut game = TestWorld::new(&world(), [spy(1, 1.0), spy(2, FAR)]);
    game.tick([entity(1).event(1).event_for(2, Audience::Team)], [viewer(ME).reveal(&[1, 2])]);
    assert_eq!(game.me().take(), [Got::Enter(1), Got::Event(1, 1)]);
    let me = game.me();
    assert_eq!((me.block(1, PUBLIC), me.block(1, TEAM)), (Some("hat"), None));
}

#[test]
fn a_child_is_seen_as_its_parent_is_and_takes_no_budget() {
    let world = tuned(|classes, _| classes[0].budget = 1);
    let mut game = TestWorld::new(&world, []);
    let near = [at(3, FAR).parent(2).in_space(9), at(2, FAR).parent(1), at(1, 1.0)];
    let far = [at(4, FAR), at(5, 0.0).parent(4).class(2), at(6, 0.0).parent(404)];
    game.tick(near.into_iter().chain(far), [viewer(ME).pin(&[5, 6])]);
    assert_eq!(game.me().take(), [1, 2, 3].map(Got::Enter));
    assert_eq!((game.me().entity(3).parent, game.me().x(3)), (Some(2), FAR));
    assert_verdict(&mut game, 3, Rule::Parent, true);
    [5, 6].into_iter().for_each(|id| assert_verdict(&mut game, id, Rule::Parent, false));

    game.update([entity(1).removed()]);
    assert_eq!(game.me().take(), [3, 2, 1].map(Got::Removed));
}

#[test]
fn an_everywhere_class_needs_no_position_space_or_budget() {
    let world = tuned(|classes, _| classes[2].budget = 1);
    let mut game = TestWorld::new(&world, [entity(1).class(2), at(2, FAR).class(2).in_space(9)]);
    [1, 2].into_iter().for_each(|id| assert_verdict(&mut game, id, Rule::Everywhere, true));
    assert_eq!(game.me().entity(1).position, None);
}

#[test]
fn spaces_never_see_one_another() {
    let mut game = TestWorld::new(&world(), [at(1, 1.0), at(2, 1.0).in_space(9)]);
    game.tick([], [viewer(ME).pin(&[2])]);
    assert_verdict(&mut game, 2, Rule::Space, false);
    game.update([entity(ME).in_space(9)]);
    assert_eq!(game.me().ids(), [ME, 2]);
    assert!(game.me().take_updates().iter().any(|update| update.id == ME && update.teleport));
}

#[test]
fn pinned_and_followed_entities_ignore_range_and_budget() {
    let world = tuned(|classes, _| classes[0].budget = 1);
    let mut game = TestWorld::new(&world, [at(1, FAR), at(2, -FAR), at(3, 1.0 - FAR), at(4, 1.0)]);
    game.tick([], [viewer(ME).pin(&[1]).follow(2)]);
    assert_eq!(game.me().ids(), [ME, 1, 2, 3]);
    [1, 2].into_iter().for_each(|id| assert_verdict(&mut game, id, Rule::Pinned, true));
}

#[test]
fn range_is_in_three_dimensions_and_stretches_once_seen() {
    let above = entity(3).to(point(0.0, 81.0, 0.0));
    let mut game = TestWorld::new(&world(), [at(1, 80.0), at(2, 80.02), above]);
    assert_eq!(game.me().ids(), [ME, 1]);
    assert_verdict(&mut game, 3, Rule::Range, false);
    for (x, seen) in [(100.0, true), (100.02, false), (90.0, false), (80.0, true)] {
        game.update([at(1, x)]);
        game.wait(PASS - 1);
        assert_eq!(game.me().holds(1), seen, "at {x}");
    }
}

#[test]
fn an_entity_has_its_own_range_and_a_viewer_its_own_scale() {
    let ranged = [at(1, FAR).with_range(1e6), at(2, 50.0).with_range(10.0), at(3, 150.0)];
    let mut game = TestWorld::new(&world(), ranged);
    assert_eq!(game.me().ids(), [ME, 1]);
    game.tick([entity(1).with_range(0.0)], [viewer(ME).zoom(2.0)]);
    assert_eq!(game.me().ids(), [ME, 3]);
}

#[test]
fn the_party_takes_no_budget_but_obeys_range() {
    let world = tuned(|classes, _| classes[0].budget = 1);
    let party = [entity(ME), at(1, 70.0), at(2, 75.0), at(3, FAR)].map(|member| member.party(4));
    let mut game = TestWorld::new(&world, party.into_iter().chain([at(4, 10.0), at(5, 20.0)]));
    assert_eq!(game.me().ids(), [ME, 1, 2, 4]);
    assert_verdict(&mut game, 1, Rule::Party, true);
    assert_verdict(&mut game, 3, Rule::Range, false);
}

#[test]
fn a_budget_admits_the_best_and_keeps_them_a_little_longer() {
    let world = tuned(|classes, _| classes[0].budget = 4);
    let mut game = TestWorld::new(&world, (1..=6).map(|id| at(id, 10.0 * id as f64)));
    assert_verdict(&mut game, 4, Rule::Budget, true);
    assert_verdict(&mut game, 5, Rule::Budget, false);
    game.update([at(7, 1.0)]);
    assert_eq!(game.me().take(), [Got::Enter(7)]);
    game.update([at(8, 2.0)]);
    assert_eq!(game.me().ids(), [ME, 1, 2, 3, 7, 8]);
}

#[test]
fn a_camera_moves_the_viewpoint_and_grants_nothing() {
    let secret = at(2, FAR).only_for(Audience::Team).team(1);
    let mut game =
        TestWorld::new(&world(), [at(1, 1.0), secret, at(3, FAR), at(4, 0.0).in_space(9)]);
    game.tick([], [viewer(ME).follow(2)]);
    assert_eq!(game.me().ids(), [ME, 1]);
    game.tick([], [viewer(ME).follow(3)]);
    assert_eq!(game.me().ids(), [ME, 3]);
    game.tick([], [viewer(ME).look_from(point(0.0, 0.0, 0.0), 9)]);
    assert_eq!(game.me().ids(), [ME, 4]);
    game.tick([], [viewer(ME).look_from_avatar()]);
    assert_eq!(game.me().ids(), [ME, 1]);
}

#[test]
fn a_viewer_that_loses_its_avatar_keeps_its_place_and_groups() {
    let ally = at(1, FAR).only_for(Audience::Team).team(1);
    let mut game = TestWorld::new(&world(), [at(ME, FAR).team(1), ally]);
    game.update([entity(ME).removed(), at(ME, 0.0)]);
    game.wait(PASS);
    assert_eq!((game.me().ids(), game.me().replica.avatar().map(|it| it.id)), (vec![1], None));
}

#[test]
fn a_respawn_takes_the_old_vehicle_out_of_sight() {
    let mut game =
        TestWorld::new(&world(), [at(1, 1.0).only_for(Audience::Owner), entity(ME).parent(1)]);
    game.tick([entity(ME).removed(), at(ME, 0.0).class(0)], [player(ME)]);
    game.me().take();
    game.update([at(1, 2.0).event(1)]);
    assert!(game.me().take().iter().all(|got| *got == Got::OutOfView(1)));
    assert_eq!(game.me().ids(), [ME]);
}

#[test]
fn an_undeclared_viewer_sees_nothing_and_a_placeless_one_only_what_needs_no_range() {
    let mut game = TestWorld::new(&world(), [entity(1).class(2), at(2, 1.0), at(3, FAR)]);
    assert!(game.connect(9).replica.is_empty() && !game.client(9).replica.is_synced());
    game.tick([], [viewer(9).pin(&[3])]);
    assert_eq!((game.client(9).ids(), game.client(9).replica.is_synced()), (vec![1, 3], true));
}
