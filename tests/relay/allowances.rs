//! A viewer's allowances outlast its connections, and its backlog delays nobody else.

use futures_util::future::join_all;
use viewcast_wire::RelayMessage;
use viewer_event::Event;

use crate::fixture::*;

#[tokio::test]
async fn a_join_too_many_is_told_when_to_retry_and_leaves_the_live_connection_alone() {
    let relay = Relay::with(|config| config.timeouts.handshake = SHORT * 1000).await;
    let mut game = relay.open().await;
    let token = relay.token(WORLD, 1).await;
    // The sockets are opened first, so that even a busy machine joins faster than the limit.
    let mut clients = join_all((0..50).map(|_| relay.raw("ws"))).await;
    let (mut joins, mut connection) = (0, 0);
    let close = loop {
        clients[joins].send(hello(&token)).await;
        match RelayMessage::decode(&clients[joins].receive().await.unwrap()).unwrap() {
            RelayMessage::Welcome(welcome) => connection = welcome.connection,
            RelayMessage::Close(close) => break close,
            other => panic!("{other:?}"),
        }
        joins += 1;
    };
    assert!(joins >= 10);
    assert_eq!(close.reason, CloseReason::Overloaded);
    assert!(close.detail.contains("10 at once, then 1 a second"), "{close}");
    assert_eq!(relay.limit_hits("joins_per_second").await, 1.0);

    while game.event().await.connection != connection {}
    clients[joins - 1].send(input(1, b"still here")).await;
    assert_eq!(game.event_of(connection).await, "input 1");
    game.admit(&relay, &relay.token(WORLD, 2).await).await;
    let Retry::After(delay) = close.retry else { panic!("{close}") };
    assert!(delay.as_millis() <= 1001, "{delay:?}");
    tokio::time::sleep(delay).await;
    relay.connect("ws", &token).await.unwrap();
}

#[tokio::test]
async fn an_outranked_token_uses_none_of_the_viewers_joins() {
    let relay = Relay::start().await;
    let _game = relay.open_with([]).await;
    let older = relay.token(WORLD, 1).await;
    let _live = relay.join("ws", 1).await;
    for _ in 0..30 {
        relay.assert_outranked(&older).await;
    }
    relay.join("ws", 1).await;
}

#[tokio::test]
async fn a_reconnect_loop_gets_no_more_inputs_or_bytes_than_one_connection() {
    let relay = Relay::start().await;
    let mut game = ReconnectLoop::open(&relay).await;
    let got = ReconnectLoop::run(&[&relay], &relay.token(WORLD, 1).await).await;
    got.assert_within_allowances(&mut game).await;
}

#[tokio::test]
async fn a_client_that_ignores_the_welcome_finds_its_last_connections_inputs_counted() {
    let relay = Relay::with(|config| config.limits.inputs_per_second = 20).await;
    let _game = relay.open().await;
    let started = std::time::Instant::now();
    for _ in 0..5 {
        let mut client = relay.raw_joined("ws", 1).await;
        for sequence in 1..=1000 {
            client.send(input(sequence, b"")).await;
        }
        assert_eq!(client.closed().await.reason, CloseReason::InputOverflow);
    }
    let taken = relay.metric("inputs_total").await;
    assert!((20.0..=20.0 + 20.4 * started.elapsed().as_secs_f64()).contains(&taken), "{taken}");
}

