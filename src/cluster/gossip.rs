//! Gives every node all revocations, so that they outlive the node that made them.
//!
//! Each node announces its changes with a running count, which is also its heartbeat. A node that
//! finds a gap in the count, or hears a node for the first time, fetches all that the other knows.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_nats::Subscriber;
use futures_util::{StreamExt, future::join_all};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use viewcast_proto::cluster::{Announcement, FetchRevocations, RevocationList};

use super::{Cluster, compute, rpc::topic};
use crate::clock::now;
use crate::worlds::Error;

/// This is far more nodes than a cluster can use.
const PEERS: usize = 4096;
/// How long a node that starts waits for the others to make themselves known.
const INTRODUCTIONS: Duration = Duration::from_millis(250);

/// The other nodes that have been heard from lately.
#[derive(Default)]
pub(super) struct Peers {
    by_node: Mutex<HashMap<u64, Peer>>,
    /// This is raised for a new peer, which should hear of this node at once.
    met: Notify,
    fell_behind: Notify,
}

struct Peer {
    changes: u64,
    heard_at: Duration,
    /// The peer may know something that this node does not.
    is_ahead: bool,
}

impl Peers {
    fn hear(&self, &Announcement { node, changes, ref revocations }: &Announcement) {
        let mut peers = self.by_node.lock();
        let known = peers.get(&node);
        let is_current = known.is_some_and(|peer| {
            !peer.is_ahead && changes.checked_sub(peer.changes) == Some(revocations.len() as u64)
        });
        if known.is_none() {
            if peers.len() >= PEERS {
                return;
            }
            self.met.notify_one();
        }
        peers.insert(node, Peer { changes, heard_at: now(), is_ahead: !is_current });
        if !is_current {
            self.fell_behind.notify_one();
        }
    }

    fn nodes(&self, is_wanted: impl Fn(&Peer) -> bool) -> Vec<u64> {
        let peers = self.by_node.lock();
        peers.iter().filter(|(_, peer)| is_wanted(peer)).map(|(&node, _)| node).collect()
    }

    fn set_ahead(&self, node: u64, is_ahead: bool) {
        self.by_node.lock().entry(node).and_modify(|peer| peer.is_ahead = is_ahead);
    }
}

impl Cluster {
    /// Runs until the future is dropped.
    pub(super) async fn gossip(self: Arc<Self>, mut messages: Subscriber) {
        let revocations = &self.worlds.revocations;
        let announcing = async {
            loop {
                tokio::select! {
                    () = revocations.changed() => {}
                    () = self.peers.met.notified() => {}
                    () = sleep(self.timing.heartbeat) => {}
                }
                self.announce().await;
            }
        };
        let listening = async {
            while let Some(message) = messages.next().await {
                let Ok(announcement) = Announcement::decode(message.payload) else { continue };
                revocations.merge(&announcement.revocations);
                self.peers.hear(&announcement);
            }
        };
        tokio::join!(announcing, listening, self.catch_up());
    }

    /// Returns once the other nodes have had time to answer, or at once if there is none.
    pub(super) async fn greet(&self) {
        let greeting = Announcement { node: self.rpc.node, ..Default::default() };
        self.rpc.probe(self.rpc.revocations_subject(), &greeting, INTRODUCTIONS).await;
    }

    /// Whatever is not sent shows as a gap.
    pub(super) async fn announce(&self) {
        let (changes, revocations) = self.worlds.revocations.take_changes();
        let mut announcement = Announcement { node: self.rpc.node, changes, revocations };
        if announcement.encoded_len() > self.rpc.chunk_bytes() {
            announcement.revocations.clear();
        }
        self.rpc.publish(self.rpc.revocations_subject(), &announcement).await;
    }

    async fn catch_up(&self) {
        loop {
            let _ = timeout(self.timing.heartbeat, self.peers.fell_behind.notified()).await;
            self.peers.by_node.lock().retain(|_, peer| now() < peer.heard_at + self.timing.lease);
            for node in self.peers.nodes(|peer| peer.is_ahead) {
                // The flag is cleared first, so that a gap during the fetch is not forgotten.
                self.peers.set_ahead(node, false);
                if self.fetch_revocations(node, None).await.is_err() {
                    self.peers.set_ahead(node, true);
                }
            }
        }
    }

    /// A node calls this before it takes a world. It may have missed the last announcement of an
    /// owner that has died since, and then no gap would ever show.
    pub(super) async fn gather_revocations(&self, world: &str) {
        let nodes = self.peers.nodes(|_| true).into_iter();
        let fetches = nodes.map(|node| self.fetch_revocations(node, Some(world)));
        let _ = timeout(self.timing.heartbeat, join_all(fetches)).await;
    }

    async fn fetch_revocations(&self, node: u64, world: Option<&str>) -> Result<(), Error> {
        let request = FetchRevocations { world: world.map(str::to_owned) };
        let list: RevocationList = self.rpc.request(node, topic::REVOCATIONS, &request).await?;
        let revocations = self.worlds.revocations.clone();
        compute(list.encoded_len(), move || revocations.merge(&list.revocations)).await
    }
}
