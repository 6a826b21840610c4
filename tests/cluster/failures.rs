//! A game in full swing, through each failure of a node.

use crate::{
    play::{ALL, Play},
    rig::*,
};

/// The close for inputs that an owner took with it, unconfirmed.
const UNCONFIRMED: &str = "input_overflow";

/// For a follower's pair of viewers, of whom the first sends inputs.
#[track_caller]
fn assert_stayed(play: &Play, [sender, silent]: [u64; 2]) {
    play.assert_ends(&[sender], &[UNCONFIRMED]);
    play.assert_ends(&[silent], &[]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn clients_on_all_three_nodes_hold_what_the_model_says_and_their_inputs_arrive_in_order() {
    let cluster = Cluster::start().await;
    let mut play = cluster.play().await;
    play.all_play(80).await;
    play.finish().await;
    play.assert_undisturbed(&ALL);
    assert_eq!(play.stage().ledger.leaves, []);
    for player in ALL.map(|viewer| play.player(viewer)) {
        let it = &player.seen;
        let counts = [it.events, it.secrets_gained, it.secrets_lost, it.reused_ids, it.hidings];
        assert!(!counts.contains(&0), "the game is too tame: {player:?}");
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_serving_node_is_killed() {
    let mut cluster = Cluster::with_short_lease().await;
    let mut play = cluster.play().await;
    // Viewer 3 is back at once. Viewer 4 keeps trying a port that is not a relay's.
    let nowhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    play.redirect(&cluster.nodes[1], &cluster.nodes[2]);
    play.stage().players[3].relay = nowhere.local_addr().unwrap();
    cluster.nodes[1].kill();
    play.play(&[1, 2, 3, 5, 6], 10).await;
    play.until("viewer 4 is given up", |stage| stage.ledger.latest(4).is_none()).await;
    assert_eq!(play.stage().ledger.leaves.last(), Some(&(4, "cut_off".into())));
    assert_eq!(cluster.nodes[0].count("followers_lost").await, 1.0);

    cluster.replace(1).await;
    play.stage().players[3].relay = cluster.nodes[1].clients;
    drop(nowhere);
    play.finish().await;
    play.assert_undisturbed(&[1, 2, 5, 6]);
    assert_eq!([3, 4].map(|viewer| play.player(viewer).ends), [["lost"]; 2]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_owner_is_killed_and_the_publisher_reconnects_elsewhere() {
    let mut cluster = Cluster::start().await;
    let mut play = cluster.play().await;
    play.redirect(&cluster.nodes[0], &cluster.nodes[1]);
    cluster.nodes[0].kill();
    play.until("the stream ends", |stage| stage.stream_ends[0].is_some()).await;
    play.publish_on(&cluster.nodes[1]).await;
    play.finish().await;
    assert_stayed(&play, [3, 4]);
    assert_stayed(&play, [5, 6]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_owner_is_killed_and_the_publisher_comes_to_a_new_node_after_the_lease() {
    let mut cluster = Cluster::with_short_lease().await;
    let mut play = cluster.play().await;
    play.redirect(&cluster.nodes[0], &cluster.nodes[1]);
    cluster.nodes[0].kill();
    tokio::join!(cluster.replace(0), tokio::time::sleep(SHORT_LEASE * 3 / 2));
    play.publish_on(&cluster.nodes[0]).await;
    play.finish().await;
    assert_stayed(&play, [3, 4]);
    assert_stayed(&play, [5, 6]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_owner_is_killed_after_ticks_that_reached_no_other_node() {
    let mut cluster = Cluster::start().await;
    let mut play = cluster.play().await;
    cluster.links[1..].iter().for_each(|link| link.drop_messages(Link::LOG, b""));
    play.play(&[1, 2], 5).await;
    play.redirect(&cluster.nodes[0], &cluster.nodes[2]);
    cluster.nodes[0].kill();
    play.until("the stream ends", |stage| stage.stream_ends[0].is_some()).await;
    play.publish_on(&cluster.nodes[1]).await;
    cluster.links.iter().for_each(Link::mend);
    play.finish().await;
    assert!([4, 6].iter().all(|&viewer| play.player(viewer).seen.missed > 0));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_frozen_owner_wakes_after_losing_its_lease() {
    let cluster = Cluster::with_short_lease().await;
    let [frozen, heir, _] = &cluster.nodes;
    let mut play = cluster.play().await;
    play.stage().players[..2].iter_mut().for_each(|player| player.may_meet_zombies = true);
    frozen.freeze();
    play.haunt_stream();
    let lease = tokio::time::sleep(SHORT_LEASE * 5 / 4);
    play.publish_on(heir).await;
    tokio::join!(play.play(&[3, 4, 5, 6], 10), lease);

    let missed = |play: &Play| [4, 6].map(|viewer| play.player(viewer).seen.missed);
    let missed_before = missed(&play);
    frozen.signal("CONT");
    play.until("the zombie is fenced", |stage| stage.stream_ends[0].is_some()).await;
    assert_eq!(play.stage().stream_ends[0].as_ref().unwrap().code(), Code::Aborted);
    play.finish().await;
    assert_eq!(missed(&play), missed_before, "the zombie disturbed other nodes");
    assert_stayed(&play, [3, 4]);
    assert_stayed(&play, [5, 6]);
    assert_eq!(frozen.count("leases_lost").await, 1.0);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn an_owner_that_is_cut_off_loses_the_world_and_keeps_its_clients() {
    let cluster = Cluster::start().await;
    let mut play = cluster.play().await;
    play.stage().players[..2].iter_mut().for_each(|player| player.may_meet_zombies = true);
    cluster.links[0].cut();
    play.haunt_stream();
    play.publish_on(&cluster.nodes[1]).await;
    play.play(&[3, 4, 5, 6], 10).await;
    cluster.links[0].mend();
    play.until("the zombie is fenced", |stage| stage.stream_ends[0].is_some()).await;
    play.finish().await;
    play.assert_ends(&[2, 4, 6], &[]);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_rolling_restart() {
    let mut cluster = Cluster::start().await;
    let mut play = cluster.play().await;
    // The publisher moves ahead of the restarts, so each is an owner's.
    for (node, next) in [(0, 1), (1, 2), (2, 0)] {
        let address = cluster.nodes[node].clients;
        let before = ALL.map(|viewer| play.player(viewer));
        play.redirect(&cluster.nodes[node], &cluster.nodes[next]);
        cluster.nodes[node].terminate().await;
        play.until("the stream ends", |stage| stage.stream_ends[node].is_some()).await;
        assert_eq!(play.stage().stream_ends[node].as_ref().unwrap().code(), Code::Unavailable);
        play.publish_on(&cluster.nodes[next]).await;
        cluster.replace(node).await;
        play.all_play(10).await;

        for before in before {
            let ends = play.player(before.viewer).ends.split_off(before.ends.len());
            let is_unconfirmed = before.sends_inputs && ends == [UNCONFIRMED];
            let expected = if before.relay == address { &["shutting_down"][..] } else { &[] };
            assert!(ends == expected || is_unconfirmed, "{ends:?} after {before:?}");
        }
    }
    play.finish().await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_publisher_moves_between_live_nodes() {
    let cluster = Cluster::start().await;
    let mut play = cluster.play().await;
    let mut epochs = Vec::new();
    for node in [1, 2, 2, 0, 1] {
        epochs.push(play.publish_on(&cluster.nodes[node]).await);
        play.all_play(5).await;
    }
    play.finish().await;
    let codes = Vec::from_iter(play.stage().stream_ends.iter().flatten().map(|end| end.code()));
    assert_eq!(codes, [Code::Aborted; 5]);
    assert!(epochs.is_sorted_by(|a, b| a < b), "{epochs:?}");
    for pair in [[1, 2], [3, 4], [5, 6]] {
        assert_stayed(&play, pair);
    }
}
