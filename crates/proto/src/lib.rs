//! The protobuf messages of Viewcast's gRPC services.

pub use prost::bytes::Bytes;

include!(concat!(env!("OUT_DIR"), "/viewcast.v1.rs"));
