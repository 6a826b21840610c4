//! The byte budget.

use crate::harness::*;

const RATE: u32 = 2_000;

fn signs(tick: u32) -> impl Iterator<Item = EntityUpdate> {
    (1..=20).map(move |id| at(id, id as f64).block(PUBLIC, &format!("{tick:>40}")))
}

fn throttled() -> Game {
    let mut game = Game::new(&world(), signs(0));
    game.tick([], [viewer(ME).byte_rate(RATE)]);
    game.me().take();
    game
}

#[test]
fn a_quiet_spell_saves_up_a_quarter_of_a_second() {
    let mut game = throttled();
    game.wait(200);
    game.me().take();
    game.update(signs(1));
    let bytes = game.me().bytes.len();
    assert!((450..=560).contains(&bytes), "{bytes} bytes");
    assert!(game.me().snapshots[0].header.partial);
}

#[test]
fn a_throttled_client_gets_the_latest_values_without_another_tick() {
    let mut game = throttled();
    (1..=50).for_each(|tick| game.update(signs(tick)));
    game.pause();
    assert!((1..=20).all(|id| game.me().block(id, PUBLIC).map(str::trim) == Some("50")));
    assert!(!game.me().snapshots.last().unwrap().header.partial);
}

#[test]
fn a_flood_of_events_all_arrives_and_leaves_state_its_share() {
    let mut game = throttled();
    for tick in 1..=100 {
        let flood =
            (0..50).fold(at(ME, f64::from(tick) / 100.0), |update, kind| update.event(kind));
        game.update(signs(tick).chain([flood]));
        assert_eq!(game.me().x(ME), f64::from(tick) / 100.0);
    }
    let got = game.me().take();
    assert_eq!(got.iter().filter(|got| matches!(got, Got::Event(..))).count(), 100 * 50);
    assert!((1..=20).all(|id| got.contains(&Got::Update(id))), "some starved");
}

#[test]
fn a_block_larger_than_the_bucket_still_arrives() {
    let mut game = throttled();
    let mural = "x".repeat(50_000);
    game.update([entity(1).block(PUBLIC, &mural)]);
    game.pause();
    assert_eq!(game.me().block(1, PUBLIC), Some(mural.as_str()));
}
