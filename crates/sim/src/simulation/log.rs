//! What a world's owner passes on to the other nodes of a cluster.

use std::time::Duration;

use viewcast_core::{Declaration, Error, Packing, Replicator};
use viewcast_proto as proto;
use viewcast_testkit::MemorySink;

#[derive(Debug, Clone)]
pub enum Entry {
    Opened(proto::World),
    Retuned(proto::UpdateWorldRequest),
    Tick(Vec<proto::Tick>),
}

impl Entry {
    pub fn replay(
        &self,
        node: &mut Replicator<MemorySink>,
    ) -> Result<Vec<proto::Rejection>, Error> {
        let now = Duration::ZERO;
        match self {
            Self::Opened(declared) => node.reopen(Declaration::new(declared)?, now),
            Self::Retuned(request) => node.retune(request, now)?,
            Self::Tick(parts) => return Ok(node.apply(parts, now, Packing::Now)?.rejections),
        }
        Ok(Vec::new())
    }
}
