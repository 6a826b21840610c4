//! Nothing outlives what it belongs to, and a new entity inherits nothing.

use viewcast_core::{History, Limits, Packing};
use viewcast_proto::Audience;

use crate::fixture::*;

const CARRIER: u64 = 1;
const CHILD: u64 = 2;
const GRANDCHILD: u64 = 3;
/// How long a stray update is refused, at 20 Hz.
const TOMBSTONE_TICKS: usize = 600;

fn family(audience: Audience) -> [EntityUpdate; 3] {
    [
        at(CARRIER, 1.0).only_for(audience),
        at(CHILD, 0.0).parent(CARRIER),
        at(GRANDCHILD, 0.0).parent(CHILD),
    ]
}

fn chest() -> EntityUpdate {
    at(CARRIER, 2.0).class(1)
}

/// The entity and field of each of the tick's rejections.
fn rejected(game: &mut TestWorld, tick: Tick) -> Vec<(u64, String)> {
    let rejections = game.apply(tick, Packing::Now).unwrap().into_iter();
    rejections.map(|rejection| (rejection.entity.unwrap(), rejection.field)).collect()
}

#[test]
fn a_removal_takes_the_descendants_with_their_last_events() {
    let mut game = TestWorld::new(&world(), family(Audience::Everyone));
    game.update([entity(CARRIER).removed(), entity(GRANDCHILD).event(1)]);
    let leaves = [GRANDCHILD, CHILD, CARRIER].map(Got::Removed);
    assert_eq!(game.me().take(), [&[Got::Event(GRANDCHILD, 1)][..], &leaves].concat());
    assert_eq!(game.core.entity_count(), 1);
}

#[test]
fn ten_thousand_removed_parents_leave_no_orphans() {
    let parents = || (1..=10_000).map(|index| 3 * index);
    let cast = |id| [at(id, 900.0), at(id + 1, 0.0).parent(id), at(id + 2, 0.0).parent(id + 1)];
    let mut game = TestWorld::new(&world(), parents().flat_map(cast));
    game.update(parents().map(|id| entity(id).removed()));
    assert_eq!(game.core.entity_count(), 1);
}

#[test]
fn an_ids_next_holder_inherits_no_child_whatever_the_order() {
    let words = [entity(CHILD).event(1), at(GRANDCHILD, 1.0).event(2).removed()];
    let repeats = || at(CHILD, 0.0).parent(CARRIER).team(7).event(3);
    for word in words.into_iter().chain([repeats(), repeats().class(0).removed()]) {
        for place in 0..=2 {
            let mut game = TestWorld::new(&world(), family(Audience::Team));
            let mut updates = vec![entity(CARRIER).removed(), chest()];
            updates.insert(place, word.clone());
            game.update(updates);
            game.wait(PASS);
            assert_eq!(game.me().take(), [Got::Enter(CARRIER)], "{word:?} at {place}");
            assert_eq!(game.core.entity_count(), 2);
        }
    }
}

#[test]
fn an_ids_later_holder_inherits_no_child() {
    let mut game = TestWorld::new(&world(), family(Audience::Team));
    game.update([entity(CARRIER).removed()]);
    game.update([chest()]);
    assert_eq!(game.me().take(), [Got::Enter(CARRIER)]);
}

#[test]
fn a_child_that_the_tick_moves_elsewhere_stays() {
    for moved in [at(CHILD, 5.0).unrelated(), entity(CHILD).parent(ME)] {
        for place in 0..=1 {
            let mut game = TestWorld::new(&world(), family(Audience::Everyone));
            let mut updates = vec![entity(CARRIER).removed()];
            updates.insert(place, moved.clone());
            game.update(updates);
            assert_eq!(
                game.me().take_without_updates(),
                [Got::Removed(CARRIER)],
                "{moved:?} at {place}"
            );
            assert_eq!(game.me().ids(), [ME, CHILD, GRANDCHILD]);
        }
    }
}

#[test]
fn a_child_that_is_stated_anew_after_the_removal_is_the_next_holders() {
    for place in 1..=2 {
        let mut game = TestWorld::new(&world(), family(Audience::Team));
        let mut updates = vec![entity(CARRIER).removed(), chest()];
        updates.insert(place, entity(CHILD).class(0).parent(CARRIER));
        game.update(updates);
        assert_eq!(game.me().take(), [CARRIER, CHILD, GRANDCHILD].map(Got::Enter));
    }
}

