//! A planned restart costs players no fixed delay.

use std::time::Duration;

use crate::fixture::{admin::*, *};

const AT_ONCE: Retry = Retry::After(Duration::ZERO);

/// A relay whose clients wait for their world for as long as a test takes.
async fn patient_relay() -> Relay {
    Relay::with(|config| config.timeouts.unopened_world = SHORT * 1000).await
}

#[tokio::test]
async fn clients_may_return_at_once_and_a_drained_relay_paces_those_that_it_turns_away() {
    let relay = patient_relay().await;
    let _game = relay.open_with([]).await;
    let mut client = relay.join("ws", 1).await;
    let (token, early) = (relay.token(WORLD, 1).await, relay.token("unopened", 1).await);
    let (waiter, ()) = tokio::join!(relay.refusal("ws", &early), async {
        relay.metric_becomes("clients_waiting", 1.0).await;
        assert_eq!(call(&relay, "POST", "/v1/drain").await.status, 204);
    });
    assert_eq!(closed(&mut client).await.retry, AT_ONCE);
    for close in [waiter, relay.refusal("ws", &token).await] {
        let paced = Retry::After(Duration::from_millis(250));
        assert_eq!((close.reason, close.retry), (CloseReason::ShuttingDown, paced));
    }
}

#[tokio::test]
async fn clients_that_are_back_before_their_game_server_get_in_when_it_is() {
    let relay = patient_relay().await;
    let join = |viewer: usize| relay.join(ALL_TRANSPORTS[viewer - 1], viewer as u64);
    let (mut first, _second, _third, _game) = tokio::join!(join(1), join(2), join(3), async {
        relay.metric_becomes("clients_waiting", 3.0).await;
        let _other = relay.try_open(world("other")).await.unwrap();
        relay.open_with([at(7, 7.0)]).await
    });
    until_view(&mut first, &[(1, 0.0), (7, 7.0)]).await;
    assert_eq!(
        relay.scrape(["viewcast_connections", "viewcast_clients_waiting"]).await,
        [3.0, 0.0]
    );
}

#[tokio::test]
async fn a_client_that_has_waited_in_vain_may_ask_again_at_once() {
    let relay = Relay::start().await;
    let close = relay.refusal("ws", &relay.token(WORLD, 1).await).await;
    assert_eq!((close.reason, close.retry), (CloseReason::WorldNotFound, AT_ONCE));
    assert_eq!(relay.metric("clients_waiting").await, 0.0);
}

#[tokio::test]
async fn one_viewer_keeps_only_its_newest_connection_waiting() {
    let relay = patient_relay().await;
    let older = async {
        let close = relay.refusal("ws", &relay.token(WORLD, 1).await).await;
        assert_eq!(close.reason, CloseReason::WorldNotFound);
        assert_eq!(relay.metric("clients_waiting").await, 1.0);
        relay.open().await
    };
    tokio::join!(older, async {
        relay.metric_becomes("clients_waiting", 1.0).await;
        relay.join("ws", 1).await
    });
}

/// Only Linux is sure to report a closed UDP port each time.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_webtransport_player_is_refused_without_a_wait_until_the_new_relay_is_up() {
    use viewcast::Port;
    use viewcast_client::{Client, Error, Fallback, Notice};

    let (authority, folder) = (Authority::new("any"), Folder::new());
    let [certificate, key] = authority.issue(2100);
    let start = |clients| {
        let files = (Some(folder.write("cert", &certificate)), Some(folder.write("key", &key)));
        Relay::with(move |config| {
            (config.tls.cert_file, config.tls.key_file) = files;
            (config.tls.ports, config.clients) = (vec![Port::Clients], clients);
        })
    };
    let mut relay = start(Config::ephemeral().clients).await;
    let game = relay.open_with([]).await;
    let (url, token) = (format!("https://{}", relay.clients), relay.token(WORLD, 1).await);
    let mut options = authority.options();
    options.fallback = Fallback::Off;
    let mut player = Client::connect_with(&url, token, &options).unwrap();
    // Returns the errors that the player had on the way.
    let mut play_until = async |is_done: fn(&Client, &[Error]) -> bool| {
        let mut errors = Vec::new();
        until(async || {
            player.update(0.01, |notice| {
                if let Notice::Disconnected { error, .. } = notice {
                    errors.push(error.clone());
                }
            });
            is_done(&player, &errors)
        })
        .await;
        errors
    };
    play_until(|player, _| player.transport().is_some()).await;

    drop(game);
    relay.shut_down().await;
    let errors = play_until(|_, errors| errors.len() >= 4).await;
    assert!(matches!(&errors[0], Error::Closed(close) if close.retry == AT_ONCE), "{errors:?}");
    assert!(errors[1..].iter().all(|error| error.to_string().contains("refused")), "{errors:?}");

    let relay = start(relay.clients).await;
    let _game = relay.open_with([]).await;
    play_until(|player, _| player.transport().is_some()).await;
}
