//! The Rust client of a Viewcast relay.
//!
//! A [`Replica`] turns frames into entities and changes, and does no I/O.

mod replica;
mod snapshot;

pub use replica::{Replica, ReplicaError};
pub use snapshot::{Change, Entity, InputAck, Snapshot, Update};
pub use viewcast_wire as wire;
