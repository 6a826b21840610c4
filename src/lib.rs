//! Viewcast, a state-replication relay for multiplayer games.
//!
//! A game server publishes its world once per tick; the relay streams each client its own view.
//!
//! This package is the `viewcast` program. **Its library is internal**: it serves the program and
//! its tests and benchmarks, and may change in any release. Clients use `viewcast-client`, and game
//! servers generate their gRPC client from `relay.proto`.

// `tests/layers.rs` gives the order in which these modules may import one another.
mod admin;
mod api;
mod auth;
pub mod clock;
mod close;
mod cluster;
mod config;
mod guards;
mod ingest;
mod journal;
mod memory;
pub mod net;
mod outbox;
pub mod process;
mod relay;
mod reload;
mod server;
mod session;
mod telemetry;
pub mod text_file;
mod token_bucket;
mod transport;
mod worlds;

pub use auth::check_credentials;
pub use config::{Cluster, Config, Flags, Limits, Log, LogFormat, Port, Secret, Timeouts, Tls};
pub use memory::{Weight, weigh};
pub use server::{Checked, Server};

/// The generated gRPC clients and servers. Their messages are in `viewcast_proto`.
#[doc(hidden)]
pub mod rpc {
    tonic::include_proto!("viewcast.v1");
}
