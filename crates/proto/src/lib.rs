//! The protobuf messages of Viewcast's gRPC services.
//!
//! This crate is internal to Viewcast, and any release may change it. A game server generates its
//! own code from `relay.proto`.

mod entity_table;
mod part;

pub use entity_table::{BlocksView, EntityView};
pub use part::{AsPart, DecodedPart, Part, RequestHead, TickHead};
pub use prost::bytes::Bytes;
pub use viewcast::v1::*;

/// What the nodes of a cluster say to one another. It is not for other programs.
#[doc(hidden)]
pub use viewcast::cluster::v1 as cluster;

mod viewcast {
    pub mod v1 {
        include!(concat!(env!("OUT_DIR"), "/viewcast.v1.rs"));
    }

    pub mod cluster {
        #[allow(clippy::large_enum_variant, reason = "calls and answers are short-lived")]
        pub mod v1 {
            include!(concat!(env!("OUT_DIR"), "/viewcast.cluster.v1.rs"));
        }
    }
}
