//! A bad value is skipped and reported by name, and the rest of its tick applies.

use viewcast_core::Packing;
use viewcast_proto::entity_update::Rotation;
use viewcast_proto::{Audience, GameEvent, Motions, Quat, Rejection};

use crate::fixture::*;

const BYSTANDER: u64 = 99;

fn original() -> EntityUpdate {
    at(1, 5.0).yaw(1.0).class(1).with_priority(3.0).with_range(50.0).block(PUBLIC, "kept")
}

fn game() -> TestWorld {
    TestWorld::new(&world(), [original()])
}

/// Applies the tick with a good spawn after it, and returns its one rejection.
#[track_caller]
fn rejection(game: &mut TestWorld, mut tick: Tick) -> Rejection {
    tick.entities.push(at(BYSTANDER, 1.0));
    let rejections = game.apply(tick, Packing::Now).unwrap();
    let [rejection] = rejections.try_into().expect("one rejection");
    assert!(game.me().holds(BYSTANDER) && !rejection.reason.is_empty());
    rejection
}

/// Returns copies of the update, each with one bad field and that field's name.
fn faults(update: &EntityUpdate) -> Vec<(&'static str, EntityUpdate)> {
    let good = || update.clone();
    let no_length = Some(Rotation::Orientation(Quat::default()));
    vec![
        ("position", good().to(point(0.0, f64::NAN, 0.0))),
        ("position", good().to(point(f64::INFINITY, 0.0, 0.0))),
        ("position", good().to(point(0.0, 0.0, -3e13))),
        ("yaw", good().yaw(f32::NAN)),
        ("orientation", EntityUpdate { rotation: no_length, ..good() }),
        ("class_id", good().class(7)),
        ("blocks", good().block(7, "undeclared")),
        ("blocks", good().block(64, "out of range")),
        ("cleared_blocks", EntityUpdate { cleared_blocks: vec![u32::MAX], ..good() }),
        ("priority", good().with_priority(f32::INFINITY)),
        ("range", good().with_range(-1.0)),
        ("range", good().with_range(f64::NAN)),
        ("relations.parent", good().parent(1)),
    ]
}

#[test]
fn a_refused_value_keeps_the_previous_one_in_a_full_tick_too() {
    for (full, update) in [(false, entity(1)), (true, original())] {
        for (field, update) in faults(&update.event(1)) {
            let mut game = game();
            let state = |game: &mut TestWorld| {
                let explained = game.explain(1);
                (game.me().entity(1).clone(), explained.range, explained.score)
            };
            let before = state(&mut game);
            let tick = Tick { full, ..changes([at(ME, 0.0), update], [player(ME)]) };
            let rejection = rejection(&mut game, tick);
            assert_eq!((rejection.entity, rejection.field.as_str()), (Some(1), field));
            assert_eq!(state(&mut game), before, "{field}");
            assert!(game.me().take().contains(&Got::Event(1, 1)), "{field}");
        }
    }
}

#[test]
fn a_new_entity_without_a_usable_position_class_or_parent_is_not_created() {
    let cases = [
        ("position", entity(2)),
        ("position", entity(2).parent(1)),
        ("position", at(2, f64::NAN)),
        ("class_id", at(2, 1.0).class(7)),
        ("relations.parent", at(2, 1.0).parent(2)),
    ];
    for (field, update) in cases {
        let mut game = game();
        let rejection = rejection(&mut game, changes([update.event(1)], []));
        assert_eq!((rejection.entity, rejection.field.as_str()), (Some(2), field));
        assert!(rejection.reason.ends_with("the entity was not created"), "{rejection:?}");
        assert_eq!((game.me().take(), game.core.entity_count()), (vec![Got::Enter(BYSTANDER)], 3));
    }
}

#[test]
fn a_full_tick_that_gives_an_entity_no_position_says_that_it_was_removed() {
    let mut game = game();
    let full = Tick { full: true, ..changes([at(ME, 0.0), entity(1)], [player(ME)]) };
    let rejection = rejection(&mut game, full);
    assert!(rejection.reason.ends_with("the entity was removed"), "{rejection:?}");
    assert_eq!(game.me().ids(), [ME, BYSTANDER]);
}

#[test]
fn a_bad_row_of_motions_spoils_no_other() {
    let cases = [
        ("motions.ids", 404, 6.0, 0.0, 5.0),
        ("motions.positions", 1, f64::NAN, 0.0, 5.0),
        ("motions.yaws", 1, 6.0, f32::NAN, 6.0),
    ];
    for (field, id, x, yaw, shown) in cases {
        let mut game = game();
        let positions = vec![x, 0.0, 0.0, 2.0, 0.0, 0.0];
        let motions =
            Motions { ids: vec![id, ME], positions, yaws: vec![yaw, 0.0], ..Motions::default() };
        let rejection = rejection(&mut game, Tick { motions: Some(motions), ..Tick::default() });
        assert_eq!((rejection.entity, rejection.field.as_str()), (Some(id), field));
        assert_eq!((game.me().x(1), game.me().x(ME)), (shown, 2.0));
    }
}

