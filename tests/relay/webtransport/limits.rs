//! QUIC connections as sockets of the client port.

use std::net::UdpSocket;

use rand::{Rng, RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::path::{Conditions, Path};
use crate::fixture::*;

const SOCKETS: &str = "sockets{port=\"clients\"}";

#[tokio::test]
async fn they_share_the_limit_on_sockets_with_tcp() {
    let relay = Relay::with(|config| config.limits.sockets = 2).await;
    let _game = relay.open().await;
    let mut clients = vec![relay.join("ws", 1).await, relay.join("https", 2).await];
    let token = relay.token(WORLD, 3).await;
    for transport in ["https", "ws"] {
        assert!(relay.connect(transport, &token).await.is_err());
    }
    assert!(relay.metric("sockets_refused_total{port=\"clients\"}").await >= 2.0);
    clients.pop();
    relay.metric_becomes(SOCKETS, 1.0).await;
    relay.join("https", 3).await;
}

#[tokio::test]
async fn in_a_full_lobby_a_newcomer_proves_its_address_and_then_the_oldest_goes() {
    let relay = Relay::with(|Config { limits, timeouts, .. }| {
        limits.unauthenticated_sockets = 2;
        timeouts.handshake = SHORT * 1000;
    })
    .await;
    let (_game, token) = (relay.open().await, relay.token(WORLD, 1).await);
    let mut strangers = [relay.session().await, relay.session().await];
    assert_eq!(relay.metric("address_validations_total").await, 0.0);
    relay.connect("https", &token).await.unwrap();
    assert!(relay.metric("address_validations_total").await >= 1.0);
    assert!(!matches!(soon(strangers[0].messages.next(100)).await, Ok(Some(_))));
    assert_eq!(relay.metric("limit_hits_total{limit=\"unauthenticated_sockets\"}").await, 1.0);
}

#[tokio::test]
async fn a_handshake_that_stops_half_way_is_dropped() {
    let relay = Relay::with(|config| config.timeouts.handshake = SHORT).await;
    // This socket passes the client's first QUIC packet on, and nothing else.
    let one_way = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", one_way.local_addr().unwrap());
    let (token, options) = (relay.token(WORLD, 1).await, no_fallback());
    let mut packet = Vec::with_capacity(2048);
    let receiving = async {
        // A single byte comes first, which probes for a closed port.
        one_way.recv(&mut [0]).await.unwrap();
        one_way.recv_buf(&mut packet).await.unwrap();
    };
    tokio::select! {
        outcome = Connection::connect_with(&url, &token, &options) => panic!("{outcome:?}"),
        () = receiving => {}
    }
    one_way.send_to(&packet, relay.clients).await.unwrap();
    relay.metric_becomes("limit_hits_total{limit=\"handshake\"}", 1.0).await;
    relay.metric_becomes(SOCKETS, 0.0).await;
}

#[tokio::test]
async fn a_client_that_vanishes_from_a_quiet_world_is_dropped() {
    let relay = Relay::with(|config| config.timeouts.keepalive = SHORT * 2).await;
    let mut game = relay.open().await;
    let path = Path::to(relay.clients, Conditions::default()).await;
    let (url, token) = (format!("https://{}", path.address), relay.token(WORLD, 1).await);
    let client = Connection::connect_with(&url, &token, &no_fallback()).await.unwrap();
    path.set(Conditions { loss: 1.0, ..Conditions::default() });
    for expected in ["connected", "client_left"] {
        assert_eq!(game.event_of(client.welcome().connection).await, expected);
    }
    relay.metric_becomes(SOCKETS, 0.0).await;
}

#[tokio::test]
async fn packets_of_garbage_disturb_nobody() {
    let relay = Relay::start().await;
    let mut game = relay.open_with([]).await;
    let mut client = relay.join("https", 1).await;
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for number in 2..20 {
        for _ in 0..20 {
            let mut packet = vec![0; rng.random_range(0..1500)];
            rng.fill_bytes(&mut packet);
            if packet.len() > 6 && rng.random_bool(0.5) {
                // These bytes start an Initial packet of QUIC version 1.
                packet[..6].copy_from_slice(&[0xc0, 0, 0, 0, 1, 8]);
            }
            socket.send_to(&packet, relay.clients).unwrap();
        }
        game.apply(tick(number, [at(1, 0.0).event(1)])).await;
        reach(&mut client, number).await;
    }
    relay.join("https", 2).await;
}

#[tokio::test]
async fn a_udp_port_that_is_taken_is_named() {
    let mut relay = Relay::with(|config| config.webtransport = false).await;
    let clients = relay.clients;
    // If the bind fails, another test has the port, which does as well.
    let _taken = UdpSocket::bind(clients);
    relay.shut_down().await;
    let error = Server::start(Config { clients, ..Config::ephemeral() }).await.err().unwrap();
    assert!(error.to_string().contains("on UDP"), "{error}");
}
