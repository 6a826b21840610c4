//! Each limit's refusal names its key and is counted under it, and a healthy game notices nothing.

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::fixture::*;

#[tokio::test]
async fn those_of_publishers() {
    let relay = Relay::with(|Config { limits, .. }| {
        limits.worlds = 2;
        limits.world.entities = 10;
        limits.world.viewers = 5;
        limits.message_bytes = 5000;
        limits.message_entries = 100;
        limits.world.payload_bytes = 1000;
        limits.tick_bytes = 10_000;
        limits.tick_entries = 200;
    })
    .await;
    let mut healthy = Bystander::on(&relay).await;
    let blocks = |count, bytes| tick(1, vec![at(5, 0.0).block(0, vec![0; bytes]); count]);
    let moves = |count| tick(1, vec![at(5, 0.0); count]);
    let cases = [
        ("world.entities", vec![tick(1, (1..=11).map(|id| at(id, 0.0)))]),
        ("world.viewers", vec![Tick { viewers: (1..=6).map(player).collect(), ..moves(0) }]),
        ("payload_bytes", vec![blocks(1, 1001)]),
        ("message_bytes", vec![blocks(6, 1000)]),
        ("message_entries", vec![moves(101)]),
        ("tick_bytes", vec![Tick { more: true, ..blocks(4, 1000) }; 3]),
        ("tick_entries", vec![Tick { more: true, ..moves(90) }; 3]),
    ];
    for (limit, parts) in cases {
        let mut game = relay.open().await;
        for part in parts {
            game.send(part).await;
        }
        assert_refused(game.end().await, Code::ResourceExhausted, &[&format!("(limits.{limit})")]);
        assert_eq!(relay.limit_hits(limit).await, 1.0, "{limit}");
        healthy.check().await;
    }

    let third = relay.try_open(world("third")).await;
    assert_refused(third, Code::ResourceExhausted, &["(limits.worlds)"]);
    assert_eq!(relay.limit_hits("worlds").await, 1.0);
    for (limit, ids) in [("message_entries", 4000), ("message_bytes", 6000)] {
        let request = GetNearestViewersRequest { entities: vec![1; ids], ..Default::default() };
        let refusal = relay.rpc().get_nearest_viewers(request).await;
        assert_refused(refusal, Code::ResourceExhausted, &[limit]);
        assert_eq!(relay.limit_hits(limit).await, 2.0, "{limit}");
    }
    healthy.check().await;
}

#[tokio::test]
async fn those_of_clients() {
    for transport in ALL_TRANSPORTS {
        let relay = Relay::with(|Config { limits, .. }| {
            limits.connections = 3;
            limits.inputs_per_second = 20;
            limits.input_bytes = 1000;
            limits.activity_bytes = 3000;
        })
        .await;
        let mut healthy = Bystander::on(&relay).await;
        let _game = relay.open().await;
        let cases = [
            ("input_bytes", 1, 1001, 1.0),
            ("input_bytes", 1, 20_000, 2.0),
            ("inputs_per_second", 2000, 0, 1.0),
        ];
        for (viewer, (limit, count, bytes, hits)) in (1..).zip(cases) {
            let mut client = relay.raw_joined(transport, viewer).await;
            for sequence in 1..=count {
                client.send(input(sequence, &vec![0; bytes])).await;
            }
            let close = client.closed().await;
            assert!(close.detail.ends_with(&format!("(limits.{limit})")), "{close}");
            assert_eq!(relay.limit_hits(limit).await, hits, "{limit}");
            healthy.check().await;
        }

        relay.open().await.half_close().await.unwrap();
        let mut last = relay.join(transport, 8).await;
        let close = relay.refusal(transport, &relay.token(WORLD, 9).await).await;
        assert!(close.detail.ends_with("(limits.connections)"), "{close}");
        assert_eq!(relay.limit_hits("connections").await, 1.0);
        for _ in 0..5 {
            last.send_input(&[0; 1000], None).unwrap();
        }
        assert_eq!(closed(&mut last).await.reason, CloseReason::InputOverflow);
        assert_eq!(relay.limit_hits("activity_bytes").await, 1.0);
        healthy.check().await;
    }
}

