//! Sockets that are silent, idle, dead or too many.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fixture::*;

/// HTTP/2's preface and an empty SETTINGS frame.
const HTTP2: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

async fn is_dropped_after(address: std::net::SocketAddr, greeting: &[u8]) {
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(greeting).await.unwrap();
    // A reset is an end too.
    let _ = soon(socket.read_to_end(&mut Vec::new())).await;
}

#[tokio::test]
async fn a_socket_that_gets_nowhere_is_dropped_and_one_in_use_is_not() {
    let relay = Relay::with(|Config { timeouts, .. }| {
        timeouts.handshake = SHORT * 3;
        timeouts.close = SHORT;
        timeouts.keepalive = SHORT * 1000;
    })
    .await;
    let mut game = relay.open_with([]).await;
    let clients = [relay.join("ws", 1).await, relay.join("http", 2).await];

    let greetings = [b"", b"GET /v1/wat".as_slice(), b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", HTTP2];
    let ports = [relay.control, relay.clients, relay.admin];
    let silent = ports.iter().flat_map(|&port| greetings.map(|text| is_dropped_after(port, text)));
    let no_hello = ALL_TRANSPORTS.map(async |transport| {
        let close = relay.raw(transport).await.closed().await;
        assert_eq!(close.reason, CloseReason::ProtocolError);
        assert!(close.detail.contains("no hello") && matches!(close.retry, Retry::After(_)));
    });
    tokio::join!(futures_util::future::join_all(silent), futures_util::future::join_all(no_hello));

    game.apply(tick(2, [])).await;
    for mut client in clients {
        reach(&mut client, 2).await;
    }
}

#[tokio::test]
async fn a_peer_that_answers_no_keepalive_is_dropped() {
    let relay = Relay::with(|Config { timeouts, .. }| {
        timeouts.handshake = SHORT * 1000;
        timeouts.keepalive = SHORT;
    })
    .await;
    is_dropped_after(relay.control, HTTP2).await;
}

#[tokio::test]
async fn sockets_are_limited_and_a_websocket_counts_until_it_ends() {
    let relay = Relay::with(|config| config.limits.sockets = 3).await;
    let _game = relay.open().await;
    let mut clients = Vec::new();
    for viewer in 1..=3 {
        clients.push(relay.join("ws", viewer).await);
    }
    let token = relay.token(WORLD, 4).await;
    assert!(relay.connect("ws", &token).await.is_err());
    assert_eq!(relay.metric("sockets_refused_total{port=\"clients\"}").await, 1.0);
    clients.pop();
    until(async || relay.connect("ws", &token).await.is_ok()).await;
}

#[tokio::test]
async fn the_client_port_offers_no_control() {
    let relay = Relay::start().await;
    let channel = endpoint(relay.clients).connect_lazy();
    let mut rpc = RelayServiceClient::new(channel);
    let request = IssueTokenRequest { world: WORLD.into(), ..Default::default() };
    assert_refused(rpc.issue_token(request).await, Code::Unimplemented, &[]);
}

#[tokio::test]
async fn an_upgrade_is_checked_and_keeps_what_was_sent_straight_after_it() {
    let relay = Relay::start().await;
    let answer = async |version: u8, early: &[u8]| {
        let request = format!(
            "GET /v1/watch HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\n\
             Upgrade: websocket\r\nSec-WebSocket-Version: {version}\r\n\
             Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
        );
        let mut socket = TcpStream::connect(relay.clients).await.unwrap();
        socket.write_all(&[request.as_bytes(), early].concat()).await.unwrap();
        let mut answer = Vec::new();
        // Both answers end with a sentence that names the version.
        while !answer.to_ascii_lowercase().windows(7).any(|word| word == b"version") {
            assert!(soon(socket.read_buf(&mut answer)).await.unwrap() > 0);
        }
        String::from_utf8_lossy(&answer).into_owned()
    };
    assert!(answer(12, b"").await.starts_with("HTTP/1.1 400"));

    let hello = ClientMessage::Hello { version: 99, capabilities: 0, token: "" }.to_vec();
    let masked_with_zeros = [&[0x82, 0x80 | hello.len() as u8, 0, 0, 0, 0], &hello[..]].concat();
    let answer = answer(13, &masked_with_zeros).await;
    // The accept key is RFC 6455's example.
    assert!(answer.starts_with("HTTP/1.1 101") && answer.contains("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="));
}
