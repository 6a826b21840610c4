//! A node's role for one world. The node follows the world until a publisher opens it here, and
//! owns it until one opens it elsewhere.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use viewcast_core::Declaration;

use super::lease::{Lease, LeaseState};
use super::{Cluster, join::PendingJoins, log::LogReader, remote_sessions::Followers};
use super::{follower, owner, rpc::nats_is_away};
use crate::worlds::{Error, SessionTable, Source, WorldHandle};

/// A world may close just as a publisher asks for it. The next one is then made for the publisher.
const CLAIM_ATTEMPTS: usize = 3;
/// A node reads about this many leases of awaited worlds in each retry interval.
const SEARCHES_PER_RETRY: usize = 50;
const QUEUED_CLAIMS: usize = 16;

/// A publisher waits on the other end for this node to take the lease.
pub(super) type Claim = oneshot::Sender<Result<Source, Error>>;

/// One of this node's worlds, with what the cluster keeps about it.
pub(super) struct ClusterWorld {
    pub handle: Arc<WorldHandle>,
    pub role: Mutex<Role>,
    claims: mpsc::Sender<Claim>,
}

pub(super) enum Role {
    Owner(Followers),
    Follower(PendingJoins),
}

/// The task that changes a world's role. Dropping it closes the world, even after a panic.
pub(super) struct RoleTask {
    pub cluster: Arc<Cluster>,
    pub world: Arc<ClusterWorld>,
    pub claims: mpsc::Receiver<Claim>,
}

/// Says whether a publisher or a client has brought a world to this node.
#[derive(PartialEq)]
enum WantedBy {
    Publisher,
    Client,
}

impl ClusterWorld {
    /// Runs `act` only if the world is open, and this node owns it in that term.
    pub fn as_owner<T>(
        &self,
        term: u64,
        act: impl FnOnce(&mut Followers, &mut SessionTable) -> T,
    ) -> Result<T, Error> {
        let mut role = self.role.lock();
        let mut sessions = self.handle.sessions();
        match &mut *role {
            Role::Owner(all) if all.log.term == term && sessions.close_cause().is_none() => {
                Ok(act(all, &mut sessions))
            }
            _ => Err(Error::NoWorld(self.handle.name.clone())),
        }
    }

    /// Runs `act` only if this node follows the world.
    pub fn as_follower<T>(&self, act: impl FnOnce(&mut PendingJoins) -> T) -> Option<T> {
        if let Role::Follower(joins) = &mut *self.role.lock() { Some(act(joins)) } else { None }
    }
}

impl Cluster {
    /// Takes the world for a publisher on this node, and fences any other in the cluster.
    pub async fn claim(self: &Arc<Self>, declaration: &Declaration) -> Result<Source, Error> {
        for _ in 0..CLAIM_ATTEMPTS {
            let world = self.get_or_create(declaration.name(), WantedBy::Publisher)?;
            world.handle.declare(declaration);
            let (claim, outcome) = oneshot::channel();
            let _ = world.claims.send(claim).await;
            match outcome.await {
                Err(_) | Ok(Err(Error::Abandoned | Error::Deleted | Error::NoWorld(_))) => {}
                Ok(outcome) => return outcome,
            }
        }
        Err(Error::Unreachable("the world closed each time that it was opened".into()))
    }

    /// Returns the world for a client to join, once this node has its state or it has closed.
    pub(super) async fn copy_of(self: &Arc<Self>, name: &str) -> Result<Arc<ClusterWorld>, Error> {
        let is_absent = matches!(self.worlds.get(name), Err(Error::NoWorld(_)));
        if is_absent && !matches!(self.leases.read(name).await?, LeaseState::Held(_)) {
            return Err(Error::NoWorld(name.to_owned()));
        }
        let world = self.get_or_create(name, WantedBy::Client)?;
        let ready = world.handle.closed.run_until_cancelled(world.handle.opened.cancelled());
        let late = |_| Error::Unreachable("the world's state has not come yet".into());
        timeout(self.timing.lease * 2, ready).await.map_err(late)?;
        Ok(world)
    }

