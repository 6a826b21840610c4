//! Distances to the nearest avatar.

use viewcast_proto::{Audience, GetNearestViewersRequest};

use crate::fixture::*;

const PASSENGER: u64 = 7;

/// Only `ME` is connected; the passenger rides entity 8 at x = 1,000.
fn game() -> TestWorld {
    let monsters = [
        entity(1).to(point(3.0, 4.0, 12.0)).only_for(Audience::Owner),
        at(2, 600.0),
        at(3, 0.0).in_space(1),
        at(4, -600.0).parent(2),
    ];
    let mut game = TestWorld::new(&tuned(|classes, _| classes[0].budget = 1), monsters);
    let spectator = viewer(9).look_from(point(600.0, 0.0, 0.0), 0);
    game.tick([at(8, 1_000.0), at(PASSENGER, 5.0).parent(8)], [player(PASSENGER), spectator]);
    game
}

fn ask(
    game: &TestWorld,
    entities: &[u64],
    within: Option<f64>,
) -> Vec<(u64, Option<f64>, Option<u64>)> {
    let request =
        GetNearestViewersRequest { entities: entities.into(), within, ..Default::default() };
    let results = game.core.nearest_viewers(&request).unwrap().results.into_iter();
    results.map(|result| (result.entity, result.distance, result.viewer)).collect()
}

#[test]
fn the_distance_is_exact_and_ignores_sight_cameras_and_connections() {
    let to_passenger = |id| (id, Some(400.0), Some(PASSENGER));
    let expected = [to_passenger(2), (1, Some(13.0), Some(ME)), to_passenger(4)];
    assert_eq!(ask(&game(), &[2, 1, 4], Some(1.0)), expected);
}

#[test]
fn an_empty_space_is_infinitely_far_and_an_unknown_entity_has_no_distance() {
    assert_eq!(ask(&game(), &[3, 404], None), [(3, Some(f64::INFINITY), None), (404, None, None)]);
}

#[test]
fn within_lists_every_entity_that_close_to_an_avatar() {
    let ids = |within| Vec::from_iter(ask(&game(), &[], within).iter().map(|result| result.0));
    assert_eq!(ids(Some(12.9)), [ME, PASSENGER, 8]);
    assert_eq!(ids(Some(13.0)), [ME, 1, PASSENGER, 8]);
    assert_eq!(ids(Some(f64::INFINITY)), [ME, 1, 2, 4, PASSENGER, 8]);
    assert!(ids(None).is_empty());
}

#[test]
fn a_removed_avatar_wakes_nothing() {
    let mut game = game();
    game.update([entity(PASSENGER).removed()]);
    assert_eq!(ask(&game, &[2], None), [(2, Some(600.0), Some(ME))]);
}

#[test]
fn within_finds_the_same_among_many_far_entities_whatever_their_range_or_class() {
    let mut game = game();
    let far = (100..2_000).map(|id| at(id, 5_000.0 + 100.0 * id as f64));
    let near = [at(20, -59.0).with_range(0.5), at(21, 60.0).class(2), at(22, 1e9).parent(20)];
    game.update(far.chain(near).chain([at(23, 60.1), at(24, 1_060.0).with_range(1e6)]));
    let ids = Vec::from_iter(ask(&game, &[], Some(60.0)).iter().map(|result| result.0));
    assert_eq!(ids, [ME, 1, PASSENGER, 8, 20, 21, 22, 24]);
}

#[test]
fn a_page_goes_on_from_the_last_although_entities_have_come_and_gone() {
    let mut game = game();
    let mut request =
        GetNearestViewersRequest { within: Some(1e6), page_size: 3, ..Default::default() };
    let first = game.core.nearest_viewers(&request).unwrap();
    assert_eq!(Vec::from_iter(first.results.iter().map(|it| it.entity)), [ME, 1, 2]);
    game.update([entity(1).removed(), entity(4).removed(), at(9, 0.0)]);
    request.page_token = first.next_page_token;
    let last = game.core.nearest_viewers(&request).unwrap();
    assert_eq!(Vec::from_iter(last.results.iter().map(|it| it.entity)), [PASSENGER, 8, 9]);
    assert_eq!(last.next_page_token, "");

    request.page_token = "next".into();
    assert!(game.core.nearest_viewers(&request).unwrap_err().to_string().contains("page_token"));
}
