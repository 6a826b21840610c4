//! Takes each call of the API to the node that can answer it, and adds the followers' shares.

use std::collections::{BTreeMap, HashMap};

use futures_util::future::try_join_all;
use viewcast_core::ViewerId;
use viewcast_proto::IdList;
use viewcast_proto::cluster::{
    self as proto, LogMessage, PassStats, SortViewers, SortedViewers, ViewerPage, WorldInfo,
};

use super::role::{ClusterWorld, Role};
use super::{Cluster, lease::LeaseState, rpc::topic, unknown};
use crate::api::{self, Answer, Call, FromAnswer};
use crate::worlds::Error;

/// Which node should answer a call, as far as this one knows.
#[derive(PartialEq)]
enum Destination {
    Here,
    /// This follower has the connection that the call describes.
    Follower(u64),
    Owner,
}

impl ClusterWorld {
    fn destination(&self, call: &Call) -> Destination {
        let role = self.role.lock();
        let sessions = self.handle.sessions();
        let session = api::connection_described_by(call).and_then(|viewer| sessions.get(viewer));
        match (session.map(|session| session.remote()), &*role) {
            (Some(Some(remote)), _) => Destination::Follower(remote.follower.node),
            (Some(None), _) | (None, Role::Owner(_)) => Destination::Here,
            (None, Role::Follower(_)) => Destination::Owner,
        }
    }

    /// Groups by node the remote viewers that are wanted.
    fn remote_viewers(&self, is_wanted: impl Fn(ViewerId) -> bool) -> HashMap<u64, Vec<u64>> {
        let mut by_node = HashMap::<_, Vec<_>>::new();
        for (viewer, _, client) in self.handle.sessions().remote().filter(|it| is_wanted(it.0)) {
            by_node.entry(client.follower.node).or_default().push(viewer.0);
        }
        by_node
    }
}

impl Cluster {
    pub async fn ask(&self, name: &str, call: Call) -> Result<Answer, Error> {
        match self.worlds.get(name) {
            Ok(_) | Err(Error::NoWorld(_)) => {}
            Err(error) => return Err(error),
        }
        if let Ok(world) = self.get(name)
            && world.destination(&call) != Destination::Owner
        {
            return self.answer(&world, call).await;
        }
        match self.leases.read(name).await? {
            LeaseState::Held(lease) if lease.node != self.rpc.node => {
                lease.check_version(name)?;
                let answer = self.send(lease.node, name, call, false).await;
                answer.map_err(|error| lease.explain(name, error))
            }
            _ => Err(Error::NoWorld(name.to_owned())),
        }
    }

    /// Answers for the whole cluster, which only the owner or the described connection's node can.
    pub(super) async fn answer(&self, world: &ClusterWorld, call: Call) -> Result<Answer, Error> {
        let name = &world.handle.name;
        match world.destination(&call) {
            Destination::Here => {}
            Destination::Owner => return Err(Error::NoWorld(name.clone())),
            Destination::Follower(node) => match self.send(node, name, call.clone(), true).await {
                // The connection has just ended.
                Err(Error::NoWorld(_)) => {}
                answer => return answer,
            },
        }
        if let Call::ForcePass(_) = call {
            let nodes = world.remote_viewers(|_| true).into_keys();
            let others = self.ask_followers(name, nodes.map(|node| (node, call.clone())).collect());
            let (own, others) = tokio::try_join!(api::answer(&world.handle, call), others)?;
            let own = PassStats::from_answer(own)?;
            return Ok(Answer::Pass(others.into_iter().fold(own, add_pass)));
        }
        if let Call::SortViewers(request) = call {
            return self.sort_viewers(world, request).await.map(Answer::SortedViewers);
        }
        let mut answer = api::answer(&world.handle, call).await?;
        if let Answer::World(info) = &mut answer
            && let Role::Owner(followers) = &*world.role.lock()
        {
            followers.summaries().for_each(|follower| add_follower(info, follower));
        }
        if let Answer::Viewers(page) = &mut answer {
            self.describe_remote_viewers(world, page).await?;
        }
        Ok(answer)
    }

