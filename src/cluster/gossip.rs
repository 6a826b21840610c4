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
use crate::worlds::{Error, revocations::Revocations};

/// Far more nodes than a cluster can use.
const PEERS: usize = 4096;
/// How long a node that starts waits for the others to make themselves known.
const INTRODUCTIONS: Duration = Duration::from_millis(250);

/// The other nodes that have been heard from lately.
#[derive(Default)]
pub(super) struct Peers {
    by_node: Mutex<HashMap<u64, Peer>>,
    /// A new one should hear of this node at once.
    met: Notify,
    fell_behind: Notify,
}

struct Peer {
    changes: u64,
    heard_at: Duration,
    /// It may know something that this node does not.
    is_ahead: bool,
}

impl Peers {
    fn hear(&self, &Announcement { node, changes, ref revocations }: &Announcement) {
        let mut peers = self.by_node.lock();
        let known = peers.get(&node);
        let is_in_step = known.is_some_and(|peer| {
            !peer.is_ahead && changes.checked_sub(peer.changes) == Some(revocations.len() as u64)
        });
        if known.is_none() {
            if peers.len() >= PEERS {
                return;
            }
            self.met.notify_one();
        }
        peers.insert(node, Peer { changes, heard_at: now(), is_ahead: !is_in_step });
        if !is_in_step {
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
    /// Runs until it is dropped.
    pub(super) async fn gossip(&self, revocations: &Arc<Revocations>, mut messages: Subscriber) {
        let announcing = async {
            loop {
                tokio::select! {
                    () = revocations.changed() => {}
                    () = self.peers.met.notified() => {}
                    () = sleep(self.pace.heartbeat) => {}
                }
                self.announce(revocations).await;
            }
        };
        let listening = async {
            while let Some(message) = messages.next().await {
                let Ok(announcement) = Announcement::decode(message.payload) else { continue };
                revocations.merge(&announcement.revocations);
                self.peers.hear(&announcement);
            }
        };
        tokio::join!(announcing, listening, self.catch_up(revocations));
    }

    /// Returns once the other nodes have had time to answer, or at once if there is none.
    pub(super) async fn greet(&self) {
        let greeting = Announcement { node: self.bus.node, ..Default::default() };
        self.bus.probe(self.bus.revocations_subject(), &greeting, INTRODUCTIONS).await;
    }

    /// Whatever is not sent shows as a gap.
    pub(super) async fn announce(&self, revocations: &Revocations) {
        let (changes, revocations) = revocations.take_changes();
        let mut announcement = Announcement { node: self.bus.node, changes, revocations };
        if announcement.encoded_len() > self.bus.piece_bytes() {
            announcement.revocations.clear();
        }
        self.bus.publish(self.bus.revocations_subject(), &announcement).await;
    }

    async fn catch_up(&self, revocations: &Arc<Revocations>) {
        loop {
            let _ = timeout(self.pace.heartbeat, self.peers.fell_behind.notified()).await;
            self.peers.by_node.lock().retain(|_, peer| now() < peer.heard_at + self.pace.lease);
            for node in self.peers.nodes(|peer| peer.is_ahead) {
                // First, so that a gap during the fetch is not forgotten.
                self.peers.set_ahead(node, false);
                if self.fetch_revocations(revocations, node, None).await.is_err() {
                    self.peers.set_ahead(node, true);
                }
            }
        }
    }

    /// For a node that is about to own the world. It may have missed the last announcement of an
    /// owner that has died since, and then no gap would ever show.
    pub(super) async fn gather_revocations(&self, revocations: &Arc<Revocations>, world: &str) {
        let nodes = self.peers.nodes(|_| true).into_iter();
        let fetches = nodes.map(|node| self.fetch_revocations(revocations, node, Some(world)));
        let _ = timeout(self.pace.heartbeat, join_all(fetches)).await;
    }

    async fn fetch_revocations(
        &self,
        revocations: &Arc<Revocations>,
        node: u64,
        world: Option<&str>,
    ) -> Result<(), Error> {
        let request = FetchRevocations { world: world.map(str::to_owned) }.encode_to_vec().into();
        let reply =
            self.bus.request((node, topic::REVOCATIONS), request, self.pace.patience).await?;
        let (bytes, revocations) = (reply.len(), revocations.clone());
        let list: RevocationList = super::decode(reply).await?;
        compute(bytes, move || revocations.merge(&list.revocations)).await
    }
}
