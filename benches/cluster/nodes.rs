//! The processes: NATS, a cluster of three relays, and a relay on its own.

use std::fs;

use anyhow::{Context, Result};
use viewcast_testkit::relay::{Nats, Relay};

pub struct Nodes {
    pub owner: Relay,
    pub followers: [Relay; 2],
    pub lone: Relay,
    nats: Nats,
}

impl Nodes {
    pub async fn start() -> Self {
        let nats = Nats::start("").await;
        let node = || Relay::serve(&["--nats", &nats.url("nats")]);
        Self { owner: node(), followers: [node(), node()], lone: Relay::serve(&[]), nats }
    }

    /// Sums over NATS's threads, which Go never ends, since the process's own total counts in 10 ms.
    pub fn nats_cpu_seconds(&self) -> Result<f64> {
        let threads = format!("/proc/{}/task", self.nats.pid);
        let mut nanos = 0.0;
        for thread in fs::read_dir(threads).context("NATS's CPU time needs Linux")? {
            let figures = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanos += figures.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanos / 1e9)
    }
}
