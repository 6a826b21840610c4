//! A relay as one node of a cluster on NATS. `docs/cluster.md` says what users see.
//!
//! The node with a world's publisher is its [`owner`]: it holds the [`lease`] and writes the
//! [`log`]. Any other node with a client of the world is a [`follower`]: its [`mirror`] applies that
//! log to a copy, and sends its clients' activity back in [`reports`]. Each world's [`agent`]
//! plays one part or the other. Requests between nodes go over the [`bus`], to the [`desk`].
//! The owner decides each [`join`], by revocations that [`gossip`] gives to every node.

mod connect;
mod follower;
mod gossip;
mod join;
mod lease;
mod log;
mod log_follower;
mod owner;
mod reports;
mod role;
mod routing;
mod rpc;
mod rpc_server;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use connect::Settings as ClusterSettings;
pub(crate) use log::Log;
pub(crate) use role::Claimant;
pub(crate) use routing::Place;

use crate::telemetry::Telemetry;
use crate::worlds::{Error, Worlds};
use gossip::Peers;
use lease::Leases;
use rpc::Rpc;

/// Work on more than this would hold up an I/O thread for over a millisecond.
const LARGE_BYTES: usize = 128 * 1024;

pub(crate) struct Cluster {
    bus: Rpc,
    leases: Leases,
    peers: Peers,
    pace: Pace,
    agents: TaskTracker,
}

/// Every wait in a cluster, as a share of `timeouts.lease`.
#[derive(Clone, Copy)]
struct Pace {
    lease: Duration,
    /// How long a copy of a world outlives its last client.
    linger: Duration,
    /// For an answer from NATS or another node. A lease is renewed this often.
    patience: Duration,
    /// The longest between two messages of a log, or two reports.
    heartbeat: Duration,
    /// Before trying again.
    retry: Duration,
}

impl Pace {
    fn new(lease: Duration) -> Self {
        let [linger, patience, heartbeat, retry] = [2, 4, 20, 100].map(|share| lease / share);
        Self { lease, linger, patience, heartbeat, retry }
    }
}

impl Cluster {
    pub async fn connect(settings: ClusterSettings, telemetry: &Telemetry) -> anyhow::Result<Self> {
        let pace = Pace::new(settings.lease);
        let (name, replicas) = (settings.name.clone(), settings.replicas);
        let client = settings.connect(pace, telemetry).await?;
        let leases = Leases::open(client.clone(), &name, replicas, pace).await?;
        let (bus, peers) = (Rpc::new(client, name), Peers::default());
        Ok(Self { bus, leases, peers, pace, agents: TaskTracker::new() })
    }
}

impl Worlds {
    /// Answers the other nodes until `stopped`. Does nothing without a cluster.
    pub async fn serve_cluster(self: &Arc<Self>, stopped: CancellationToken) -> anyhow::Result<()> {
        if let Some(cluster) = &self.cluster {
            let requests = cluster.bus.requests().await?;
            tracing::info!(node = %format_args!("{:016x}", cluster.bus.node), "joined the cluster");
            let desk = rpc_server::serve(self.clone(), cluster.clone(), requests);
            tokio::spawn(stopped.clone().run_until_cancelled_owned(desk));

            let announcements = cluster.bus.subscribe(cluster.bus.revocations_subject()).await?;
            let (node, revocations) = (cluster.clone(), self.revocations.clone());
            let gossip = async move { node.gossip(&revocations, announcements).await };
            tokio::spawn(stopped.run_until_cancelled_owned(gossip));
            cluster.greet().await;
        }
        Ok(())
    }

    /// After a drain, waits until the other nodes have been told.
    pub async fn leave_cluster(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.agents.close();
            let leaving = async {
                cluster.announce(&self.revocations).await;
                cluster.agents.wait().await;
            };
            let _ = tokio::time::timeout(self.timeouts.shutdown, leaving).await;
        }
    }
}

/// For nodes, terms and followers, which must differ without anyone handing them out.
pub(crate) fn random_id() -> u64 {
    getrandom::u64().expect("the system has random numbers")
}

/// Runs `work` off the I/O threads if it is about many `bytes`.
async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    match bytes {
        ..LARGE_BYTES => Ok(work()),
        _ => tokio::task::spawn_blocking(work).await.map_err(|_| Error::Internal),
    }
}

async fn decode<M: prost::Message + Default + 'static>(data: bytes::Bytes) -> Result<M, Error> {
    compute(data.len(), || M::decode(data)).await?.map_err(malformed)
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::Unreachable(format!("another node sent a malformed message: {cause}"))
}

/// For a message that is sound, but of a kind that this release does not have.
fn unknown(what: impl std::fmt::Display) -> Error {
    Error::Unreachable(format!("a node does not know {what}: run the same release on every node"))
}
