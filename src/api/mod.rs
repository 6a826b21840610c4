//! The calls that gRPC and the admin API share. Each is a plain value with a plain answer, so that
//! a cluster can take it to another node.

mod entities;
pub(crate) mod types;
mod viewers;
mod worlds;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use entities::*;
pub(crate) use viewers::*;
pub(crate) use worlds::*;

use crate::worlds::{Error, WorldHandle, Worlds};

/// A new one also goes in `Cluster::answer`.
///
/// It and its answer travel as JSON between nodes, which may be of different releases. So no field
/// is renamed, and one that is added is an `Option` or has `#[serde(default)]`.
pub(crate) trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &str;
    type Answer: Serialize + DeserializeOwned + Send;

    /// In a cluster it runs where this viewer is connected, or else on the world's owner.
    fn viewer(&self) -> Option<u64> {
        None
    }

    fn run(
        self,
        world: Arc<WorldHandle>,
    ) -> impl Future<Output = Result<Self::Answer, Error>> + Send;
}

impl Worlds {
    pub async fn ask<C: Call>(&self, world: &str, call: C) -> Result<C::Answer, Error> {
        match &self.cluster {
            Some(cluster) => cluster.ask(self, world, call).await,
            None => call.run(self.world(world)?).await,
        }
    }
}

/// A protobuf message as part of a call or an answer.
pub(crate) struct Proto<M>(pub M);

impl<M: Message> Serialize for Proto<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        BASE64_STANDARD.encode(self.0.encode_to_vec()).serialize(serializer)
    }
}

impl<'de, M: Message + Default> Deserialize<'de> for Proto<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        M::decode(&bytes.map_err(D::Error::custom)?[..]).map(Self).map_err(D::Error::custom)
    }
}

fn not_found(message: String) -> Error {
    viewcast_core::Error::NotFound(message).into()
}
