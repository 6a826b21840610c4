//! A world's task in a cluster. It follows the world until a publisher opens it here, and owns it
//! until one opens it elsewhere.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use viewcast_core::Declaration;

use super::lease::{Lease, Standing};
use super::{Cluster, follower, log::Reader, owner, rpc::nats_is_away};
use crate::worlds::publisher::Claim;
use crate::worlds::{Error, WorldHandle, Worlds};

/// A world may close just as a publisher asks for it. The next one is then made for the publisher.
const CLAIM_ATTEMPTS: usize = 3;
const QUEUED_CLAIMANTS: usize = 16;

/// A publisher that waits for the lease.
pub(crate) type Claimant = oneshot::Sender<Result<Claim, Error>>;

/// A lease, with the publisher that it was taken for.
pub(super) type Taken = (Lease, Claimant);

/// Whether a publisher or a client brought the world to this node.
enum FirstPart {
    Owner,
    Follower,
}

pub(super) struct Agent {
    pub cluster: Arc<Cluster>,
    pub world: Arc<WorldHandle>,
    pub claimants: mpsc::Receiver<Claimant>,
    pub log: Reader,
}

impl Cluster {
    /// Takes the world for a publisher on this node, and fences any other in the cluster.
    pub(crate) async fn claim(
        self: &Arc<Self>,
        runtime: &Arc<Worlds>,
        declaration: &Declaration,
    ) -> Result<Claim, Error> {
        for _ in 0..CLAIM_ATTEMPTS {
            let (claimant, claim) = oneshot::channel();
            let world = runtime.hold(declaration)?;
            let _ = self.agent_of(&world, FirstPart::Owner).send(claimant).await;
            match claim.await {
                Err(_) | Ok(Err(Error::Abandoned | Error::Deleted | Error::NoWorld(_))) => {}
                Ok(claim) => return claim,
            }
        }
        Err(Error::Unreachable("the world closed each time that it was opened".into()))
    }

    /// The world for a client to join, once this node has a copy of it.
    pub(super) async fn copy_of(
        self: &Arc<Self>,
        runtime: &Arc<Worlds>,
        name: &str,
    ) -> Result<Arc<WorldHandle>, Error> {
        let is_absent = matches!(runtime.world(name), Err(Error::NoWorld(_)));
        if is_absent && !matches!(self.leases.read(name).await?, Standing::Held(_)) {
            return Err(Error::NoWorld(name.to_owned()));
        }
        // It stands in until the owner's comes.
        let blank =
            viewcast_proto::World { name: name.into(), tick_rate: 1.0, ..Default::default() };
        let world = runtime.hold(&Declaration::new(&blank)?)?;
        self.agent_of(&world, FirstPart::Follower);
        let ready = world.closed.run_until_cancelled(world.until_declared());
        let late = |_| Error::Unreachable("the world's state has not come yet".into());
        tokio::time::timeout(self.pace.lease * 2, ready).await.map_err(late)?;
        Ok(world)
    }

    /// Starts the world's agent, unless it has one.
    fn agent_of<'a>(
        self: &Arc<Self>,
        world: &'a Arc<WorldHandle>,
        first_part: FirstPart,
    ) -> &'a mpsc::Sender<Claimant> {
        world.agent.get_or_init(|| {
            let (agent, claimants) = mpsc::channel(QUEUED_CLAIMANTS);
            self.agents.spawn(run(self.clone(), world.clone(), claimants, first_part));
            agent
        })
    }
}

async fn run(
    cluster: Arc<Cluster>,
    world: Arc<WorldHandle>,
    claimants: mpsc::Receiver<Claimant>,
    first_part: FirstPart,
) {
    // Even if this task panics.
    struct Closer(Arc<WorldHandle>);
    impl Drop for Closer {
        fn drop(&mut self) {
            self.0.close(Error::Internal);
        }
    }
    let _closer = Closer(world.clone());

    let subscribing = cluster.bus.subscribe(cluster.bus.log_subject(&world.name));
    let subscribed = tokio::time::timeout(cluster.pace.patience, subscribing).await;
    let Ok(Ok(messages)) = subscribed else { return world.close(nats_is_away()) };
    let Worlds { limits, telemetry, .. } = &*world.runtime;
    let log =
        Reader::new(messages, limits.tick_bytes, telemetry.cluster.log_received_bytes.clone());
    let mut agent = Agent { cluster, world, claimants, log };

    let mut taken = None;
    if let FirstPart::Owner = first_part {
        let first = agent.world.closed.run_until_cancelled(agent.claimants.recv()).await;
        taken = match first.flatten() {
            Some(claimant) => take(&agent.cluster, &agent.world, claimant, None).await,
            None => None,
        };
        if taken.is_none() {
            return agent.world.close(nats_is_away());
        }
    }
    loop {
        while let Some(term) = taken {
            taken = owner::own(&mut agent, term).await;
        }
        taken = follower::follow(&mut agent).await;
        if taken.is_none() {
            return;
        }
    }
}

/// Takes the lease, or else tells the claimant why not.
pub(super) async fn take(
    cluster: &Cluster,
    world: &WorldHandle,
    claimant: Claimant,
    own_term: Option<u64>,
) -> Option<Taken> {
    if claimant.is_closed() {
        return None;
    }
    cluster.gather_revocations(&world.runtime.revocations, &world.name).await;
    match cluster.leases.take(&world.name, cluster.bus.node, own_term).await {
        Ok(lease) => Some((lease, claimant)),
        Err(error) => {
            tracing::warn!(world = world.name, %error, "cannot take the world for a publisher");
            let _ = claimant.send(Err(error));
            None
        }
    }
}
