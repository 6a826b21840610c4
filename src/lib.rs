//! Viewcast, a state-replication relay for multiplayer games.
//!
//! A game server publishes its world once per tick; the relay streams each client its own view.
//!
//! This package is the `viewcast` program. **Its library is internal**: it serves the project's own
//! tests and benchmarks, and may change in any release. Clients use `viewcast-client`, and game
//! servers generate their gRPC client from `relay.proto`.

// The edges, `admin`, `ingest` and `transport`, do not import one another: they meet in `runtime`.
mod admin;
mod auth;
mod child;
#[doc(hidden)]
pub mod cli;
mod config;
mod connection;
mod demo;
mod ingest;
mod link;
mod listener;
mod load;
mod logs;
mod process;
mod reload;
mod runtime;
mod server;
mod telemetry;
mod text_file;
mod tls;
mod transport;
mod watch;

#[doc(hidden)]
pub use child::ChildRelay;
#[doc(hidden)]
pub use config::{Cluster, Config, Limits, Log, LogFormat, Port, Secret, Timeouts, Tls};
#[doc(hidden)]
pub use server::Server;

/// The generated gRPC clients and servers. Their messages are in `viewcast_proto`.
#[doc(hidden)]
pub mod rpc {
    tonic::include_proto!("viewcast.v1");
}
