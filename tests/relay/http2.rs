//! What hyper, h2 and tonic would allow a peer by default.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fixture::*;

const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let len = (payload.len() as u32).to_be_bytes();
    [&len[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

async fn greet(address: SocketAddr) -> TcpStream {
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await.unwrap();
    socket.write_all(&frame(SETTINGS, 0, 0, &[])).await.unwrap();
    socket
}

/// The payload of the next frame of that kind.
async fn next_frame(socket: &mut TcpStream, kind: u8) -> Vec<u8> {
    loop {
        let mut head = [0; 9];
        soon(socket.read_exact(&mut head)).await.unwrap();
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        socket.read_exact(&mut payload).await.unwrap();
        if head[3] == kind {
            return payload;
        }
    }
}

#[tokio::test]
async fn streams_are_limited_on_every_port() {
    const MAX_CONCURRENT_STREAMS: [u8; 2] = [0, 3];
    let relay = Relay::start().await;
    for (port, limit) in [(relay.control, 1000_u32), (relay.clients, 100), (relay.admin, 100)] {
        let settings = next_frame(&mut greet(port).await, SETTINGS).await;
        let setting = settings.chunks(6).find(|setting| setting[..2] == MAX_CONCURRENT_STREAMS);
        assert_eq!(setting.unwrap()[2..], limit.to_be_bytes());
    }
}

/// 50,000 moving entities at 20 Hz are 2.1 MB in a round trip of 80 ms.
#[tokio::test]
async fn a_publisher_may_send_a_window_of_ticks_in_one_round_trip_and_no_more() {
    const WINDOW_TICKS: u64 = (4 << 20) / 250_000;
    let relay = Relay::start().await;
    let link = Link::to(relay.control).await;
    let game = Relay::at(link.address, relay.clients, relay.admin).open().await;
    link.hold_answers();
    for number in 1..=WINDOW_TICKS + 2 {
        let block = |entity: EntityUpdate, id| entity.block(id, [number as u8; 50_000]);
        game.send(tick(number, [(0..5).fold(at(1, 0.0), block)])).await;
    }
    relay.metric_becomes("ticks_total", WINDOW_TICKS as f64).await;
    tokio::time::sleep(SHORT).await;
    assert_eq!(relay.metric("ticks_total").await, WINDOW_TICKS as f64);
}

/// Many gRPC servers send a client away at its third early ping.
#[tokio::test]
async fn a_game_servers_keepalive_pings_are_answered_however_often_they_come() {
    let relay = Relay::start().await;
    let mut socket = greet(relay.control).await;
    for number in 0..100_u64 {
        socket.write_all(&frame(PING, 0, 0, &number.to_be_bytes())).await.unwrap();
        assert_eq!(next_frame(&mut socket, PING).await, number.to_be_bytes());
    }
}

#[tokio::test]
async fn compression_is_refused_by_name() {
    let relay = Relay::start().await;
    let mut request = tonic::Request::new(IssueTokenRequest::default());
    request.metadata_mut().insert("grpc-encoding", "gzip".parse().unwrap());
    assert_refused(relay.rpc().issue_token(request).await, Code::Unimplemented, &["gzip"]);
}

#[tokio::test]
async fn a_peer_whose_streams_all_have_to_be_reset_is_sent_away() {
    const ENHANCE_YOUR_CALM: u32 = 11;
    let relay = Relay::with(|config| config.timeouts.handshake = SHORT * 1000).await;
    let mut healthy = Bystander::on(&relay).await;
    let mut socket = greet(relay.clients).await;
    // Each request lacks only its method. Its headers come from HPACK's static table.
    let request = |index: u32| frame(HEADERS, 0x5, 2 * index + 1, &[0x86, 0x84]);
    socket.write_all(&(0..1025).flat_map(request).collect::<Vec<_>>()).await.unwrap();
    assert_eq!(next_frame(&mut socket, GOAWAY).await[4..8], ENHANCE_YOUR_CALM.to_be_bytes());
    healthy.check().await;
}

/// h2 ends a connection with about 2,200 small frames unread, and with far fewer in a small window.
#[tokio::test]
async fn a_client_that_reads_nothing_may_send_any_number_of_small_messages() {
    const INPUTS: u64 = 6000;
    let relay = Relay::with(|config| {
        config.limits.inputs_per_second = INPUTS as u32;
        // The client acknowledges nothing, for as long as a busy machine takes.
        config.timeouts.stall = SHORT * 10_000;
    })
    .await;
    let grant = next_frame(&mut greet(relay.clients).await, WINDOW_UPDATE).await;
    assert!(u32::from_be_bytes(grant.try_into().unwrap()) + 65_535 >= 1 << 20);

    let mut game = relay.open_with([]).await;
    let mut client = relay.raw_joined("http", 1).await;
    for number in 2..=20 {
        let block = |entity: EntityUpdate, id| entity.block(id, [number as u8; 60_000]);
        game.apply(tick(number, [(0..8).fold(at(1, 0.0), block)])).await;
    }
    let connection = game.event().await.connection;
    for sequence in 1..=INPUTS {
        client.send(input(sequence, b"")).await;
        // Yielding gives each message its own HTTP/2 frame.
        tokio::task::yield_now().await;
    }
    for sequence in 1..=INPUTS {
        assert_eq!(game.event_of(connection).await, format!("input {sequence}"));
    }
}

#[test]
fn a_frame_is_not_copied_into_its_grpc_message() {
    let frame = bytes::Bytes::from(vec![7; 1000]);
    let encoded = bytes::Bytes::from(prost::Message::encode_to_vec(&WatchResponse { data: frame }));
    let decoded: WatchResponse = prost::Message::decode(encoded.clone()).unwrap();
    assert!(encoded.as_ptr_range().contains(&decoded.data.as_ptr()));
}