#[test]
fn a_cycle_or_a_ninth_ancestor_is_refused_with_its_position() {
    let chain = || (2..=9).map(|id| at(id, 0.0).parent(id - 1));
    for (child, parent) in [(1, 5), (20, 9), (1, 20)] {
        let mut game =
            TestWorld::new(&world(), [original(), at(20, 5.0)].into_iter().chain(chain()));
        assert!(game.me().holds(9));
        let update = at(child, 0.5).parent(parent).owner(ME).block(OWNER, "mine");
        assert_eq!(rejection(&mut game, changes([update], [])).field, "relations.parent");
        assert_eq!((game.me().entity(child).parent, game.me().x(child)), (None, 5.0));
        assert_eq!(game.me().block(child, OWNER), Some("mine"));
    }
}

#[test]
fn an_unknown_audience_means_nobody() {
    for audience in [Audience::Unspecified.into(), 4, -1].map(Some) {
        let mut game = game();
        let event = GameEvent { audience, ..GameEvent::default() };
        let update = EntityUpdate { events: vec![event], ..entity(1).owner(ME) };
        assert_eq!(rejection(&mut game, changes([update], [])).field, "events.audience");
        assert_eq!(game.me().take(), [Got::Enter(BYSTANDER)]);

        let update = EntityUpdate { audience, ..entity(1) };
        assert_eq!(rejection(&mut game, changes([update], [])).field, "audience");
        assert_eq!(game.me().take(), [Got::OutOfView(1)]);
    }
}

#[test]
fn a_viewers_bad_value_names_the_viewer() {
    let cases = [
        ("camera.position", viewer(ME).look_from(point(f64::NAN, 0.0, 0.0), 7)),
        ("settings.range_scale", viewer(ME).zoom(f64::NAN)),
        ("settings.range_scale", viewer(ME).zoom(-1.0)),
    ];
    for (field, update) in cases {
        let mut game = game();
        let rejection = rejection(&mut game, changes([], [update.message(1)]));
        assert_eq!((rejection.viewer, rejection.field.as_str()), (Some(ME), field));
        assert_eq!(game.me().take(), [Got::Enter(BYSTANDER), Got::Message(1)]);
    }
}

#[test]
fn rejections_are_capped_and_the_rest_counted() {
    let ragdoll = (100..1_600).map(|id| at(id, f64::NAN));
    let rejections = game().apply(changes(ragdoll, []), Packing::Now).unwrap();
    assert_eq!(rejections.len(), 1_001);
    assert!(rejections[1_000].reason.contains("500"), "{:?}", rejections[1_000]);
}

#[test]
fn a_refused_spawn_stays_secret_even_after_its_removal_or_a_full_tick() {
    let full = Tick { full: true, ..changes([at(ME, 0.0)], [player(ME)]) };
    let cases =
        [(Tick::default(), false), (changes([entity(2).removed()], []), true), (full, true)];
    for (between, is_forgotten) in cases {
        let mut game = game();
        rejection(&mut game, changes([at(2, f64::NAN).only_for(Audience::Owner)], []));
        game.publish(between);
        let rejections = game.apply(changes([at(2, 1.0)], []), Packing::Now).unwrap();
        assert_eq!((rejections.len() == 1, game.me().holds(2)), (is_forgotten, false));
        game.update([at(2, 1.0).class(0)]);
        assert_eq!(game.me().holds(2), is_forgotten);
    }
}

#[test]
fn a_position_that_is_given_and_spoilt_in_one_tick_is_sent_whole() {
    let mut game = TestWorld::new(&world(), [entity(2).class(2)]);
    rejection(
        &mut game,
        changes([at(2, 5.0), at(2, f64::NAN).in_space(1)], [player(ME).pin(&[2])]),
    );
    assert_eq!(game.me().x(2), 5.0);
    game.update([at(2, 7.0)]);
    assert_eq!(game.me().x(2), 7.0);
}

#[test]
fn an_old_position_is_not_carried_into_a_new_space_or_out_of_a_parent() {
    let cases = [
        (entity(2).in_space(1), entity(2).in_space(0)),
        (entity(2).parent(3), entity(2).unrelated()),
    ];
    for (before, change) in cases {
        let mut game = TestWorld::new(&world(), [at(3, 900.0), before.to(point(1.0, 0.0, 0.0))]);
        rejection(&mut game, changes([change.to(point(f64::NAN, 0.0, 0.0))], []));
        game.wait(PASS);
        assert!(!game.me().holds(2));
        game.update([at(2, 7.0)]);
        game.wait(PASS);
        assert_eq!(game.me().x(2), 7.0);
    }
}

#[test]
fn motions_still_move_what_their_tick_removes() {
    let mut game = game();
    let motions = Motions { ids: vec![1], positions: vec![6.0, 0.0, 0.0], ..Motions::default() };
    game.publish(Tick { motions: Some(motions), ..changes([entity(1).removed()], []) });
    assert_eq!(game.me().take(), [Got::Update(1), Got::Removed(1)]);
}

#[test]
fn a_refused_parent_widens_no_audience_and_carries_no_position_into_a_new_space() {
    let cases = [
        (at(2, 1.0).only_for(Audience::Owner), entity(2).only_for(Audience::Everyone)),
        (at(2, 1.0), entity(2).only_for(Audience::Owner)),
        (at(2, 1.0).in_space(1), at(2, 0.5).in_space(0)),
    ];
    for (before, change) in cases {
        let mut game = TestWorld::new(&world(), [before]);
        rejection(&mut game, changes([change.parent(2)], []));
        game.wait(PASS);
        assert!(!game.me().holds(2));
    }
}
