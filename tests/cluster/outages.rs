//! A game in full swing, through each failure of NATS.

use crate::{
    play::{ALL, Play},
    rig::*,
};

/// Kills NATS, and sees the owner's clients play on.
async fn without_nats(mut cluster: Cluster) -> (Cluster, Play) {
    let mut play = cluster.play().await;
    cluster.nats.kill();
    cluster.until_cut_off(true).await;
    play.play(&[1, 2], 10).await;
    for node in &cluster.nodes {
        assert_eq!(node.get("/readyz").await.0, 200);
    }
    (cluster, play)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn nats_restarts_within_the_lease() {
    let (mut cluster, mut play) = without_nats(Cluster::start().await).await;
    cluster.nats.restart().await;
    cluster.until_cut_off(false).await;
    play.finish().await;
    play.assert_undisturbed(&[1, 2]);
    play.assert_ends(&ALL, &[]);
    assert_eq!(play.stage().ledger.leaves, []);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn nats_restarts_after_the_lease() {
    let (mut cluster, mut play) = without_nats(Cluster::with_short_lease().await).await;
    play.until("the followers' clients are cut off, and the game knows", |stage| {
        let has_ended = stage.players[2..].iter().all(|player| player.ends == ["cut_off"]);
        has_ended && stage.ledger.leaves.len() == 4
    })
    .await;
    assert!(play.stage().ledger.leaves.iter().all(|(_, reason)| reason == "cut_off"));
    play.play(&[1, 2], 20).await;
    cluster.nats.restart().await;
    play.finish().await;
    play.assert_undisturbed(&[1, 2]);
    play.assert_ends(&ALL, &["cut_off"]);
    assert_eq!(cluster.nodes[0].count("leases_lost").await, 0.0);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn nats_restarts_with_its_store_lost() {
    let (mut cluster, mut play) = without_nats(Cluster::start().await).await;
    cluster.nats.lose_store();
    cluster.nats.restart().await;
    play.all_play(10).await;
    // The lease is back: other nodes find the world, and can take it over.
    until(async || call(&cluster.nodes[1], "GET", "/v1/worlds").await.text.contains(WORLD)).await;
    play.assert_undisturbed(&[1, 2]);
    play.assert_ends(&ALL, &[]);

    play.publish_on(&cluster.nodes[1]).await;
    play.until("the first stream ends", |stage| stage.stream_ends[0].is_some()).await;
    assert_eq!(play.stage().stream_ends[0].as_ref().unwrap().code(), Code::Aborted);
    play.finish().await;
    play.assert_ends(&[2, 4, 6], &[]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn one_node_keeps_losing_messages() {
    let cluster = Cluster::start().await;
    let mut play = cluster.play().await;
    for lost in [1, 2, 5, 10, 20] {
        cluster.links[1].drop_messages(Link::LOG, b"");
        cluster.links[1].until_dropped(lost).await;
        cluster.links[1].mend();
        play.all_play(5).await;
    }
    play.finish().await;
    play.assert_ends(&ALL, &[]);
    play.assert_undisturbed(&[1, 2, 5, 6]);
    assert!(play.player(4).seen.missed >= 4);
}
