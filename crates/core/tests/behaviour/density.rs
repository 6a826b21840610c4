//! Ranges that shrink in crowds.

use viewcast_proto::{Audience, Density, World};

use crate::fixture::*;

const TWO_SECONDS: usize = 40;
const SUBJECT: u64 = 1;

fn dense_world() -> World {
    tuned(|classes, policy| (classes[1].scenery, policy.density) = (true, Some(Density::default())))
}

/// The subject is in the cell from 400 to 440, well away from the avatar.
fn settled(world: &World, subject: EntityUpdate, count: u64, like: &EntityUpdate) -> TestWorld {
    let crowd = (100..100 + count).map(|id| EntityUpdate { id, ..like.clone() });
    let mut game = TestWorld::new(world, crowd.chain([subject.to(point(410.0, 0.0, 10.0))]));
    game.wait(TWO_SECONDS);
    game
}

fn range(game: &TestWorld) -> f64 {
    (game.explain(SUBJECT).range.unwrap() * 1e3).round() / 1e3
}

fn range_among(count: u64, like: EntityUpdate) -> f64 {
    range(&settled(&dense_world(), entity(SUBJECT), count, &like))
}

#[test]
fn the_range_falls_from_whole_at_8_neighbours_to_half_at_40() {
    let ranges = [0, 8, 9, 24, 40, 200].map(|count| range_among(count, at(0, 420.0)));
    assert_eq!(ranges, [80.0, 80.0, 78.75, 60.0, 40.0, 40.0]);
}

#[test]
fn neighbours_are_those_in_three_by_three_cells_on_the_ground() {
    let ranges = [359.0, 361.0, 479.0, 481.0].map(|x| range_among(40, at(0, x)));
    assert_eq!(ranges, [80.0, 40.0, 40.0, 80.0]);
    assert_eq!(range_among(40, entity(0).to(point(410.0, 900.0, 0.0))), 40.0);
    assert_eq!(range_among(40, entity(0).to(point(410.0, 0.0, 900.0))), 80.0);
}

#[test]
fn scenery_children_other_spaces_and_the_unseen_are_no_crowd() {
    let like = || at(0, 420.0);
    let bystanders = [
        like().class(1),
        like().parent(SUBJECT),
        like().in_space(1),
        like().only_for(Audience::Team),
    ];
    assert_eq!(bystanders.map(|like| range_among(40, like)), [80.0; 4]);
}

#[test]
fn what_is_hidden_from_anyone_is_no_crowd() {
    let crowd = Vec::from_iter(100..145);
    for unhide in [viewer(9).hide(&[]), ViewerUpdate { remove: true, ..viewer(9) }] {
        let mut game = settled(&dense_world(), entity(SUBJECT), 45, &at(0, 420.0));
        for (update, expected) in [(viewer(9).hide(&crowd), 80.0), (unhide, 40.0)] {
            game.tick([], [update]);
            game.wait(TWO_SECONDS);
            assert_eq!(range(&game), expected);
        }
    }
}

#[test]
fn scenery_keeps_its_range() {
    assert_eq!(range(&settled(&dense_world(), entity(SUBJECT).class(1), 45, &at(0, 420.0))), 80.0);
}

#[test]
fn combat_and_the_least_range_set_bounds() {
    let subjects = [
        entity(SUBJECT).fighting(),
        entity(SUBJECT).with_range(30.0),
        entity(SUBJECT).with_range(10.0),
    ];
    let ranges =
        subjects.map(|subject| range(&settled(&dense_world(), subject, 40, &at(0, 420.0))));
    assert_eq!(ranges, [80.0, 25.0, 10.0]);
}

#[test]
fn density_is_off_unless_set() {
    assert_eq!(range(&settled(&world(), entity(SUBJECT), 200, &at(0, 420.0))), 80.0);
}

#[test]
fn the_range_changes_gradually_and_decides_who_sees() {
    let mut game = settled(&dense_world(), entity(SUBJECT), 40, &at(0, 420.0));
    game.update([at(ME, 350.0).teleported()]);
    assert!(!game.me().holds(SUBJECT));

    game.core.take_stats();
    game.update((100..140).map(|id| entity(id).removed()));
    let mut ranges = vec![range(&game)];
    for _ in 1..TWO_SECONDS {
        game.wait(1);
        ranges.push(range(&game));
    }
    assert!(ranges.is_sorted_by(|old, new| (0.0..=20.0).contains(&(new - old))), "{ranges:?}");
    assert!(ranges[0] < 60.0 && ranges.ends_with(&[80.0]), "{ranges:?}");
    assert!(game.me().holds(SUBJECT) && game.core.take_stats().range_changes > 1);
}

#[test]
fn ranges_reach_their_targets_when_ticks_stop() {
    let mut game = TestWorld::new(&dense_world(), (1..=41).map(|id| at(id, 420.0)));
    assert!(range(&game) > 60.0);
    game.pause();
    assert_eq!(range(&game), 40.0);
}
