//! A relay as one node of a cluster on NATS. `docs/cluster.md` says what users see.
//!
//! A node plays one [`role`] at a time for each of its worlds:
//!
//! - The node with the publisher is the [`owner`]. It holds the [`lease`], its [`log`] is the
//!   world's journal, and it admits the other nodes' clients as [`remote_sessions`].
//! - Any other node with a client is a [`follower`]. Its [`log_follower`] is the source of its copy
//!   of the world. Its clients [`join`] through the owner, and their inputs go there in [`reports`].
//!
//! Requests between nodes go over [`rpc`] to the [`rpc_server`]. [`routing`] takes each call of the
//! API to the right node, and [`gossip`] gives every node all revocations.

mod connect;
mod events;
mod failover;
mod follower;
mod gossip;
mod join;
mod lease;
mod log;
mod log_follower;
mod owner;
mod remote_sessions;
mod reports;
mod role;
mod routing;
mod rpc;
mod rpc_server;
mod session_messages;

use std::collections::HashMap;
use std::sync::{Arc, atomic::Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use connect::Settings as ClusterSettings;

use crate::telemetry::ClusterTelemetry;
use crate::worlds::{Error, Worlds};
use events::ServerErrors;
use gossip::Peers;
use lease::Leases;
use role::ClusterWorld;
use rpc::Rpc;

/// Work on more bytes than this would hold up an I/O thread for over a millisecond.
const LARGE_BYTES: usize = 128 * 1024;
/// Pings that came faster would take a busy NATS server for a dead one.
const SHORTEST_PING: Duration = Duration::from_millis(500);

pub(crate) struct Cluster {
    worlds: Arc<Worlds>,
    /// This is locked before a world's role, and a role before any lock of [`Worlds`].
    roles: Mutex<HashMap<String, Arc<ClusterWorld>>>,
    role_tasks: TaskTracker,
    rpc: Rpc,
    leases: Leases,
    peers: Peers,
    timing: Timing,
}

/// Every wait in a cluster, as a share of `timeouts.lease`.
#[derive(Clone, Copy)]
struct Timing {
    lease: Duration,
    /// How long a copy of a world outlives its last client.
    linger: Duration,
    /// How long NATS or another node has to answer. A lease is renewed this often.
    rpc_timeout: Duration,
    /// The longest time between two messages of a log, or two reports.
    heartbeat: Duration,
    /// A NATS server that is silent for three times this long is given up for another.
    ping: Duration,
    /// The pause before trying again.
    retry: Duration,
}

impl Timing {
    fn new(lease: Duration) -> Self {
        let [linger, rpc_timeout, heartbeat, retry] = [2, 4, 20, 100].map(|share| lease / share);
        let ping = heartbeat.max(SHORTEST_PING).min(rpc_timeout);
        Self { lease, linger, rpc_timeout, heartbeat, ping, retry }
    }
}

impl Cluster {
    pub async fn connect(
        settings: ClusterSettings,
        worlds: Arc<Worlds>,
    ) -> anyhow::Result<Arc<Self>> {
        // Nodes may start at one moment, so the time will not do. This many bits still fit a double.
        worlds.next_connection.store((random_id() >> 12) + 1, Ordering::Relaxed);
        let timing = Timing::new(worlds.timeouts.lease);
        let (name, replicas) = (settings.name.clone(), settings.replicas);
        let errors = ServerErrors::default();
        let client = settings.connect(timing, &worlds.telemetry, errors.clone()).await?;
        let rpc = Rpc::new(client.clone(), name.clone(), timing.rpc_timeout);
        // NATS answers in order, so it has refused any subject by the time that the bucket is open.
        let opening = async {
            rpc.try_subjects().await?;
            Leases::open(client, &name, replicas, timing).await
        };
        let leases = errors.none_during(opening).await?;
        Ok(Arc::new(Self {
            worlds,
            roles: Mutex::default(),
            role_tasks: TaskTracker::new(),
            leases,
            rpc,
            peers: Peers::default(),
            timing,
        }))
    }

    /// Starts answering the other nodes, until `stopped` is cancelled.
    pub async fn serve(self: &Arc<Self>, stopped: CancellationToken) -> anyhow::Result<()> {
        let requests = self.rpc.requests().await?;
        tracing::info!(node = %format_args!("{:016x}", self.rpc.node), "joined the cluster");
        let server = rpc_server::serve(self.clone(), requests);
        tokio::spawn(stopped.clone().run_until_cancelled_owned(server));

        let announcements = self.rpc.subscribe(self.rpc.revocations_subject()).await?;
        tokio::spawn(stopped.run_until_cancelled_owned(self.clone().gossip(announcements)));
        self.greet().await;
        Ok(())
    }

    /// After a drain, waits until the other nodes have been told.
    pub async fn leave(&self) {
        self.role_tasks.close();
        let leaving = async {
            self.announce().await;
            self.role_tasks.wait().await;
        };
        let _ = tokio::time::timeout(self.worlds.timeouts.shutdown, leaving).await;
    }

    pub fn is_connected(&self) -> bool {
        self.rpc.is_connected()
    }

    /// The names are in no set order, may repeat, and include worlds that have closed lately.
    pub async fn world_names(&self) -> Result<Vec<String>, Error> {
        self.leases.worlds().await
    }

    fn metrics(&self) -> &ClusterTelemetry {
        &self.worlds.telemetry.cluster
    }
}

/// Nodes, terms and followers get random ids, because nobody hands ids out.
fn random_id() -> u64 {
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

/// Describes a message that is sound, but of a kind that this release does not have.
fn unknown(what: impl std::fmt::Display) -> Error {
    Error::Unreachable(format!("a node does not know {what}: run the same release on every node"))
}
