//! How a client gets into a world in a cluster.
//!
//! Only the owner admits a connection, since it alone has every connection and every tick in one
//! order. It says so in its log, so a follower welcomes the client at the same place among the ticks.

use std::sync::Arc;

use prost::Message;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use viewcast_proto::cluster::{Join, JoinAnswer};
use viewcast_wire::{Close, CloseReason};

use super::{Cluster, decode, rpc::topic};
use crate::clock::now;
use crate::worlds::sessions::{Applicant, Route, decode_close};
use crate::worlds::{Error, SessionHandle, WorldHandle, Worlds};

impl Cluster {
    pub(crate) async fn join(
        self: &Arc<Self>,
        runtime: &Arc<Worlds>,
        name: &str,
        applicant: &Applicant,
    ) -> Result<SessionHandle, Close> {
        let join = async || {
            let world = self.copy_of(runtime, name).await.map_err(|error| Close::from(&error))?;
            self.join_copy(&world, applicant).await
        };
        match join().await {
            // This node may have been behind, and the token be for the next world of that name.
            Err(close) if close.reason == CloseReason::WorldClosed => join().await,
            outcome => outcome,
        }
    }

    /// Waits for an owner, as when the world is changing hands.
    async fn join_copy(
        &self,
        world: &Arc<WorldHandle>,
        applicant: &Applicant,
    ) -> Result<SessionHandle, Close> {
        // Once it has admitted this connection, the owner takes no more inputs of the last one.
        let reported = async {
            while world.roster.lock().has_unreported_leave(applicant.viewer) {
                sleep(self.pace.retry).await;
            }
        };
        let _ = timeout(self.pace.heartbeat, reported).await;

        let attempts = async {
            loop {
                if let Some(member) = self.try_join(world, applicant).await? {
                    return Ok(member);
                }
                sleep(self.pace.retry).await;
            }
        };
        timeout(self.pace.lease, attempts).await.unwrap_or_else(|_| {
            let silent = "the node with the game server does not answer";
            Err(Close::from(&Error::Unreachable(silent.into())))
        })
    }

    /// `None` if no owner gave an answer. Each attempt is a connection of its own, because the
    /// publisher may have heard of the last.
    async fn try_join(
        &self,
        world: &Arc<WorldHandle>,
        applicant: &Applicant,
    ) -> Result<Option<SessionHandle>, Close> {
        let member = SessionHandle::new(world.clone(), applicant.viewer);
        let (connection, limits) = (member.connection(), &world.runtime.limits);
        let (on_seated, mut seated) = oneshot::channel();
        let route = {
            let mut roster = world.roster.lock();
            if roster.is_owner() {
                roster.join(applicant, connection, limits)?;
                world.changed.notify_one();
                return Ok(Some(member));
            }
            roster.expect(applicant, connection, on_seated, limits)?
        };
        let Some(route) = route else { return Ok(None) };
        let refused = async {
            match self.ask_owner(world, route, applicant, connection).await {
                Ok(None) => std::future::pending().await,
                outcome => outcome.ok().flatten(),
            }
        };
        let refusal = tokio::select! {
            outcome = &mut seated => return Ok(outcome.is_ok().then_some(member)),
            refusal = refused => refusal,
        };
        world.roster.lock().stop_expecting(connection);
        // The answer may have been lost although the log's entry was not.
        match (seated.try_recv(), refusal) {
            (Ok(()), _) => Ok(Some(member)),
            (Err(_), Some(close)) => Err(close),
            (Err(_), None) => Ok(None),
        }
    }

    /// Returns the owner's refusal, if that is its answer.
    async fn ask_owner(
        &self,
        world: &WorldHandle,
        Route { node, term, follower }: Route,
        applicant: &Applicant,
        connection: u64,
    ) -> Result<Option<Close>, Error> {
        let join = Join {
            world: world.name.clone(),
            term,
            follower,
            viewer: applicant.viewer,
            connection,
            token: Some(applicant.token.into()),
            since_micros: applicant.since.as_micros() as u64,
            sent_micros: now().as_micros() as u64,
        };
        let reply =
            self.bus.request((node, topic::JOIN), join.encode_to_vec().into(), self.pace.patience);
        let JoinAnswer { refusal } = decode(reply.await?).await?;
        Ok(refusal.as_deref().map(decode_close))
    }
}
