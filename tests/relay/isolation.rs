//! A peer that stops reading costs bounded memory and delays nobody else.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::fixture::*;

const MIB: usize = 1024 * 1024;

/// Viewer 1's avatar, far from everyone, with `blocks` new blocks of 60 kB.
fn heavy(number: u64, blocks: u32) -> EntityUpdate {
    (0..blocks).fold(at(1, 10_000.0), |entity, id| entity.block(id, [number as u8; 60_000]))
}

/// Skips the frames of earlier ticks, which the relay may send between ticks.
#[cfg(target_os = "linux")]
async fn first_frame_of(client: &mut Connection, tick: u64) -> viewcast_client::Snapshot {
    loop {
        let frame = soon(client.next()).await.unwrap();
        if frame.header.tick == tick {
            return frame;
        }
    }
}

#[cfg(target_os = "linux")]
async fn one_of_a_hundred_clients_stops_reading(transport: &str) {
    const LAST: u64 = 250;
    let relay = Relay::serve(&["--timeouts-stall", "1h"]);
    let mut game = relay.open().await;
    let avatars = (2..=100).map(|id| at(id, 0.0)).chain([heavy(1, 8)]);
    game.apply(Tick { viewers: (1..=100).map(player).collect(), ..tick(1, avatars) }).await;
    let mut others = Vec::new();
    for viewer in 2..=100 {
        others.push(relay.join(transport, viewer).await);
    }
    let mut stalled = relay.join(transport, 1).await;

    // The stalled client is due 480 kB a tick, so an unbounded queue would end over 100 MB.
    let mut settled = 0;
    for number in 2..=LAST {
        let x = number as f64 / 10.0;
        game.apply(tick(number, [heavy(number, 8), at(2, x).event(number as u32)])).await;
        for client in &mut others {
            // The first frame of the tick is whole. A client that was held back would get a
            // partial frame first, or none until a later tick or the catch-up.
            let frame = first_frame_of(client, number).await;
            assert!(!frame.header.partial && !frame.header.more, "{:?}", frame.header);
            assert!(frame.changes.iter().any(|it| is_event(it, 2, number as u32)));
            assert!((client.replica().get(2).unwrap().position.unwrap()[0] - x).abs() < 0.01);
        }
        if number == 25 {
            settled = relay.memory("VmRSS");
        }
    }
    let grown = relay.memory("VmRSS").saturating_sub(settled);
    let unwritten = relay.metric("unwritten_bytes").await as usize;
    let in_flight = relay.metric("in_flight_bytes").await as usize;
    println!("grew by {grown} bytes; {unwritten} unwritten, {in_flight} in flight");
    assert!(grown < 20 * MIB && unwritten < MIB && in_flight < 5 * MIB);
    assert!(relay.metric("viewers_skipped_total").await > 200.0);

    // The stalled client catches up without a further tick.
    reach(&mut stalled, LAST).await;
    let blocks = &stalled.replica().get(1).unwrap().blocks;
    assert!(blocks.len() == 8 && blocks.values().all(|block| *block == [LAST as u8; 60_000]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stalled_websocket_client_leaves_memory_flat_holds_back_no_other_and_recovers() {
    one_of_a_hundred_clients_stops_reading("ws").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stalled_grpc_client_leaves_memory_flat_holds_back_no_other_and_recovers() {
    one_of_a_hundred_clients_stops_reading("http").await;
}

#[tokio::test]
async fn a_client_that_acknowledges_without_reading_is_held_back_and_closed() {
    for transport in TRANSPORTS {
        let relay = Relay::with(|Config { timeouts, limits, .. }| {
            timeouts.stall = SHORT * 7;
            timeouts.close = SHORT;
            timeouts.handshake = SHORT * 7;
            limits.sockets = 4;
        })
        .await;
        let mut game = relay.open_with([]).await;
        let mut liar = relay.raw_joined(transport, 1).await;
        let mut number = 1;
        until(async || {
            number += 1;
            game.apply(tick(number, [heavy(number, 8)])).await;
            liar.send(ack(relay.metric("frames_total").await as u64)).await;
            assert!((relay.metric("unwritten_bytes").await as usize) < MIB);
            relay.metric("connections").await == 0.0
        })
        .await;
        relay.metric_becomes("closes_total{reason=\"too_slow\"}", 1.0).await;

        // The liar's socket is closed although it never reads its close, so all four places come
        // free.
        let mut clients = Vec::new();
        until(async || {
            let token = relay.token(WORLD, 2 + clients.len() as u64).await;
            clients.extend(relay.connect("ws", &token).await);
            clients.len() == 4
        })
        .await;
    }
}

#[tokio::test]
async fn a_publisher_that_never_reads_is_held_back_and_delays_no_other_world() {
    const TICKS: u64 = 3000;
    let mut relay = Relay::start().await;
    // Both worlds share one channel, so the stream that is held back must not use up its window.
    relay.channel = endpoint(relay.control)
        .initial_stream_window_size(64 * 1024)
        .initial_connection_window_size(64 * MIB as u32)
        .connect_lazy();
    let mut deaf = relay.try_open(world("deaf")).await.unwrap();
    let mut game = relay.open().await;

    let (requests, sent) = (deaf.requests.take().unwrap(), Arc::new(AtomicU64::new(0)));
    let counter = sent.clone();
    tokio::spawn(async move {
        for number in 1..=TICKS {
            // The rejections make each answer long, and the block makes each request long.
            let bad = (0..10).map(|id| at(id, f64::NAN));
            let entities = bad.chain([at(99, 0.0).block(0, [0; 8000])]);
            requests.send(tick_request(tick(number, entities))).await.unwrap();
            counter.store(number, Ordering::Relaxed);
        }
    });
    until(async || {
        let before = sent.load(Ordering::Relaxed);
        tokio::time::sleep(SHORT).await;
        before > 0 && sent.load(Ordering::Relaxed) == before
    })
    .await;

    game.apply(scene(1, [])).await;
    let mut client = relay.join("ws", 1).await;
    for number in 2..=50 {
        game.apply(tick(number, [heavy(number, 1)])).await;
        reach(&mut client, number).await;
    }
    assert!(sent.load(Ordering::Relaxed) < TICKS, "nothing pushed back");
    deaf.end().await.unwrap();
    assert_eq!(deaf.answered(), Vec::from_iter(1..=TICKS));
}

/// h2 drops a connection that has a few thousand small frames unread, unless its window is large.
#[tokio::test]
async fn a_publisher_that_is_held_back_may_have_many_small_ticks_waiting() {
    const TICKS: u64 = 6000;
    let mut relay = Relay::start().await;
    relay.channel = endpoint(relay.control).initial_stream_window_size(64 * 1024).connect_lazy();
    let mut game = relay.open().await;
    for number in 1..=TICKS {
        // The first answers are long enough to fill every buffer on the way back.
        let rejected = if number <= 20 { 1000 } else { 0 };
        game.send(tick(number, (0..rejected).map(|id| at(id, f64::NAN)))).await;
        // Yielding gives each tick its own HTTP/2 frame.
        tokio::task::yield_now().await;
    }
    assert!(relay.metric("ticks_total").await < 100.0, "nothing pushed back");
    game.half_close().await.unwrap();
    assert_eq!(game.answered(), Vec::from_iter(1..=TICKS));
}
