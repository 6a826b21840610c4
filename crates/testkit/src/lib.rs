//! What Viewcast's tests, benchmarks and fuzzers share.
//!
//! - [`messages`] builds ticks.
//! - [`TestWorld`] runs the core on a virtual clock, with a [`TestClient`] for each connection.
//! - [`MemorySink`] keeps the bytes that the core sends, for tests that deliver them themselves.
//! - [`bench`](mod@bench) runs the core for measurement.
//! - `relay`, behind the feature of that name, has a whole relay's peers, over sockets.

pub mod bench;
mod client;
pub mod messages;
#[cfg(feature = "relay")]
pub mod relay;
mod sink;
mod world;

pub use client::{Got, TestClient};
pub use sink::MemorySink;
pub use world::{ME, TestWorld};
