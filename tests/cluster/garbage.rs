//! Another program on the same NATS publishes nonsense on the cluster's subjects.

use std::collections::BTreeMap;

use futures_util::{FutureExt, StreamExt};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::{
    fixture::*,
    scenario::{ALL, Scenario},
};

/// Starts a scenario and a client of NATS, and returns what the nodes have said so far, by subject.
async fn overhear(
    cluster: &Cluster,
) -> (Scenario, async_nats::Client, BTreeMap<String, Vec<Bytes>>) {
    let nats = async_nats::connect(cluster.nats.url("nats")).await.unwrap();
    let subjects = ["viewcast.>", "$KV.viewcast.>"].map(|subjects| nats.subscribe(subjects));
    let subscriptions = futures_util::future::try_join_all(subjects).await.unwrap();
    nats.flush().await.unwrap();
    let scenario = cluster.scenario().await;
    for viewer in [1, 3, 5] {
        get(&cluster.nodes[1], &format!("{TOWN}/viewers/{viewer}/view")).await;
    }

    let mut heard = BTreeMap::<_, Vec<_>>::new();
    let mut messages = futures_util::stream::select_all(subscriptions);
    while let Some(Some(message)) = tokio::task::unconstrained(messages.next()).now_or_never() {
        heard.entry(message.subject.to_string()).or_default().push(message.payload);
    }
    for part in [Proxy::LOG, "$KV", ".report", ".fetch", ".join", ".revocations", ".call"] {
        assert!(heard.keys().any(|subject| subject.contains(part)), "{part}: {:?}", heard.keys());
    }
    (scenario, nats, heard)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn random_bytes_disturb_no_client() {
    let cluster = Cluster::start().await;
    let (mut scenario, nats, heard) = overhear(&cluster).await;
    let nodes = heard.keys().filter(|it| it.starts_with(Proxy::REQUESTS));
    let verbs = ["report", "fetch", "join", "revocations", "call", "pull", "unknown"];
    let requests =
        nodes.flat_map(|it| verbs.map(|verb| [it.rsplit_once('.').unwrap().0, verb].join(".")));
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for subject in requests.chain([format!("{}{WORLD}", Proxy::LOG), "viewcast.revocations".into()])
    {
        for length in (0..40).chain([1000, 100_000]) {
            // The nodes' proxies run on this thread, and NATS must not seem to have frozen.
            tokio::task::yield_now().await;
            let mut bytes = vec![0_u8; length];
            rng.fill(&mut bytes[..]);
            let bytes = Bytes::from(bytes);
            nats.publish(subject.clone(), bytes.clone()).await.unwrap();
            nats.publish_with_reply(subject.clone(), nats.new_inbox(), bytes).await.unwrap();
        }
    }
    nats.flush().await.unwrap();
    scenario.finish().await;
    scenario.assert_ends(&ALL, &[]);
}

/// Whoever may publish on NATS is trusted, so such a message may spoil its own world, but no more.
#[tokio::test]
#[ignore = "needs nats-server"]
async fn real_messages_repeated_and_damaged_cause_no_panic() {
    let cluster = Cluster::start().await;
    let (scenario, nats, heard) = overhear(&cluster).await;
    drop(scenario);
    let mut clients = Vec::new();
    let _game = cluster.nodes[0].open_with([]).await;
    for (viewer, node) in (11..).zip(&cluster.nodes) {
        clients.push(node.join("ws", viewer).await);
    }

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    // The leases come last, since they end the term that the others name.
    for (subject, payloads) in heard.iter().rev() {
        for _ in 0..300 {
            let mut bytes = payloads[rng.random_range(0..payloads.len())].to_vec();
            let place = rng.random_range(0..=bytes.len());
            match rng.random_range(0..4) {
                0 => bytes.truncate(place),
                1 => drop(bytes.splice(place..place, [0xff; 9])),
                2 => bytes.iter_mut().skip(place).take(1).for_each(|byte| *byte = rng.random()),
                _ => {}
            }
            nats.publish_with_reply(subject.clone(), nats.new_inbox(), bytes.into()).await.unwrap();
        }
    }
    nats.publish(format!("$KV.viewcast.{WORLD}"), Bytes::from_static(&[0xff; 20])).await.unwrap();
    nats.flush().await.unwrap();

    // A new publisher puts even the spoilt world right.
    drop(clients);
    let mut game = None;
    until(async || {
        game = cluster.nodes[2].try_open(world(WORLD)).await.ok();
        game.is_some()
    })
    .await;
    game.as_mut().unwrap().apply(scene(1, [at(2, 2.0)])).await;
    for node in &cluster.nodes {
        until_view(&mut node.join("ws", 1).await, &[(1, 0.0), (2, 2.0)]).await;
    }
}
