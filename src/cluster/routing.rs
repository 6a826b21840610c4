//! Takes each unary and admin call to the node that can answer it.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use prost::Message;
use viewcast_proto::cluster::{self as proto, LogMessage};

use super::rpc::topic;
use super::{Cluster, lease::Standing, malformed, rpc_server, unknown};
use crate::api::types::{Page, WorldList};
use crate::api::{self as calls, Call};
use crate::worlds::{Error, WorldHandle, Worlds};

/// How many owners a listing asks at a time.
const OWNERS_AT_ONCE: usize = 64;

/// Where a call on a world belongs, as far as one node knows.
pub(crate) enum Place {
    Here,
    /// The node that has the viewer's connection.
    Holder(u64),
    Owner,
}

impl Cluster {
    pub(crate) async fn ask<C: Call>(
        &self,
        runtime: &Worlds,
        name: &str,
        call: C,
    ) -> Result<C::Answer, Error> {
        match runtime.world(name) {
            Ok(world) if !matches!(world.place_of(call.viewer()), Place::Owner) => {
                return self.run(runtime, name, call, false).await;
            }
            Ok(_) | Err(Error::NoWorld(_)) => {}
            Err(error) => return Err(error),
        }
        match self.leases.read(name).await? {
            Standing::Held(lease) if lease.node != self.bus.node => {
                lease.check_version(name)?;
                let answer = self.send(lease.node, name, &call, false).await;
                answer.map_err(|error| lease.explain(name, error))
            }
            _ => Err(Error::NoWorld(name.to_owned())),
        }
    }

    /// On the owner, or on the node that it chose.
    async fn run<C: Call>(
        &self,
        runtime: &Worlds,
        name: &str,
        call: C,
        is_routed: bool,
    ) -> Result<C::Answer, Error> {
        let world = rpc_server::world(runtime, name)?;
        match world.place_of(call.viewer()) {
            _ if is_routed => {}
            Place::Here => {}
            Place::Owner => return Err(Error::NoWorld(name.to_owned())),
            Place::Holder(node) => match self.send(node, name, &call, true).await {
                // The connection has just ended.
                Err(Error::NoWorld(_)) => {}
                answer => return answer,
            },
        }
        call.run(world).await
    }

    /// With `is_routed`, that node answers from its own copy.
    async fn send<C: Call>(
        &self,
        node: u64,
        world: &str,
        call: &C,
        is_routed: bool,
    ) -> Result<C::Answer, Error> {
        let arguments = serde_json::to_vec(call).map_err(|_| Error::Internal)?.into();
        let call =
            proto::Call { world: world.to_owned(), name: C::NAME.to_owned(), arguments, is_routed };
        let answer =
            self.bus.request((node, topic::CALL), call.encode_to_vec().into(), self.pace.patience);
        serde_json::from_slice(&answer.await?).map_err(malformed)
    }

    pub(super) async fn answer(&self, runtime: &Worlds, call: proto::Call) -> Result<Bytes, Error> {
        macro_rules! one_of {
            ($($name:ident),*) => {
                match call.name.as_str() {
                    $(calls::$name::NAME => self.answer_as::<calls::$name>(runtime, call).await,)*
                    name => Err(unknown(format_args!("the call {name:?}"))),
                }
            };
        }
        one_of!(
            Summarise,
            DescribeWorld,
            UpdateWorld,
            PatchWorld,
            DeleteWorld,
            ForcePass,
            ListEntities,
            DescribeEntity,
            NearestViewers,
            FindNearestViewer,
            ListViewers,
            DescribeViewers,
            DescribeViewer,
            ViewReport,
            Explain,
            Disconnect
        )
    }

    async fn answer_as<C: Call>(
        &self,
        runtime: &Worlds,
        call: proto::Call,
    ) -> Result<Bytes, Error> {
        let arguments: C = serde_json::from_slice(&call.arguments).map_err(malformed)?;
        let answer = self.run(runtime, &call.world, arguments, call.is_routed).await?;
        Ok(serde_json::to_vec(&answer).map_err(|_| Error::Internal)?.into())
    }

    /// A world whose owner has gone is left out.
    pub(crate) async fn list_worlds(
        &self,
        runtime: &Worlds,
        page: &Page<String>,
    ) -> Result<WorldList, Error> {
        let names = self.leases.worlds().await?;
        let summary = |name: String| async move {
            match self.ask(runtime, &name, calls::Summarise).await {
                Err(error) if !self.bus.is_connected() => Err(error),
                outcome => Ok(outcome.ok()),
            }
        };
        let summaries = stream::iter(page.names_from(names)).map(summary).buffered(OWNERS_AT_ONCE);
        let open = summaries.try_filter_map(|summary| std::future::ready(Ok(summary)));
        Ok(WorldList::new(open.take(page.size + 1).try_collect().await?, page.size))
    }

    /// For a world whose owner has gone, or does not answer. Whoever still has it finds the mark
    /// when it next asks the bucket.
    pub(crate) async fn delete_without_owner(
        &self,
        runtime: &Worlds,
        name: &str,
    ) -> Result<(), Error> {
        let is_known = match self.leases.read(name).await? {
            Standing::Deleted => return Err(Error::NoWorld(name.to_owned())),
            // Its owner may only be cut off, and must not bring the world back.
            Standing::Held(_) => true,
            Standing::Vacant => {
                let (subject, nothing) = (self.bus.log_subject(name), LogMessage::default());
                runtime.world(name).is_ok()
                    || self.bus.probe(subject, &nothing, self.pace.heartbeat).await
            }
        };
        if !is_known {
            return Err(Error::NoWorld(name.to_owned()));
        }
        self.leases.mark_deleted(name).await?;
        runtime.revocations.void_world(name);
        Ok(())
    }
}

impl WorldHandle {
    /// Runs each call on its node's own copy. A node that has just dropped its copy is left out.
    pub(crate) async fn ask_followers<C: Call>(
        &self,
        calls: Vec<(u64, C)>,
    ) -> Result<Vec<C::Answer>, Error> {
        let Some(cluster) = &self.runtime.cluster else { return Ok(Vec::new()) };
        let ask = async |(node, call): (u64, C)| match cluster
            .send(node, &self.name, &call, true)
            .await
        {
            Err(Error::NoWorld(_)) => Ok(None),
            outcome => outcome.map(Some),
        };
        Ok(try_join_all(calls.into_iter().map(ask)).await?.into_iter().flatten().collect())
    }
}