    /// Returns once some node has the world's lease.
    pub async fn until_owned(&self, name: &str) {
        let is_owned = |state| matches!(state, LeaseState::Held(lease) if !lease.has_run_out);
        while !self.leases.read(name).await.is_ok_and(is_owned) {
            // After a restart thousands of worlds may be awaited, and their opens need NATS too.
            let slowdown = self.worlds.waiting.world_count().div_ceil(SEARCHES_PER_RETRY).max(1);
            tokio::time::sleep(self.timing.retry * slowdown as u32).await;
        }
    }

    /// Returns the world if this node has it open.
    pub(super) fn get(&self, name: &str) -> Result<Arc<ClusterWorld>, Error> {
        let world = self.roles.lock().get(name).cloned();
        let open = world.filter(|world| world.handle.close_cause().is_none());
        open.ok_or_else(|| Error::NoWorld(name.to_owned()))
    }

    fn get_or_create(
        self: &Arc<Self>,
        name: &str,
        wanted_by: WantedBy,
    ) -> Result<Arc<ClusterWorld>, Error> {
        let mut roles = self.roles.lock();
        if let Some(world) = roles.get(name) {
            // This comes before the check, so that an idle copy cannot close just after it.
            world.as_follower(PendingJoins::keep_alive);
            if world.handle.close_cause().is_none() {
                return Ok(world.clone());
            }
        }
        let handle = self.worlds.get_or_create(name)?;
        let (sender, claims) = mpsc::channel(QUEUED_CLAIMS);
        let role = Mutex::new(Role::Follower(PendingJoins::default()));
        let world = Arc::new(ClusterWorld { handle, role, claims: sender });
        roles.insert(name.to_owned(), world.clone());
        // A runtime that is stopping drops the task at once, and dropping the task takes this lock.
        drop(roles);
        let task = RoleTask { cluster: self.clone(), world: world.clone(), claims };
        self.role_tasks.spawn(task.run(wanted_by));
        Ok(world)
    }

    /// Takes the lease, or else tells the publisher why not.
    pub(super) async fn take_lease(
        &self,
        world: &str,
        claim: Claim,
        own_term: Option<u64>,
    ) -> Option<(Lease, Claim)> {
        if claim.is_closed() {
            return None;
        }
        self.gather_revocations(world).await;
        match self.leases.take(world, self.rpc.node, own_term).await {
            Ok(lease) => Some((lease, claim)),
            Err(error) => {
                tracing::warn!(world, %error, "cannot take the world for a publisher");
                let _ = claim.send(Err(error));
                None
            }
        }
    }
}

impl RoleTask {
    async fn run(mut self, wanted_by: WantedBy) {
        let (cluster, handle) = (self.cluster.clone(), self.world.handle.clone());
        let subscribing = cluster.rpc.subscribe(cluster.rpc.log_subject(&handle.name));
        let Ok(Ok(messages)) = timeout(cluster.timing.rpc_timeout, subscribing).await else {
            return handle.close(nats_is_away());
        };
        let received_bytes = cluster.metrics().log_received_bytes.clone();
        let (tick_bytes, memory) =
            (cluster.worlds.limits.tick_bytes, handle.memory.transfers.clone());
        let mut log = LogReader::new(messages, tick_bytes, memory, received_bytes);

        let mut taken = None;
        if wanted_by == WantedBy::Publisher {
            if let Some(Some(claim)) = handle.closed.run_until_cancelled(self.claims.recv()).await {
                taken = cluster.take_lease(&handle.name, claim, None).await;
            }
            if taken.is_none() {
                return handle.close(nats_is_away());
            }
        }
        loop {
            while let Some((lease, claim)) = taken {
                taken = owner::own(&mut self, &mut log, lease, claim).await;
            }
            taken = follower::follow(&mut self, &mut log).await;
            if taken.is_none() {
                return;
            }
        }
    }
}

impl Drop for RoleTask {
    fn drop(&mut self) {
        self.world.handle.close(Error::Internal);
        let (mut roles, name) = (self.cluster.roles.lock(), &self.world.handle.name);
        if roles.get(name).is_some_and(|listed| Arc::ptr_eq(listed, &self.world)) {
            roles.remove(name);
        }
    }
}
