//! Viewcast, a state-replication relay for multiplayer games.
//!
//! A game server publishes its world once per tick; the relay streams each client its own view.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! let server = viewcast::Server::start(viewcast::Config::ephemeral()).await?;
//! println!("publish to {}, watch at {}", server.control_addr(), server.clients_addr());
//! server.shutdown().await;
//! # Ok(())
//! # }
//! ```

// The edges, `admin`, `ingest` and `transport`, do not import one another: they meet in `runtime`.
mod admin;
mod auth;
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

pub use config::{Cluster, Config, Limits, Log, LogFormat, Port, Secret, Timeouts, Tls};
pub use server::Server;

/// The generated gRPC clients and servers. Their messages are in `viewcast_proto`.
pub mod rpc {
    tonic::include_proto!("viewcast.v1");
}