#[test]
fn a_child_waits_for_a_parent_until_that_id_is_removed() {
    for is_removed in [false, true] {
        let mut game = TestWorld::new(&world(), [at(CHILD, 0.0).parent(CARRIER)]);
        game.update(is_removed.then(|| entity(CARRIER).removed()));
        game.update([chest()]);
        assert_eq!(game.me().holds(CHILD), !is_removed);
    }
}

#[test]
fn a_child_that_comes_after_its_secret_parents_removal_does_not_wait() {
    let mut game = TestWorld::new(&world(), [at(CARRIER, 1.0).only_for(Audience::Team)]);
    game.update([entity(CARRIER).removed()]);
    let late = changes([at(CHILD, 0.0).class(1).parent(CARRIER)], []);
    assert_eq!(rejected(&mut game, late), [(CHILD, "relations.parent".into())]);
    game.update([chest()]);
    assert_eq!(game.me().take(), [Got::Enter(CARRIER)]);
}

#[test]
fn a_refused_child_goes_with_its_parent() {
    let mut game = TestWorld::new(&world(), [at(CARRIER, 1.0).only_for(Audience::Team)]);
    assert_eq!(rejected(&mut game, changes([entity(CHILD).parent(CARRIER)], [])).len(), 1);
    game.update([entity(CARRIER).removed(), chest()]);
    assert_eq!(rejected(&mut game, changes([at(CHILD, 0.0)], [])), [(CHILD, "id".into())]);
    assert_eq!(game.me().ids(), [ME, CARRIER]);
}

/// Entities that [`ME`] may not see, and that an update with only a position would show.
fn secrets() -> [EntityUpdate; 4] {
    let secret = || at(CHILD, 1.0);
    [
        secret().only_for(Audience::Owner),
        secret().only_for(Audience::Team),
        secret().parent(404),
        secret().in_space(9),
    ]
}

#[test]
fn a_stray_update_does_not_bring_a_secret_entity_back() {
    let left_out = Tick { full: true, ..changes([at(ME, 0.0)], [player(ME)]) };
    for removal in [changes([entity(CHILD).removed()], []), left_out] {
        for secret in secrets() {
            let mut game = TestWorld::new(&world(), [secret.clone()]);
            game.publish(removal.clone());
            let stray = changes([at(CHILD, 2.0).block(PUBLIC, "loot").event(1)], []);
            assert_eq!(rejected(&mut game, stray), [(CHILD, "id".into())], "{secret:?}");
            assert_eq!((game.me().take(), game.core.entity_count()), (vec![], 1));
        }
    }
}

#[test]
fn tidying_a_hidden_list_shows_neither_the_removed_entity_nor_a_stray() {
    let mut game = TestWorld::new(&world(), []);
    game.tick([at(1, 1.0)], [viewer(ME).hide(&[1])]);
    game.tick([entity(1).event(1).removed()], [viewer(ME).hide(&[])]);
    assert_eq!(rejected(&mut game, changes([at(1, 2.0)], [])), [(1, "id".into())]);
    assert_eq!(game.me().take(), []);
}

#[test]
fn an_id_that_is_taken_off_hidden_with_no_entity_hides_no_later_one() {
    let mut game = TestWorld::new(&world(), []);
    game.tick([], [viewer(ME).hide(&[1])]);
    game.tick([entity(1).removed()], [viewer(ME).hide(&[])]);
    game.update([at(1, 1.0).event(1).removed()]);
    assert_eq!(game.me().take(), [Got::Enter(1), Got::Event(1, 1), Got::Removed(1)]);
}

#[test]
fn a_stale_list_does_not_reveal_the_ids_next_holder() {
    let secret = || at(1, 1.0).only_for(Audience::Owner);
    let mut game = TestWorld::new(&world(), [secret()]);
    game.update([entity(1).removed()]);
    game.tick([], [viewer(ME).reveal(&[1, 9])]);
    game.update([secret(), at(9, 1.0).only_for(Audience::Owner)]);
    assert_eq!(game.me().take(), [Got::Enter(9)]);
}

#[test]
fn a_removal_in_a_full_tick_need_not_repeat_the_audience() {
    let mut game = TestWorld::new(&world(), [at(1, 1.0).only_for(Audience::Owner)]);
    let entities = [at(ME, 0.0), at(1, 2.0).event(1).removed()];
    game.publish(Tick { full: true, ..changes(entities, [player(ME)]) });
    assert_eq!(game.me().take(), []);
}

#[test]
fn a_game_that_restarts_may_use_any_id_but_one_that_reconnects_may_not() {
    for restarts in [false, true] {
        let mut game = TestWorld::new(&world(), family(Audience::Team));
        game.update([entity(GRANDCHILD).removed()]);
        game.reopen();
        game.number *= u64::from(!restarts);
        game.tick([at(ME, 0.0)], [player(ME)]);
        let rejections = rejected(&mut game, changes([at(CHILD, 1.0), at(GRANDCHILD, 1.0)], []));
        assert_eq!(
            (rejections.len(), game.me().ids().len()),
            if restarts { (0, 3) } else { (2, 1) }
        );
    }
}

