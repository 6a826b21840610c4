//! What is large must not hold up what is near, on default settings.

use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval};

use crate::fixture::*;

const ENEMY: u64 = 2;
const CASTLE: u64 = 3;
const BLOCKS: u8 = 12;
const BLOCK_BYTES: usize = 60_000;
/// At the default byte budget the castle takes about 55 ticks.
const MAX_TICKS: u64 = 200;
/// The run goes on after the castle has come, when any debt for it would be paid.
const TICKS_AFTER: u64 = 20;

fn block(id: u8) -> Vec<u8> {
    (0..BLOCK_BYTES).map(|at| (at % 251) as u8 ^ id).collect()
}

/// The enemy steps to and fro, 2 units from the avatar.
fn enemy_at(number: u64) -> EntityUpdate {
    entity(ENEMY).to(point(2.0, 0.0, (number % 5) as f64 / 10.0))
}

async fn the_enemy_keeps_moving_on(transport: &str) {
    let relay = Relay::start().await;
    let blocks = (0..BLOCKS.into()).map(|id| block_spec(id, Audience::Everyone)).collect();
    let mut game = relay.try_open(World { blocks, policy: None, ..world(WORLD) }).await.unwrap();
    game.apply(scene(1, [enemy_at(1)])).await;
    let mut client = relay.join_at(transport, 1, 1).await;

    let publishing = async {
        let castle = (0..BLOCKS).fold(at(CASTLE, 80.0), |it, id| it.block(id.into(), block(id)));
        let (mut castle, mut clock) = (Some(castle), interval(Duration::from_millis(50)));
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for number in 2..=MAX_TICKS {
            clock.tick().await;
            game.apply(tick(number, castle.take().into_iter().chain([enemy_at(number)]))).await;
        }
    };
    let mut moved_in = vec![1];
    let watching = async {
        let mut castle_came = None;
        while castle_came.is_none_or(|came| moved_in.last() < Some(&(came + TICKS_AFTER))) {
            let snapshot = soon(client.next()).await.unwrap();
            for change in snapshot.changes {
                match change {
                    Change::Update(it) if it.id == ENEMY && it.position.is_some() => {
                        moved_in.push(snapshot.header.tick);
                    }
                    Change::Enter(it) if it.id == CASTLE => {
                        assert!(it.blocks == (0..BLOCKS).map(|id| (id, block(id))).collect());
                        castle_came = Some(snapshot.header.tick);
                    }
                    _ => {}
                }
            }
        }
    };
    tokio::select! {
        () = publishing => panic!("the castle did not come in {MAX_TICKS} ticks"),
        () = watching => {}
    }

    // A datagram may be lost, or overtake a frame that it needs.
    let longest_wait = if client.welcome().datagrams { 3 } else { 1 };
    let waits = moved_in.windows(2).map(|pair| pair[1] - pair[0]);
    assert!(waits.max() <= Some(longest_wait), "the enemy moved in the ticks {moved_in:?}");
}

#[tokio::test]
async fn an_entity_of_720_kb_far_away_does_not_stop_a_near_one_on_websocket() {
    the_enemy_keeps_moving_on("ws").await;
}

#[tokio::test]
async fn an_entity_of_720_kb_far_away_does_not_stop_a_near_one_on_grpc() {
    the_enemy_keeps_moving_on("http").await;
}

#[tokio::test]
async fn an_entity_of_720_kb_far_away_does_not_stop_a_near_one_on_webtransport() {
    the_enemy_keeps_moving_on("https").await;
}
