//! What the ports ask of a relay. Only this module chooses between a lone relay and a cluster.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout;
use viewcast_core::{Declaration, ViewerId};
use viewcast_proto::cluster::{Empty, WorldInfo};
use viewcast_wire::{CloseReason, Retry};

use crate::api::{self, Call, FromAnswer};
use crate::clock::now;
use crate::cluster::Cluster;
use crate::worlds::{Applicant, Error, Publisher, Refusal, Responses, SessionHandle, Worlds};

/// How many worlds a listing asks for their summaries at a time.
const SUMMARIES_AT_ONCE: usize = 64;

pub(crate) struct Relay {
    pub worlds: Arc<Worlds>,
    pub cluster: Option<Arc<Cluster>>,
}

impl Relay {
    /// Creates the world or attaches to it, and fences its previous publisher.
    pub async fn open(&self, declaration: Declaration) -> Result<(Publisher, Responses), Error> {
        let source = match &self.cluster {
            Some(cluster) => cluster.claim(&declaration).await?,
            None => self.worlds.claim(&declaration)?,
        };
        let name = declaration.name().to_owned();
        Publisher::open(source, declaration).await.inspect(|_| self.worlds.waiting.release(&name))
    }

    /// Connects a viewer and sends it its welcome. A client that is back before its game server, as
    /// after a restart, waits for the world.
    pub async fn join(&self, world: &str, applicant: Applicant) -> Result<SessionHandle, Refusal> {
        let is_early = |refusal: &Refusal| refusal.close.reason == CloseReason::WorldNotFound;
        match self.try_join(world, applicant.clone()).await {
            Err(refusal) if is_early(&refusal) => {}
            outcome => return outcome,
        }
        let started = now();
        self.wait_for_world(world, applicant.viewer).await;
        self.try_join(world, applicant).await.map_err(|mut refusal| {
            if is_early(&refusal)
                && let Retry::After(delay) = &mut refusal.close.retry
            {
                // The client has spent this much of its delay here.
                *delay = delay.saturating_sub(now() - started);
            }
            refusal
        })
    }

    /// Returns once the world is open, the relay drains or the time is up.
    async fn wait_for_world(&self, world: &str, viewer: ViewerId) {
        let found = async {
            match &self.cluster {
                Some(cluster) => cluster.until_owned(world).await,
                // The world may have opened just before the wait began.
                None if self.worlds.get(world).is_ok() => {}
                None => std::future::pending().await,
            }
        };
        // Unboxed, the search would stay in the task of every connection.
        let waiting = Box::pin(self.worlds.waiting.wait(world, viewer, found));
        let waiting = self.worlds.draining.run_until_cancelled(waiting);
        let _ = timeout(self.worlds.timeouts.unopened_world, waiting).await;
    }

    async fn try_join(&self, world: &str, applicant: Applicant) -> Result<SessionHandle, Refusal> {
        // Admission checks this again. Checking here tells the client even if the world is gone.
        self.worlds.revocations.check_token(world, applicant.viewer, &applicant.token)?;
        match &self.cluster {
            Some(cluster) => cluster.join(world, &applicant).await,
            None => SessionHandle::join(self.worlds.get(world)?, applicant),
        }
    }

    /// `A` is the kind of answer that `calls.proto` names for the call.
    pub async fn ask<A: FromAnswer>(&self, world: &str, call: Call) -> Result<A, Error> {
        let answer = match &self.cluster {
            Some(cluster) => cluster.ask(world, call).await?,
            None => api::answer(&self.worlds.get(world)?, call).await?,
        };
        A::from_answer(answer)
    }

    /// Summarises the first `count` worlds whose names come after `after`. A world whose owner has
    /// gone is left out.
    pub async fn list_worlds(&self, after: &str, count: usize) -> Result<Vec<WorldInfo>, Error> {
        let cluster = self.cluster.as_ref().filter(|_| !self.worlds.draining.is_cancelled());
        let mut names = match cluster {
            Some(cluster) => cluster.world_names().await?,
            None => self.worlds.names(),
        };
        names.retain(|name| name.as_str() > after);
        names.sort_unstable();
        names.dedup();
        let summarise = |name: String| async move {
            match self.ask(&name, Call::Summarise(Empty {})).await {
                Err(error) if cluster.is_some_and(|cluster| !cluster.is_connected()) => Err(error),
                outcome => Ok(outcome.ok()),
            }
        };
        let summaries = stream::iter(names).map(summarise).buffered(SUMMARIES_AT_ONCE);
        let open = summaries.try_filter_map(|summary| std::future::ready(Ok(summary)));
        open.take(count).try_collect().await
    }

    pub async fn delete(&self, world: &str) -> Result<(), Error> {
        match (self.ask(world, Call::DeleteWorld(Empty {})).await, &self.cluster) {
            (Err(Error::NoWorld(_) | Error::Unreachable(_)), Some(cluster)) => {
                cluster.delete_without_owner(world).await
            }
            (outcome, _) => outcome.map(|Empty {}| ()),
        }
    }

    /// After a drain, waits until any other nodes have been told.
    pub async fn leave(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.leave().await;
        }
    }
}
