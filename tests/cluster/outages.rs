//! A running game, through each failure of NATS.

use crate::{
    fixture::*,
    scenario::{ALL, Scenario},
};

/// Kills NATS, and checks that the owner's clients play on.
async fn without_nats(mut cluster: Cluster) -> (Cluster, Scenario) {
    let mut scenario = cluster.scenario().await;
    cluster.nats.kill();
    cluster.until_cut_off(true).await;
    scenario.advance(&[1, 2], 10).await;
    for node in &cluster.nodes {
        assert_eq!(node.get("/readyz").await.0, 200);
    }
    (cluster, scenario)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn nats_restarts_within_the_lease() {
    let (mut cluster, mut scenario) = without_nats(Cluster::start().await).await;
    cluster.nats.restart().await;
    cluster.until_cut_off(false).await;
    scenario.finish().await;
    scenario.assert_undisturbed(&[1, 2]);
    scenario.assert_ends(&ALL, &[]);
    assert_eq!(scenario.state().activity.leaves, []);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn nats_restarts_after_the_lease() {
    let (mut cluster, mut scenario) = without_nats(Cluster::with_short_lease().await).await;
    scenario
        .until("the followers' clients are cut off, and the game knows", |state| {
            let has_ended = state.players[2..].iter().all(|player| player.ends == ["cut_off"]);
            has_ended && state.activity.leaves.len() == 4
        })
        .await;
    assert!(scenario.state().activity.leaves.iter().all(|(_, reason)| reason == "cut_off"));
    scenario.advance(&[1, 2], 20).await;
    cluster.nats.restart().await;
    scenario.finish().await;
    scenario.assert_undisturbed(&[1, 2]);
    scenario.assert_ends(&ALL, &["cut_off"]);
    assert_eq!(cluster.nodes[0].count("leases_lost").await, 0.0);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn nats_restarts_with_its_store_lost() {
    let (mut cluster, mut scenario) = without_nats(Cluster::start().await).await;
    cluster.nats.lose_store();
    cluster.nats.restart().await;
    scenario.advance_all(10).await;
    // The lease is back: other nodes find the world, and can take it over.
    until(async || call(&cluster.nodes[1], "GET", "/v1/worlds").await.text.contains(WORLD)).await;
    scenario.assert_undisturbed(&[1, 2]);
    scenario.assert_ends(&ALL, &[]);

    scenario.publish_on(&cluster.nodes[1]).await;
    scenario.until("the first stream ends", |state| state.stream_ends[0].is_some()).await;
    assert_eq!(scenario.state().stream_ends[0].as_ref().unwrap().code(), Code::Aborted);
    scenario.finish().await;
    scenario.assert_ends(&[2, 4, 6], &[]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn one_node_keeps_losing_messages() {
    let cluster = Cluster::start().await;
    let mut scenario = cluster.scenario().await;
    for lost in [1, 2, 5, 10, 20] {
        cluster.proxies[1].drop_messages(Proxy::LOG, b"");
        cluster.proxies[1].until_dropped(lost).await;
        cluster.proxies[1].mend();
        scenario.advance_all(5).await;
    }
    scenario.finish().await;
    scenario.assert_ends(&ALL, &[]);
    scenario.assert_undisturbed(&[1, 2, 5, 6]);
    assert!(scenario.player(4).seen.missed >= 4);
}
