//! What a cluster costs the node with the publisher, and what its extra hop costs a player.
//!
//!     cargo bench --bench cluster -- [cpu] [latency] [--json] [--clients N,N] [--rounds N]
//!
//! It starts `nats-server` and four relay processes on loopback. It needs Linux, for NATS's CPU time.

mod cpu;
mod crowd;
mod driver;
mod latency;
mod nodes;
mod report;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, value_parser};
use viewcast_workload::Workload;

use nodes::Nodes;

/// The longest wait for anything that takes a moment on an idle machine.
const DEADLINE: Duration = Duration::from_secs(60);
const SEED: u64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Cpu,
    Latency,
}

#[derive(Debug, Parser)]
struct Args {
    #[arg(value_enum, default_values = ["cpu", "latency"])]
    parts: Vec<Part>,
    /// One line of JSON for each row
    #[arg(long)]
    json: bool,
    /// The numbers of clients to compare. The world is `world`, scaled to the largest
    #[arg(long, value_delimiter = ',', default_value = "1,100,400,1000", value_parser = value_parser!(u64).range(1..=5000))]
    clients: Vec<u64>,
    /// How often each case takes its turn
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=100))]
    rounds: u64,
    /// The length of a turn
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u64).range(10..=10_000))]
    ticks: u64,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let named = |name| Workload::named(name, SEED).context("there is no such workload");
    // Measuring latency takes two viewers.
    let viewers = args.clients.iter().copied().fold(2, u64::max);
    let world = named("world")?.scaled_to(viewers as usize);
    if args.parts.contains(&Part::Cpu) {
        cpu::measure(&args, &Nodes::start().await, world.clone()).await?;
    }
    if args.parts.contains(&Part::Latency) {
        for workload in [named("town")?, world] {
            latency::measure(&args, &Nodes::start().await, workload).await?;
        }
    }
    Ok(())
}
