//! WebSocket against WebTransport, side by side on one impaired link.
//!
//!     cargo bench --bench lossy -- [--json] [--seconds N] [--loss PERCENT] [--round-trip-ms N]
//!
//! It runs itself twice more, each time in a new network namespace: as the relay with its game
//! server, and as the players. It needs Linux, `unshare`, `ip` and `/dev/net/tun`.

#[cfg(target_os = "linux")]
mod game;
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod players;

use clap::Parser;

#[derive(Debug, Parser)]
struct Args {
    /// One line of JSON for each transport
    #[arg(long)]
    json: bool,
    /// How long to measure
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// The percentage of packets that are lost, in each direction
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(0..=50))]
    loss: u32,
    #[arg(long, default_value_t = 80, value_parser = clap::value_parser!(u64).range(0..=2000))]
    round_trip_ms: u64,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    hosts::run(&Args::parse())
}

#[cfg(not(target_os = "linux"))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("{:?} needs Linux's network namespaces", Args::parse())
}