#[tokio::test]
async fn an_input_overtakes_anothers_backlog_on_its_way_to_a_slow_publisher() {
    const BACKLOG: u64 = 480;
    let mut relay = Relay::start().await;
    relay.channel = endpoint(relay.control).initial_stream_window_size(64 * 1024).connect_lazy();
    let mut game = relay.open().await;
    let (mut busy, mut calm) = (relay.join("ws", 1).await, relay.join("ws", 2).await);
    (0..BACKLOG).for_each(|_| assert!(busy.send_input(&[0; 4096], None).is_ok()));
    relay.metric_becomes("inputs_total", BACKLOG as f64).await;
    // By now the whole backlog is due, so only the order of the queue can help.
    tokio::time::sleep(2 * SHORT).await;
    calm.send_input(b"calm", None).unwrap();
    relay.metric_becomes("inputs_total", BACKLOG as f64 + 1.0).await;

    let mut order = Vec::new();
    for _ in 0..=BACKLOG {
        order.push(game.input().await);
    }
    let place = order.iter().position(|input| input.data == "calm").unwrap();
    assert!(place < 64, "{place} inputs came first");
    order.remove(place);
    assert!(order.iter().map(|input| input.sequence).eq(1..=BACKLOG));
}

/// The stream's window has room for the whole bunch, and nothing overtakes what is in it.
#[tokio::test]
async fn a_bunch_of_inputs_does_not_fill_the_publishers_stream_ahead_of_anothers() {
    const BUNCH: u64 = 1500;
    let relay = Relay::start().await;
    let mut game = relay.open().await;
    let (mut busy, mut calm) = (relay.raw_joined("ws", 1).await, relay.join("ws", 2).await);
    tokio::time::sleep(7 * SHORT).await;
    let started = std::time::Instant::now();
    for sequence in 1..=BUNCH {
        busy.send(input(sequence, b"")).await;
    }
    relay.metric_becomes("inputs_total", BUNCH as f64).await;
    calm.send_input(b"calm", None).unwrap();
    let mut ahead = 0;
    while game.input().await.data != "calm" {
        ahead += 1;
    }
    let paced = 64.0 + 1024.0 * started.elapsed().as_secs_f64();
    assert!(f64::from(ahead) <= paced, "{ahead} inputs came first");
}

#[tokio::test]
async fn a_new_connection_waits_for_about_a_second_of_the_last_ones_paced_inputs() {
    // At this rate the paced inputs would take 2.5 s.
    const BUNCH: u64 = 64 + 500;
    let relay = Relay::with(|config| config.limits.inputs_per_second = 100).await;
    let mut game = relay.open().await;
    let mut old = relay.raw_joined("ws", 1).await;
    tokio::time::sleep(16 * SHORT).await;
    let started = std::time::Instant::now();
    for sequence in 1..=BUNCH {
        old.send(input(sequence, b"")).await;
    }
    relay.metric_becomes("inputs_total", BUNCH as f64).await;
    let new = relay.join("ws", 1).await;
    let most = 64.0 + 200.0 * (started.elapsed().as_secs_f64() + 1.0);

    let (connection, mut last) = (game.event().await.connection, 0);
    while let Some(Event::Input(input)) = game.event().await.event {
        last += 1;
        assert_eq!(input.sequence, last);
    }
    assert!((64.0 + 199.0..=most).contains(&(last as f64)), "{last} inputs of {connection}");
    assert_eq!(game.event_of(id(&new)).await, "connected");
}

#[tokio::test]
async fn a_removed_viewers_paced_inputs_are_dropped() {
    // At this rate the paced inputs would take 2.5 s.
    const BUNCH: u64 = 64 + 500;
    let relay = Relay::with(|config| config.limits.inputs_per_second = 100).await;
    let mut game = relay.open_with([]).await;
    let mut client = relay.raw_joined("ws", 1).await;
    tokio::time::sleep(16 * SHORT).await;
    let started = std::time::Instant::now();
    for sequence in 1..=BUNCH {
        client.send(input(sequence, b"")).await;
    }
    relay.metric_becomes("inputs_total", BUNCH as f64).await;
    game.apply(tick(2, []).with_viewers([viewer(1).removed()])).await;
    let most = 64.0 + 200.0 * started.elapsed().as_secs_f64();

    let (_connected, mut heard) = (game.event().await, 0.0);
    while let Some(Event::Input(_)) = game.event().await.event {
        heard += 1.0;
    }
    assert!((64.0..=most).contains(&heard), "{heard} inputs");
}
