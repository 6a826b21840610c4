//! What is particular to WebTransport. Tests that use `ALL_TRANSPORTS` cover it too.

mod fallback;
mod limits;
mod lossy;
pub mod path;

use viewcast_client::Transport;
use viewcast_webtransport::Session;
use viewcast_wire::{DATAGRAMS, HeaderCoder, RelayMessage, VERSION, framing};

use crate::fixture::*;

fn framed(messages: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    messages.iter().for_each(|message| framing::put_message(&mut bytes, &[message]));
    bytes
}

async fn next_message(session: &mut Session) -> Bytes {
    soon(session.messages.next(usize::MAX)).await.unwrap().unwrap()
}

/// A session that has been welcomed, with the connection's number.
async fn welcomed(relay: &Relay, viewer: u64) -> (Session, u64) {
    let (mut session, token) = (relay.session().await, relay.token(WORLD, viewer).await);
    let hello = ClientMessage::Hello { version: VERSION, capabilities: u64::MAX, token: &token };
    session.send.write_all(&framed(&[hello.to_vec()])).await.unwrap();
    let first = next_message(&mut session).await;
    let Ok(RelayMessage::Welcome(welcome)) = RelayMessage::decode(&first) else {
        panic!("{first:?}")
    };
    assert_eq!(welcome.capabilities, DATAGRAMS);
    (session, welcome.connection)
}

#[tokio::test]
async fn motion_comes_in_datagrams_and_all_else_in_frames() {
    let relay = Relay::start().await;
    let mut game = relay.open_with([at(2, 1.0)]).await;
    let mut client = relay.join("https", 1).await;
    assert_eq!(client.transport(), Transport::WebTransport);
    reach(&mut client, 1).await;
    game.apply(tick(2, [at(2, 2.0), at(1, 0.0).event(7)])).await;
    let (mut moved_by_datagram, mut told_by_datagram) = (None, None);
    while moved_by_datagram.is_none() || told_by_datagram.is_none() {
        let snapshot = soon(client.next()).await.unwrap();
        for change in snapshot.changes {
            match change {
                Change::Event { kind: 7, .. } => told_by_datagram = Some(snapshot.datagram),
                Change::Update(update) if update.id == 2 && update.position.is_some() => {
                    moved_by_datagram = Some(snapshot.datagram);
                }
                _ => {}
            }
        }
    }
    assert_eq!((moved_by_datagram, told_by_datagram), (Some(true), Some(false)));
    assert_eq!(view(&client), [(1, 0.0), (2, 2.0)]);
    assert!(relay.metric("datagrams_total").await >= 1.0);
    assert_eq!(relay.metric("webtransport_sessions_total").await, 1.0);
}

#[tokio::test]
async fn without_the_capability_every_tick_is_a_frame() {
    let relay = Relay::start().await;
    let mut game = relay.open_with([]).await;
    let mut client = relay.raw_joined("https", 1).await;
    let mut headers = HeaderCoder::default();
    for number in 1..=3 {
        assert_eq!(headers.decode(&client.receive().await.unwrap()).unwrap().tick, number);
        game.apply(tick(number + 1, [at(1, number as f64)])).await;
    }
    assert_eq!(relay.metric("datagrams_total").await, 0.0);
}

#[tokio::test]
async fn an_input_is_taken_once_from_whichever_lane_has_it_when_it_is_due() {
    let relay = Relay::start().await;
    let mut game = relay.open().await;
    let (mut session, connection) = welcomed(&relay, 1).await;
    let inputs =
        |sequences: &[u64]| framed(&Vec::from_iter(sequences.iter().map(|&n| input(n, b"x"))));
    assert_eq!(game.event_of(connection).await, "connected");
    for sequences in [&[2, 3][..], &[1], &[1], &[1, 2], &[9]] {
        session.datagrams.send(&inputs(sequences));
    }
    for expected in ["input 1", "input 2"] {
        assert_eq!(game.event_of(connection).await, expected);
    }
    session.send.write_all(&inputs(&[1, 2, 3])).await.unwrap();
    session.send.finish().unwrap();
    for expected in ["input 3", "client_left"] {
        assert_eq!(game.event_of(connection).await, expected);
    }
}

#[tokio::test]
async fn a_bad_datagram_or_too_many_close_the_connection_with_the_cause() {
    let relay = Relay::with(|config| config.limits.inputs_per_second = 5).await;
    let _game = relay.open().await;
    let flood = framed(&Vec::from_iter((1..=50).map(|sequence| input(sequence, b""))));
    let cases = [
        (vec![9, 1], 1, "ends inside"),
        (vec![0xff; 20], 1, "ends inside"),
        (framed(&[vec![0x7f]]), 1, "unknown message"),
        (framed(&[ack(0)]), 1, "not an input"),
        (framed(&[input(2, b"early")]), 100, "datagrams a second"),
        (flood, 1, "5 inputs a second"),
    ];
    for (datagram, count, cause) in cases {
        let (session, _) = welcomed(&relay, 1).await;
        (0..count).for_each(|_| session.datagrams.send(&datagram));
        let close = RawClient::from(session).closed().await;
        assert!(close.detail.contains(cause), "{cause}: {close}");
    }
}

#[tokio::test]
async fn an_application_that_is_behind_loses_the_oldest_datagrams_and_no_frame() {
    const TICKS: u64 = 600;
    let relay = Relay::start().await;
    let mut game = relay.open_with([]).await;
    let mut client = relay.join_at("https", 1, 1).await;
    let mut number = 1;
    while relay.metric("datagrams_total").await < TICKS as f64 {
        number += 1;
        let moved = at(1, number as f64 / 100.0);
        game.apply(tick(number, [if number == 5 { moved.event(7) } else { moved }])).await;
    }
    game.apply(tick(number + 1, [at(1, 50.0).event(8)])).await;
    let (mut events, mut datagram_ticks) = (Vec::new(), Vec::new());
    while events.len() < 2 {
        let snapshot = soon(client.next()).await.unwrap();
        datagram_ticks.extend(snapshot.datagram.then_some(snapshot.header.tick));
        events.extend(snapshot.changes.iter().filter_map(|change| match change {
            Change::Event { kind, .. } => Some(*kind),
            _ => None,
        }));
    }
    assert_eq!(events, [7, 8]);
    assert!(datagram_ticks.len() < 400 && datagram_ticks.last() > Some(&500), "{datagram_ticks:?}");
}