    /// Merges the owner's first viewers with the first of each follower's clients.
    async fn sort_viewers(
        &self,
        world: &ClusterWorld,
        request: SortViewers,
    ) -> Result<SortedViewers, Error> {
        let nodes = world.remote_viewers(|_| request.connected != Some(false)).into_keys();
        let clients = Call::SortViewers(SortViewers { connected: Some(true), ..request });
        let calls = nodes.map(|node| (node, clients.clone())).collect();
        let others = self.ask_followers::<SortedViewers>(&world.handle.name, calls);
        let own = api::answer(&world.handle, Call::SortViewers(request));
        let (own, others) = tokio::try_join!(own, others)?;
        let all = others.into_iter().chain([SortedViewers::from_answer(own)?]);
        Ok(api::sorting::first(all.flat_map(|sorted| sorted.viewers).collect(), request.count))
    }

    /// Only the node that has a connection knows its health, so that node describes its viewer.
    async fn describe_remote_viewers(
        &self,
        world: &ClusterWorld,
        page: &mut ViewerPage,
    ) -> Result<(), Error> {
        let is_listed = |id: ViewerId| page.viewers.binary_search_by_key(&id.0, |it| it.id).is_ok();
        let calls = world.remote_viewers(is_listed).into_iter();
        let calls = calls.map(|(node, ids)| (node, Call::DescribeViewers(IdList { ids })));
        let pages = self.ask_followers::<ViewerPage>(&world.handle.name, calls.collect()).await?;
        let all = page.viewers.drain(..).chain(pages.into_iter().flat_map(|page| page.viewers));
        let known = all.filter(|viewer| viewer.declared || viewer.connection.is_some());
        let by_id = BTreeMap::from_iter(known.map(|viewer| (viewer.id, viewer)));
        page.viewers = by_id.into_values().collect();
        Ok(())
    }

    /// Runs each call on its node's own copy. A node that has just dropped its copy is left out.
    async fn ask_followers<A: FromAnswer>(
        &self,
        world: &str,
        calls: Vec<(u64, Call)>,
    ) -> Result<Vec<A>, Error> {
        let ask = async |(node, call)| match self.send(node, world, call, true).await {
            Err(Error::NoWorld(_)) => Ok(None),
            outcome => A::from_answer(outcome?).map(Some),
        };
        Ok(try_join_all(calls.into_iter().map(ask)).await?.into_iter().flatten().collect())
    }

    /// With `is_routed`, the node answers from its own copy.
    async fn send(
        &self,
        node: u64,
        world: &str,
        call: Call,
        is_routed: bool,
    ) -> Result<Answer, Error> {
        let call = proto::Call { world: world.to_owned(), is_routed, request: Some(call) };
        let proto::Answer { kind } = self.rpc.request(node, topic::CALL, &call).await?;
        kind.ok_or_else(|| unknown("the answer to a call"))
    }

    /// Deletes a world whose owner has gone, or does not answer. Whoever still has the world finds
    /// the mark when it next reads the lease.
    pub async fn delete_without_owner(&self, name: &str) -> Result<(), Error> {
        let is_known = match self.leases.read(name).await? {
            LeaseState::Deleted => false,
            // The owner may only be cut off, and must not bring the world back.
            LeaseState::Held(_) => true,
            LeaseState::Vacant => {
                let (subject, nothing) = (self.rpc.log_subject(name), LogMessage::default());
                self.worlds.get(name).is_ok()
                    || self.rpc.probe(subject, &nothing, self.timing.heartbeat).await
            }
        };
        if !is_known {
            return Err(Error::NoWorld(name.to_owned()));
        }
        self.leases.mark_deleted(name).await?;
        self.worlds.revocations.void_world(name);
        Ok(())
    }
}

macro_rules! add {
    ($sum:expr, $more:expr; $($field:ident),*) => {
        $($sum.$field = $sum.$field.saturating_add($more.$field);)*
    };
}

/// Adds the work that a follower does for its own clients. Tick times stay the owner's.
fn add_follower(sum: &mut WorldInfo, follower: &WorldInfo) {
    let (second, more) = (sum.last_second.get_or_insert_default(), follower.last_second);
    add!(second, more.unwrap_or_default();
        frames, frame_bytes, enters, leaves, records_deferred, viewers_skipped);
    sum.last_pass = sum.last_pass.into_iter().chain(follower.last_pass).reduce(add_pass);
}

fn add_pass(mut sum: PassStats, more: PassStats) -> PassStats {
    add!(sum, more;
        passes, passes_deferred, pairs_scored, pairs_over_budget, pairs_rate_limited, pairs_pinned);
    sum.duration_seconds += more.duration_seconds;
    sum
}
