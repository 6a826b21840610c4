//! Drives the worlds: one task each, whose work runs off the I/O threads.
//!
//! A world has two halves. Its [`roster`] says who is connected and who publishes. It sits behind
//! a lock that is held briefly, so joins, inputs and fencing never wait for a tick. Its [`driver`]
//! owns the core's state, and catches up with the roster before each piece of work.
//!
//! A tick comes in at [`Publisher::submit`] and is queued. The world's [`task`] hands what is queued
//! to the driver, which applies it to the core. The core gives each frame to a [`seat`], and so to
//! that client's link. Inputs go the other way: from a [`SessionHandle`], through the roster's
//! [`activity`], to the publisher's [`Responses`].

pub(crate) mod actor;
pub(crate) mod admission;
pub(crate) mod error;
pub(crate) mod handle;
pub(crate) mod publisher;
pub(crate) mod revocations;
pub(crate) mod session_handle;
pub(crate) mod sessions;
pub(crate) mod sink;
pub(crate) mod stats;
pub(crate) mod task;
pub(crate) mod upstream;

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use viewcast_core::Declaration;
use viewcast_wire::Close;

pub(crate) use error::Error;
pub(crate) use handle::WorldHandle;
pub(crate) use publisher::{Publisher, Responses};
pub(crate) use session_handle::SessionHandle;

use crate::auth::Stamp;
use crate::clock::{now, unix_micros};
use crate::cluster::{self, Cluster};
use crate::outbox::Outbox;
use crate::telemetry::{Census, Telemetry};
use crate::{Limits, Timeouts};
use revocations::Revocations;
use sessions::Applicant;

/// More jobs than cores may run, so that a small world's turn does not wait for a busy one's end.
const JOBS_PER_CORE: usize = 4;

/// The worlds of one relay.
pub(crate) struct Worlds {
    /// Taken before a roster's lock, never after.
    pub worlds: Mutex<HashMap<String, Arc<WorldHandle>>>,
    pub limits: Limits,
    pub timeouts: Timeouts,
    pub telemetry: Arc<Telemetry>,
    pub revocations: Arc<Revocations>,
    pub cluster: Option<Arc<Cluster>>,
    jobs: Semaphore,
    next_connection: AtomicU64,
    pub draining: CancellationToken,
    stopping: CancellationToken,
}

impl Worlds {
    pub fn new(limits: Limits, timeouts: Timeouts, telemetry: Arc<Telemetry>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            worlds: Mutex::default(),
            limits,
            timeouts,
            revocations: Arc::new(Revocations::new(limits.revocations, telemetry.clone())),
            telemetry,
            cluster: None,
            jobs: Semaphore::new(cores * JOBS_PER_CORE),
            // A game server may outlive the relay, and must not take a new connection for an old one.
            next_connection: AtomicU64::new(unix_micros() + 1),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
        }
    }

    pub fn in_cluster(self, cluster: Cluster) -> Self {
        // Nodes may start at one moment. This many bits still fit a double.
        let next_connection = AtomicU64::new((cluster::random_id() >> 12) + 1);
        Self { cluster: Some(Arc::new(cluster)), next_connection, ..self }
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn timeouts(&self) -> &Timeouts {
        &self.timeouts
    }

    pub fn telemetry(&self) -> &Telemetry {
        &self.telemetry
    }

    /// Cancelled once no more publishers or clients are taken: by a drain, or a shutdown.
    pub fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    /// Cancelled by [`shut_down`](Self::shut_down) alone. A drained relay keeps its ports open.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    /// Creates the world or attaches to it, and fences its previous publisher.
    pub async fn open(
        self: &Arc<Self>,
        declaration: Declaration,
    ) -> Result<(Publisher, Responses), Error> {
        let claim = match &self.cluster {
            Some(cluster) => cluster.claim(self, &declaration).await?,
            None => self.claim(&declaration)?,
        };
        claim.open(declaration).await
    }

    fn claim(self: &Arc<Self>, declaration: &Declaration) -> Result<publisher::Claim, Error> {
        // A world can expire between the two, but then the next is new.
        self.hold(declaration)?.claim(None).or_else(|_closed| self.hold(declaration)?.claim(None))
    }

    /// The open world of this name, which is made if there is none.
    pub fn hold(self: &Arc<Self>, declaration: &Declaration) -> Result<Arc<WorldHandle>, Error> {
        let mut worlds = self.worlds.lock();
        if self.draining.is_cancelled() {
            return Err(Error::ShuttingDown);
        }
        let name = declaration.name();
        if let Some(world) = worlds.get(name).filter(|world| world.roster.lock().want()) {
            return Ok(world.clone());
        }
        worlds.remove(name);
        if worlds.len() >= self.limits.worlds {
            let refusal =
                format!("open.world: the limit is {} worlds (limits.worlds)", self.limits.worlds);
            return Err(viewcast_core::Error::OverLimit { limit: None, message: refusal }.into());
        }
        let world = WorldHandle::spawn(self.clone(), declaration.clone());
        worlds.insert(name.to_owned(), world.clone());
        Ok(world)
    }

    pub fn world(&self, name: &str) -> Result<Arc<WorldHandle>, Error> {
        viewcast_core::check_world_name("world", name)?;
        let world = self.worlds.lock().get(name).cloned();
        world.ok_or_else(|| match self.draining.is_cancelled() {
            true => Error::ShuttingDown,
            false => Error::NoWorld(name.to_owned()),
        })
    }

    /// Connects a viewer and sends it its welcome.
    pub async fn join(
        self: &Arc<Self>,
        world: &str,
        viewer: u64,
        token: Stamp,
        link: Arc<Outbox>,
    ) -> Result<SessionHandle, Close> {
        // The roster checks again. This tells the client even if the world is gone.
        self.revocations.check_token(world, viewer, &token)?;
        match &self.cluster {
            Some(cluster) => {
                cluster.join(self, world, &Applicant { viewer, token, link, since: now() }).await
            }
            None => {
                let world = self.world(world).map_err(|error| Close::from(&error))?;
                SessionHandle::join(world, viewer, token, link)
            }
        }
    }

    /// Leaves alone a newer world of the same name.
    pub fn forget(&self, world: &Arc<WorldHandle>) {
        let mut worlds = self.worlds.lock();
        if worlds.get(&world.name).is_some_and(|listed| Arc::ptr_eq(listed, world)) {
            worlds.remove(&world.name);
        }
    }

    /// Drains, and tells the ports to close.
    pub fn shut_down(&self) {
        self.drain();
        self.stopping.cancel();
    }

    /// Closes every world, telling its publisher and clients to reconnect, and opens no more.
    pub fn drain(&self) {
        self.draining.cancel();
        let worlds = std::mem::take(&mut *self.worlds.lock());
        for world in worlds.into_values() {
            world.close(Error::ShuttingDown);
        }
    }

    pub fn census(&self) -> Census {
        let worlds: Vec<_> = self.worlds.lock().values().cloned().collect();
        let is_ready = !self.draining().is_cancelled();
        let mut census = Census { is_ready, worlds: worlds.len(), ..Census::default() };
        for world in worlds {
            world.count(&mut census);
        }
        census
    }
}

#[cfg(test)]
mod tests;