#[tokio::test]
async fn silent_sockets_make_way_for_a_client_at_either_limit() {
    for (limit, sockets, unauthenticated) in
        [("unauthenticated_sockets", 1000, 10), ("sockets", 12, 1000)]
    {
        let relay = Relay::with(|Config { limits, timeouts, .. }| {
            limits.sockets = sockets;
            limits.unauthenticated_sockets = unauthenticated;
            timeouts.handshake = SHORT * 1000;
        })
        .await;
        let mut healthy = Bystander::on(&relay).await;
        let _game = relay.open().await;
        let mut upgraded = relay.raw("ws").await;
        let mut silent = Vec::new();
        for _ in 0..49 {
            silent.push(TcpStream::connect(relay.clients).await.unwrap());
        }
        relay.metric_becomes(&format!("limit_hits_total{{limit=\"{limit}\"}}"), 40.0).await;
        relay.metric_becomes("unauthenticated_sockets{port=\"clients\"}", 10.0).await;
        relay.metric_becomes("sockets{port=\"clients\"}", 12.0).await;
        assert_eq!(upgraded.receive().await, None);
        for oldest in &mut silent[..39] {
            assert_eq!(soon(oldest.read(&mut [0])).await.unwrap(), 0);
        }
        let _joined = (relay.join("ws", 1).await, relay.join("http", 2).await);
        healthy.check().await;
    }
}

#[tokio::test]
async fn streams_without_a_hello_count_although_they_share_a_socket() {
    let relay = Relay::with(|Config { limits, timeouts, .. }| {
        limits.unauthenticated_sockets = 10;
        timeouts.handshake = SHORT * 1000;
    })
    .await;
    let mut healthy = Bystander::on(&relay).await;
    let _game = relay.open().await;
    let mut rpc = ViewerServiceClient::new(endpoint(relay.clients).connect_lazy());
    let hello = WatchRequest { data: hello(&relay.token(WORLD, 1).await).into() };
    let hello = futures_util::stream::iter([hello]);
    let joined = rpc.watch(futures_util::StreamExt::chain(hello, futures_util::stream::pending()));
    let mut joined = joined.await.unwrap().into_inner();
    soon(joined.message()).await.unwrap().unwrap();

    let mut silent = Vec::new();
    for _ in 0..30 {
        silent.push(rpc.watch(futures_util::stream::pending()).await.unwrap().into_inner());
    }
    assert_eq!(relay.limit_hits("unauthenticated_sockets").await, 20.0);
    assert_eq!(soon(silent[0].message()).await.unwrap(), None);
    assert_eq!(relay.metric("connections").await, 3.0);
    healthy.check().await;
}

#[tokio::test]
async fn health_checks_that_never_send_their_request_count_too() {
    let mut relay = Relay::with(|config| {
        config.limits.unauthenticated_sockets = 10;
        config.timeouts.handshake = SHORT * 1000;
        config.control_credential = Some(Secret::text(CONTROL));
    })
    .await;
    relay.credential = Some(CONTROL.into());
    let mut healthy = Bystander::on(&relay).await;
    let socket = TcpStream::connect(relay.control).await.unwrap();
    let (mut calls, connection) = h2::client::handshake(socket).await.unwrap();
    let connection = tokio::spawn(connection);
    let mut open = Vec::new();
    for _ in 0..10 {
        let request = axum::http::Request::post("http://relay/grpc.health.v1.Health/Check");
        calls = calls.ready().await.unwrap();
        open.push(calls.send_request(request.body(()).unwrap(), false).unwrap());
    }
    // The socket itself was the oldest of the eleven.
    let _ = soon(connection).await;
    relay.metric_becomes("limit_hits_total{limit=\"unauthenticated_sockets\"}", 1.0).await;
    healthy.check().await;
}

#[tokio::test]
async fn a_token_keeps_a_socket_its_place_only_while_its_connection_lasts() {
    let relay = Relay::with(|config| {
        config.limits.sockets = 4;
        config.timeouts.handshake = SHORT * 1000;
    })
    .await;
    let _game = relay.open_with([]).await;
    let token = relay.token("nowhere", 1).await;
    let mut kept = Vec::new();
    for _ in 0..4 {
        let mut rpc = ViewerServiceClient::new(endpoint(relay.clients).connect().await.unwrap());
        let hello = WatchRequest { data: hello(&token).into() };
        let requests = futures_util::StreamExt::chain(
            futures_util::stream::iter([hello]),
            futures_util::stream::pending(),
        );
        let mut responses = rpc.watch(requests).await.unwrap().into_inner();
        soon(responses.message()).await.unwrap().expect("a close");
        kept.push((rpc, responses));
    }
    assert_eq!(relay.metric("sockets{port=\"clients\"}").await, 4.0);
    reach(&mut relay.join("ws", 1).await, 1).await;
}
