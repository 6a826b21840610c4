//! The calls on whole worlds.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};
use viewcast_proto as proto;

use super::{Call, Proto};
use crate::api::types::{Page, PassStats, WorldDetail, WorldList, WorldPatch, WorldSummary};
use crate::worlds::{Error, WorldHandle, Worlds, actor::WorldActor};

impl Worlds {
    /// The page starts after a name.
    pub async fn list_worlds(&self, page: &Page<String>) -> Result<WorldList, Error> {
        if let Some(cluster) = self.cluster.as_ref().filter(|_| !self.draining.is_cancelled()) {
            return cluster.list_worlds(self, page).await;
        }
        let names = page.names_from(self.worlds.lock().keys().cloned().collect());
        let worlds = names.iter().filter_map(|name| Some(self.world(name).ok()?.summary()));
        Ok(WorldList::new(worlds.take(page.size + 1).collect(), page.size))
    }

    pub async fn delete(&self, name: &str) -> Result<(), Error> {
        match (self.ask(name, DeleteWorld).await, &self.cluster) {
            (Err(Error::NoWorld(_) | Error::Unreachable(_)), Some(cluster)) => {
                cluster.delete_without_owner(self, name).await
            }
            (outcome, _) => outcome,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Summarise;

impl Call for Summarise {
    const NAME: &str = "summarise";
    type Answer = WorldSummary;

    async fn run(self, world: Arc<WorldHandle>) -> Result<WorldSummary, Error> {
        Ok(world.summary())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DescribeWorld;

impl Call for DescribeWorld {
    const NAME: &str = "describe_world";
    type Answer = WorldDetail;

    async fn run(self, world: Arc<WorldHandle>) -> Result<WorldDetail, Error> {
        let declared = world.call_in_turn(|driver| driver.live.declaration().to_proto()).await?;
        Ok(WorldDetail::new(world.summary(), declared))
    }
}

/// Replaces whole classes and the policy.
#[derive(Serialize, Deserialize)]
pub(crate) struct UpdateWorld(pub Proto<proto::UpdateWorldRequest>);

impl Call for UpdateWorld {
    const NAME: &str = "update_world";
    type Answer = Proto<proto::World>;

    async fn run(self, world: Arc<WorldHandle>) -> Result<Self::Answer, Error> {
        let Self(Proto(request)) = self;
        world.call_in_turn(|driver| driver.retune(request)).await?.map(Proto)
    }
}

/// Changes single values. Two patches at once cannot undo one another.
#[derive(Serialize, Deserialize)]
pub(crate) struct PatchWorld(pub WorldPatch);

impl Call for PatchWorld {
    const NAME: &str = "patch_world";
    type Answer = WorldDetail;

    async fn run(self, world: Arc<WorldHandle>) -> Result<WorldDetail, Error> {
        let retune = |driver: &mut WorldActor| {
            driver.retune(self.0.onto(driver.live.declaration().to_proto()))
        };
        let declared = world.call_in_turn(retune).await??;
        Ok(WorldDetail::new(world.summary(), declared))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ForcePass;

impl Call for ForcePass {
    const NAME: &str = "force_pass";
    type Answer = PassStats;

    async fn run(self, world: Arc<WorldHandle>) -> Result<PassStats, Error> {
        let nodes: HashSet<u64> = world.roster.lock().holders().into_values().collect();
        let others = world.ask_followers(nodes.into_iter().map(|node| (node, Self)).collect());
        let (own, others) = tokio::try_join!(world.call_in_turn(WorldActor::force_pass), others)?;
        Ok(others.into_iter().fold(own, PassStats::plus))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DeleteWorld;

impl Call for DeleteWorld {
    const NAME: &str = "delete_world";
    type Answer = ();

    async fn run(self, world: Arc<WorldHandle>) -> Result<(), Error> {
        world.delete();
        world.runtime.forget(&world);
        Ok(())
    }
}
