//! A running game on three NATS servers, of which one freezes, as when its host dies without a reset.
//!
//! With `--nocapture`, each test prints how long its players' world stood still.

use std::{cell::Cell, time::Duration};

use async_nats::jetstream::{self, stream};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{net::TcpSocket, time::Instant};

use crate::fixture::*;
use crate::scenario::{ALL, Scenario};

/// This is longer than the default lease, after which a node would close its players.
const OUTAGE: Duration = Duration::from_secs(12);

/// Starts a NATS cluster, and waits until it can keep a stream on every server.
async fn three_servers() -> (Vec<Nats>, jetstream::Context) {
    // A server must be given a route, so the first gets one that refuses it.
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (mut servers, mut route) = (Vec::new(), deaf.local_addr().unwrap().to_string());
    for index in 0..3 {
        let cluster = format!(r#"name: three, listen: "127.0.0.1:-1", routes: ["nats://{route}"]"#);
        let nats = Nats::start(&format!("server_name: s{index}\ncluster {{ {cluster} }}")).await;
        let listening = || {
            let log = nats.log();
            Some(log.split_once("route connections on ")?.1.split_once('\n')?.0.to_owned())
        };
        until(async || listening().is_some()).await;
        route = listening().unwrap();
        servers.push(nats);
    }
    let mut context = jetstream::new(async_nats::connect(servers[0].url("nats")).await.unwrap());
    context.set_timeout(Duration::from_secs(1));
    let probe = stream::Config { name: "probe".into(), num_replicas: 3, ..Default::default() };
    until(async || context.create_stream(probe.clone()).await.is_ok()).await;
    (servers, context)
}

/// Returns the index of the server that leads the bucket.
async fn leader(context: &jetstream::Context) -> Option<usize> {
    let bucket = context.get_stream("KV_viewcast").await.ok()?;
    bucket.cached_info().cluster.as_ref()?.leader.as_ref()?[1..].parse().ok()
}

/// Servers are numbered from the bucket's leader, which is 0. `homes` has the server of the owner,
/// and then of each follower.
async fn play_through_a_freeze(replicas: usize, homes: [usize; 3], frozen: usize) {
    let (mut servers, context) = three_servers().await;
    let node_on = |nats: &Nats| {
        let mut command = Node::command(&nats.url("nats"));
        command.arg(format!("--cluster-lease-replicas={replicas}"));
        Node::spawn(command)
    };
    // The first node makes the bucket.
    drop(node_on(&servers[0]).await);
    until(async || leader(&context).await.is_some()).await;
    servers.rotate_left(leader(&context).await.unwrap());
    let [a, b, c] = homes.map(|home| node_on(&servers[home]));
    let nodes = tokio::join!(a, b, c);
    let mut scenario = Scenario::start([&nodes.0, &nodes.1, &nodes.2]).await;

    kill_process(Pid::from_raw(servers[frozen].pid as i32).unwrap(), Signal::STOP).unwrap();
    let stood_still = longest_freeze(&mut scenario).await;
    println!("{replicas} replicas, nodes on {homes:?}, {frozen} frozen: {stood_still:.1?}");
    scenario.finish().await;
    scenario.assert_undisturbed(&[1, 2]);
    scenario.assert_ends(&ALL, &[]);
    assert_eq!(scenario.state().activity.leaves, []);
}

/// Plays through the outage, and returns the longest that a player went without a new tick.
async fn longest_freeze(scenario: &mut Scenario) -> Duration {
    let start = Instant::now();
    let (longest, seen) = (Cell::new(Duration::ZERO), ALL.map(|_| Cell::new((0, start))));
    let watching = scenario.until("the outage is over", |state| {
        for (player, seen) in state.players.iter().zip(&seen) {
            let (tick, since) = seen.get();
            longest.set(longest.get().max(since.elapsed()));
            if player.seen.right_at != tick {
                seen.set((player.seen.right_at, Instant::now()));
            }
        }
        start.elapsed() > OUTAGE
    });
    watching.await;
    longest.get()
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_owners_server_freezes() {
    play_through_a_freeze(3, [1, 2, 0], 1).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_followers_server_freezes() {
    play_through_a_freeze(3, [2, 1, 1], 1).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_buckets_leader_freezes_with_the_owner_and_a_follower_on_it() {
    play_through_a_freeze(3, [0, 0, 1], 0).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_only_server_with_the_bucket_freezes_with_a_follower_on_it() {
    play_through_a_freeze(1, [1, 0, 2], 0).await;
}
