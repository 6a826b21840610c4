//! The Rust client of a Viewcast relay.
//!
//! A [`Replica`] turns frames into entities and changes, and does no I/O. A `Connection` feeds one
//! from a relay, on Tokio. Each transport is a feature: `websocket` (the default) and `grpc`.
//! The feature `tls` adds TLS to both.

#[cfg(any(feature = "websocket", feature = "grpc"))]
mod connection;
mod replica;
mod snapshot;

#[cfg(any(feature = "websocket", feature = "grpc"))]
pub use connection::{ConnectOptions, Connection, Error};
pub use replica::{Replica, ReplicaError};
pub use snapshot::{Change, Entity, InputAck, Snapshot, Update};
pub use viewcast_wire as wire;
