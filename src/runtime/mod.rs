//! Drives the worlds: one task each, whose work runs off the I/O threads.
//!
//! A world has two halves. Its [`roster`] says who is connected and who publishes. It sits behind
//! a lock that is held briefly, so joins, inputs and fencing never wait for a tick. Its [`driver`]
//! owns the core's state, and catches up with the roster before each piece of work.

mod activity;
mod calls;
mod driver;
mod meter;
pub(crate) mod model;
mod publisher;
mod roster;
mod seat;
mod world;

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use viewcast_core::Declaration;
use viewcast_wire::{Close, CloseReason};

pub(crate) use publisher::{Publisher, Responses};
pub(crate) use world::Member;
use world::World;

use crate::link::{Link, close};
use crate::telemetry::{Census, Telemetry};
use crate::{Limits, Timeouts};

/// More jobs than cores may run, so that a small world's turn does not wait for a busy one's end.
const JOBS_PER_CORE: usize = 4;

/// Why a call failed, or a publisher's stream ended.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Error {
    /// The request was at fault.
    #[error(transparent)]
    Refused(#[from] viewcast_core::Error),
    #[error("world: no world named {0:?} is open")]
    NoWorld(String),
    #[error("a newer publisher has opened the world")]
    Fenced,
    #[error("the world was deleted")]
    Deleted,
    #[error("the world had no publisher for too long")]
    Abandoned,
    #[error("the relay is shutting down")]
    ShuttingDown,
    #[error("a fault in the relay closed the world")]
    Internal,
}

/// The worlds of one relay.
pub(crate) struct Runtime {
    /// Taken before a roster's lock, never after.
    worlds: Mutex<HashMap<String, Arc<World>>>,
    limits: Limits,
    timeouts: Timeouts,
    telemetry: Arc<Telemetry>,
    jobs: Semaphore,
    next_connection: AtomicU64,
    draining: CancellationToken,
    stopping: CancellationToken,
}

impl Runtime {
    pub fn new(limits: Limits, timeouts: Timeouts, telemetry: Arc<Telemetry>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // A game server may outlive the relay, and must not take a new connection for an old one.
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO);
        Self {
            worlds: Mutex::default(),
            limits,
            timeouts,
            telemetry,
            jobs: Semaphore::new(cores * JOBS_PER_CORE),
            next_connection: AtomicU64::new(started.as_micros() as u64 + 1),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
        }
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
        let claim = self.claim(&declaration)?;
        claim.open(declaration).await
    }

    fn claim(self: &Arc<Self>, declaration: &Declaration) -> Result<publisher::Claim, Error> {
        let mut worlds = self.worlds.lock();
        if self.draining.is_cancelled() {
            return Err(Error::ShuttingDown);
        }
        let name = declaration.name();
        if let Some(claim) = worlds.get(name).and_then(|world| world.claim().ok()) {
            return Ok(claim);
        }
        worlds.remove(name);
        if worlds.len() >= self.limits.worlds {
            let refusal =
                format!("open.world: the limit is {} worlds (limits.worlds)", self.limits.worlds);
            return Err(viewcast_core::Error::OverLimit(refusal).into());
        }
        let (world, claim) = World::spawn(self.clone(), declaration.clone());
        worlds.insert(name.to_owned(), world);
        Ok(claim)
    }

    fn world(&self, name: &str) -> Result<Arc<World>, Error> {
        viewcast_core::check_world_name("world", name)?;
        let world = self.worlds.lock().get(name).cloned();
        world.ok_or_else(|| match self.draining.is_cancelled() {
            true => Error::ShuttingDown,
            false => Error::NoWorld(name.to_owned()),
        })
    }

    /// Connects a viewer and sends it its welcome.
    pub fn join(&self, world: &str, viewer: u64, link: Arc<Link>) -> Result<Member, Close> {
        let connection = self.next_connection.fetch_add(1, Ordering::Relaxed);
        match self.world(world) {
            Ok(world) => world.join(viewer, connection, link),
            Err(Error::ShuttingDown) => Err(Self::shutting_down()),
            Err(_) => {
                let detail = format!("no game server has opened the world {world:?}");
                Err(close(CloseReason::WorldNotFound, detail))
            }
        }
    }

    pub fn delete(&self, name: &str) -> Result<(), Error> {
        let world = self.world(name)?;
        self.forget(&world);
        world.close(close(CloseReason::WorldClosed, Error::Deleted), Error::Deleted);
        Ok(())
    }

    /// Leaves alone a newer world of the same name.
    fn forget(&self, world: &Arc<World>) {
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
            world.close(Self::shutting_down(), Error::ShuttingDown);
        }
    }

    pub fn shutting_down() -> Close {
        close(CloseReason::ShuttingDown, Error::ShuttingDown)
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