#[test]
fn naming_a_class_or_an_audience_uses_the_id_again() {
    for spawn in [at(CHILD, 2.0).class(0), at(CHILD, 2.0).only_for(Audience::Everyone)] {
        for secret in secrets() {
            let mut game = TestWorld::new(&world(), [secret]);
            game.update([entity(CHILD).removed(), spawn.clone()]);
            game.update([entity(CHILD).removed()]);
            game.update([at(CHILD, 3.0)]);
            assert_eq!(game.me().x(CHILD), 3.0);
        }
    }
}

#[test]
fn a_full_tick_states_an_entity_whole_and_so_is_no_stray() {
    let mut game = TestWorld::new(&world(), [at(CHILD, 1.0).only_for(Audience::Owner)]);
    game.update([entity(CHILD).removed()]);
    game.publish(Tick { full: true, ..changes([at(ME, 0.0), at(CHILD, 2.0)], [player(ME)]) });
    assert!(game.me().holds(CHILD));
}

#[test]
fn strays_are_refused_until_none_has_come_for_thirty_seconds_on_every_node() {
    for (pause, is_refused) in [(TOMBSTONE_TICKS - 1, true), (TOMBSTONE_TICKS, false)] {
        let [mut owner, mut follower] = [(); 2].map(|()| TestWorld::new(&world(), secrets()));
        owner.update([entity(CHILD).removed()]);
        owner.wait(TOMBSTONE_TICKS - 1);
        assert_eq!(rejected(&mut owner, changes([at(CHILD, 2.0)], [])).len(), 1);
        follower.core.import(&owner.core.export(), History::Same, owner.now).unwrap();
        follower.now = owner.now;
        follower.number = owner.number;
        for mut node in [owner, follower] {
            node.wait(pause);
            let rejections = rejected(&mut node, changes([at(CHILD, 2.0)], []));
            assert_eq!((rejections.len() == 1, node.me().holds(CHILD)), (is_refused, !is_refused));
        }
    }
}

#[test]
fn a_world_remembers_as_many_removed_ids_as_it_may_have_entities() {
    let mut game = TestWorld::limited(&world(), Limits { entities: 5, ..Limits::default() }, []);
    for id in 1..=20 {
        game.update([at(id, 1.0).only_for(Audience::Owner).removed()]);
    }
    let remembered = game.core.export().tombstones.into_iter().map(|tombstone| tombstone.id);
    assert_eq!(Vec::from_iter(remembered), [16, 17, 18, 19, 20]);
}

#[test]
fn leaving_a_parent_needs_a_position() {
    let mut game = TestWorld::new(&world(), family(Audience::Team));
    let rejections = rejected(&mut game, changes([entity(CHILD).team(7)], []));
    assert_eq!(rejections, [(CHILD, "relations.parent".into())]);
    game.wait(PASS);
    assert_eq!(game.me().take(), []);
    game.update([at(CHILD, 5.0).team(7)]);
    assert_eq!(game.me().take(), [CHILD, GRANDCHILD].map(Got::Enter));
}

#[test]
fn what_leaves_its_parent_stays_in_that_space_unless_it_names_another() {
    let dropped = || at(GRANDCHILD, 5.0).unrelated();
    for (update, is_seen) in [(dropped(), false), (dropped().in_space(0), true)] {
        let mut game = TestWorld::new(&world(), family(Audience::Everyone));
        game.update([entity(CARRIER).in_space(9)]);
        game.update([update]);
        assert_eq!(game.me().holds(GRANDCHILD), is_seen);
    }
}

#[test]
fn ownership_ends_with_the_viewer_unless_it_is_given_again() {
    let stash = || at(1, 1.0).owner(9).block(OWNER, "gold");
    let join = viewer(9).look_from(point(0.0, 0.0, 0.0), 0);
    for (same_tick, later) in [(None, None), (Some(stash()), None), (None, Some(stash()))] {
        let is_given = same_tick.is_some() || later.is_some();
        let mut game = TestWorld::new(&world(), [stash()]);
        game.tick([], [join.clone()]);
        game.tick(same_tick, [ViewerUpdate { remove: true, ..viewer(9) }]);
        game.tick(later, [join.clone()]);
        assert_eq!(game.connect(9).block(1, OWNER), is_given.then_some("gold"));
    }
}
