//! A link that stalls delivers a client's messages in a bunch, which must not get it closed.

use std::{net::SocketAddr, time::Duration};

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};
use viewcast_client::Error;
use viewcast_wire::RelayMessage;

use crate::fixture::*;
use crate::webtransport::path::{Conditions, Path};

const STALL: Duration = Duration::from_millis(4500);

/// A TCP proxy for one client. While it is stalled it keeps what the client sends.
struct Link {
    address: SocketAddr,
    is_stalled: watch::Sender<bool>,
    _task: JoinSet<std::io::Result<()>>,
}

impl Link {
    async fn to(relay: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, mut task) = (listener.local_addr().unwrap(), JoinSet::new());
        let (is_stalled, mut stalled) = watch::channel(false);
        task.spawn(async move {
            let (mut from_client, mut to_client) = listener.accept().await?.0.into_split();
            let (mut from_relay, mut to_relay) = TcpStream::connect(relay).await?.into_split();
            let up = async {
                let mut kept = Vec::new();
                loop {
                    tokio::select! {
                        read = from_client.read_buf(&mut kept) => if read? == 0 { return Ok(()) },
                        Ok(()) = stalled.changed() => {}
                    }
                    if !*stalled.borrow() {
                        to_relay.write_all(&std::mem::take(&mut kept)).await?;
                    }
                }
            };
            tokio::try_join!(up, copy(&mut from_relay, &mut to_client)).map(drop)
        });
        Self { address, is_stalled, _task: task }
    }
}

/// Sends inputs at a steady rate through a stall and beyond it. The game must get them all.
async fn play_through_a_stall(transport: &str, per_second: u32, bytes: usize) {
    let relay = Relay::start().await;
    let mut game = relay.open_with([]).await;
    let link = Link::to(relay.clients).await;
    let path = Path::to(relay.clients, Conditions::default()).await;
    let address = if transport == "https" { path.address } else { link.address };
    let (url, token) = (format!("{transport}://{address}"), relay.token(WORLD, 1).await);
    let mut client = Connection::connect_with(&url, &token, &no_fallback()).await.unwrap();
    let connection = id(&client);

    let count = u64::from(per_second) * (STALL.as_secs() + 1);
    let stall = async {
        link.is_stalled.send_replace(true);
        path.set(Conditions { delay: STALL, ..Conditions::default() });
        sleep(STALL).await;
        link.is_stalled.send_replace(false);
        path.set(Conditions::default());
    };
    let play = async {
        let mut frames = interval(Duration::from_secs(1) / per_second);
        for sequence in 1..=count {
            frames.tick().await;
            // A busy machine bunches the frames too, and the SDK may then ask for patience.
            until(async || match client.send_input(&vec![0; bytes], None) {
                Err(Error::InputsWaiting) => false,
                Ok(sent) => sent == sequence,
                Err(_) => panic!("{url}: {:?}", closed(&mut client).await),
            })
            .await;
        }
    };
    let hear = async {
        assert_eq!(game.event_of(connection).await, "connected");
        for sequence in 1..=count {
            assert_eq!(game.event_of(connection).await, format!("input {sequence}"), "{url}");
        }
    };
    tokio::join!(stall, play, hear);
    game.apply(tick(2, [])).await;
    reach(&mut client, 2).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_input_in_every_frame_at_360_hz_survives_a_stall() {
    join_all(ALL_TRANSPORTS.map(|transport| play_through_a_stall(transport, 360, 20))).await;
}

/// The bunch is more than the relay queues for a viewer.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_largest_inputs_survive_a_stall() {
    join_all(ALL_TRANSPORTS.map(|transport| play_through_a_stall(transport, 200, 4096))).await;
}

/// h2 reads the whole bunch before the session has a turn, and limits the small frames that it holds.
#[tokio::test]
async fn thousands_of_small_grpc_messages_may_come_at_once() {
    const INPUTS: u64 = 6000;
    // The link is stalled for as long as a busy machine takes.
    let relay = Relay::serve(&["--limits-inputs-per-second", "6000", "--timeouts-keepalive", "1h"]);
    let mut game = relay.open().await;
    let link = Link::to(relay.clients).await;
    let mut client =
        Relay::at(relay.control, link.address, relay.admin).raw_joined("http", 1).await;
    link.is_stalled.send_replace(true);
    for sequence in 1..=INPUTS {
        client.send(input(sequence, b"")).await;
        // Yielding gives each message its own HTTP/2 frame.
        tokio::task::yield_now().await;
    }
    link.is_stalled.send_replace(false);
    let connection = game.event().await.connection;
    for sequence in 1..=INPUTS {
        assert_eq!(game.event_of(connection).await, format!("input {sequence}"));
    }
}

#[tokio::test]
async fn several_seconds_of_pings_may_come_at_once() {
    let bunch = async |transport| {
        let relay = Relay::with(|config| config.limits.inputs_per_second = 10).await;
        let _game = relay.open().await;
        let mut client = relay.raw_joined(transport, 1).await;
        sleep(Duration::from_secs(3)).await;
        for number in 0..40 {
            client.send(ClientMessage::Ping { number }.to_vec()).await;
        }
        for _ in 0..40 {
            let answer = client.receive().await.unwrap();
            assert!(matches!(RelayMessage::decode(&answer), Ok(RelayMessage::Pong(_))));
        }
    };
    join_all(ALL_TRANSPORTS.map(bunch)).await;
}
