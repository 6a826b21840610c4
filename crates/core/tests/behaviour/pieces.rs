//! Blocks that are too large for one tick's budget.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use viewcast_core::{DatagramPath, Packing};
use viewcast_proto::{Audience, World};
use viewcast_testkit::TestClient;

use crate::fixture::*;

const MAP: u64 = 1;
const ENEMY: u64 = 2;
const BLOCKS: u32 = 12;
const BLOCK_BYTES: usize = 60_000;
/// The ticks that the default budget needs for all of the blocks.
const TRANSFER_TICKS: usize = BLOCKS as usize * BLOCK_BYTES / (256 * 1024 / 20);

/// Block 0 is for the owner, and the rest are public.
fn game() -> TestWorld {
    let spec = |id| block_spec(id, if id == 0 { Audience::Owner } else { Audience::Everyone });
    TestWorld::new(&World { blocks: (0..BLOCKS).map(spec).collect(), ..world() }, [at(ENEMY, 2.0)])
}

fn map(letter: u8) -> EntityUpdate {
    let fill = |update: EntityUpdate, id| update.block(id, vec![letter; BLOCK_BYTES]);
    (0..BLOCKS).fold(at(MAP, 79.0).owner(ME), fill)
}

/// The letter of each block that the client has, after a check that the block is whole.
fn letters(game: &mut TestWorld) -> String {
    let blocks = game.me().replica.get(MAP).into_iter().flat_map(|map| map.blocks.values());
    let letter = |data: &Vec<u8>| {
        assert!(*data == vec![data[0]; BLOCK_BYTES], "a block is torn");
        char::from(data[0])
    };
    blocks.map(letter).collect()
}

/// Lets ticks pass, and lists each value that `letters` takes.
fn watch(game: &mut TestWorld, ticks: usize) -> Vec<String> {
    let mut states = vec![letters(game)];
    for _ in 0..ticks {
        game.wait(1);
        states.push(letters(game));
    }
    states.dedup();
    states
}

#[test]
fn a_near_mover_keeps_its_rate_while_a_large_entity_enters_and_changes() {
    let datagrams = DatagramPath { max_bytes: 1_150, bytes_per_second: 0, frames_acked: 0 };
    for path in [None, Some(datagrams)] {
        let (mut game, mut steps) = (game(), 200);
        game.connect_on(ME, path);
        for letter in ["a", "b"] {
            game.update([map(letter.as_bytes()[0])]);
            let is_whole = |_: &usize| {
                steps += 1;
                game.update([at(ENEMY, f64::from(steps) / 100.0)]);
                assert_eq!(game.me().x(ENEMY), f64::from(steps) / 100.0);
                letters(&mut game) == letter.repeat(12)
            };
            let ticks = (1..2 * TRANSFER_TICKS).find(is_whole).expect("the blocks arrive");
            assert!(ticks.abs_diff(TRANSFER_TICKS) <= 8, "{ticks} ticks");
        }
    }
}

#[test]
fn a_large_entity_moves_on_while_its_blocks_are_on_their_way() {
    let mut game = game();
    game.update([map(b'a')]);
    game.pause();
    game.update([map(b'b')]);
    for x in (60..79).map(f64::from) {
        game.update([at(MAP, x)]);
        assert_eq!((game.me().x(MAP), letters(&mut game)), (x, "a".repeat(12)));
    }
}

#[test]
fn blocks_that_change_on_their_way_arrive_as_they_were_and_then_as_they_are() {
    let mut game = game();
    game.update([map(b'a')]);
    game.wait(TRANSFER_TICKS / 2);
    game.update([map(b'b')]);
    assert_eq!(watch(&mut game, 2 * TRANSFER_TICKS), ["", "aaaaaaaaaaaa", "bbbbbbbbbbbb"]);
}

#[test]
fn an_entity_that_goes_before_its_last_piece_costs_no_more_and_leaves_nothing_to_the_next() {
    let endings = [changes([entity(MAP).removed()], []), changes([], [viewer(ME).hide(&[MAP])])];
    for ending in endings {
        let mut game = game();
        game.update([map(b'a')]);
        game.wait(TRANSFER_TICKS / 2);
        assert_eq!(game.me().take(), []);
        game.publish(ending);
        game.wait(TRANSFER_TICKS);
        assert!(game.me().bytes.len() < 4 * TRANSFER_TICKS, "{} bytes", game.me().bytes.len());
        assert_eq!(game.me().take(), []);

        let fill = |update: EntityUpdate, id| update.block(id, vec![b'b'; BLOCK_BYTES]);
        game.update([(1..4).fold(at(3, 9.0), fill)]);
        assert!(!game.me().holds(3));
        game.pause();
        assert!(game.me().entity(3).blocks.values().eq(&vec![vec![b'b'; BLOCK_BYTES]; 3]));
    }
}

#[test]
fn a_block_that_the_viewer_loses_on_its_way_never_takes_effect() {
    let mut game = game();
    game.update([map(b'a')]);
    game.wait(TRANSFER_TICKS / 2);
    game.update([entity(MAP).unrelated()]);
    assert_eq!(watch(&mut game, 2 * TRANSFER_TICKS), ["".into(), "a".repeat(11)]);
}

#[test]
fn an_event_does_not_wait_for_the_pieces() {
    let mut game = game();
    game.update([map(b'a')]);
    game.wait(5);
    game.update([map(b'b').event(1)]);
    assert_eq!(game.me().take(), [Got::Enter(MAP), Got::Event(MAP, 1)]);
    assert_eq!(watch(&mut game, TRANSFER_TICKS), ["b".repeat(12)]);
}

#[test]
fn a_transfer_gives_way_to_a_new_parent_that_needs_pieces_too() {
    const SHIP: u64 = 3;
    let mut game = game();
    game.update([map(b'a')]);
    game.update([EntityUpdate { id: SHIP, ..map(b'b') }, at(MAP, 0.0).owner(ME).parent(SHIP)]);
    assert_eq!(watch(&mut game, 3 * TRANSFER_TICKS), ["", "aaaaaaaaaaaa"]);
    assert_eq!(game.me().entity(MAP).parent, Some(SHIP));
}

#[test]
fn families_with_large_blocks_arrive_however_they_are_rearranged_on_their_way() {
    const IDS: std::ops::Range<u64> = 1..9;
    for seed in 0..200 {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut game = TestWorld::new(&tuned(|_, it| it.bytes_per_second = Some(4_000)), []);
        for _ in 0..40 {
            let (id, size) = (random.random_range(IDS), random.random_range(0..3_000));
            let update = at(id, random.random_range(0.0..9.0));
            let update = match random.random_range(0..10) {
                0 => update.removed(),
                1 => update.event(1),
                2 => update.owner(ME).block(OWNER, vec![random.random(); size]),
                3..=5 => update.block(PUBLIC, vec![random.random(); size]),
                _ => update.block(PUBLIC, vec![0; size]).parent(random.random_range(IDS)),
            };
            let packing = if random.random_ratio(1, 8) { Packing::Coalesce } else { Packing::Now };
            game.me().ready = random.random_ratio(7, 8);
            // A parent that makes a cycle is rejected.
            game.apply(changes([update], []), packing).unwrap();
        }
        let held = |client: &TestClient| {
            Vec::from_iter(client.ids().into_iter().map(|id| client.entity(id).clone()))
        };
        game.me().ready = true;
        game.pause();
        let caught_up = held(game.me());
        game.connect(ME);
        game.pause();
        assert!(caught_up == held(game.me()), "seed {seed}");
    }
}
