//! One life of the relay: a process, from its start until it is killed.

use std::{fs, sync::Arc};

use tokio_util::sync::CancellationToken;
use viewcast_testkit::relay::Relay;

use crate::memory::Sample;

pub const MEMORY_LIMIT_KIB: u64 = 96 * 1024;

#[derive(Clone)]
pub struct Life {
    /// This handle does not own the process.
    pub relay: Arc<Relay>,
    /// This is cancelled before the kill. Only then may a peer lose its connection.
    pub over: CancellationToken,
}

/// Every life has the same key, so that tokens outlast a kill.
pub fn start() -> (Relay, Life) {
    let memory = format!("{MEMORY_LIMIT_KIB}KiB");
    // Every removal leaves a record. With this many, they level off while memory warms up.
    let process = Relay::serve(&["--limits-revocations", "4000", "--limits-memory-bytes", &memory]);
    let relay = Arc::new(Relay::at(process.control, process.clients, process.admin));
    (process, Life { relay, over: CancellationToken::new() })
}

pub fn sample(process: &Relay) -> Sample {
    let bytes = process.memory("RssAnon:") + process.memory("VmSwap:");
    let open_files = fs::read_dir(format!("/proc/{}/fd", process.pid())).unwrap().count();
    Sample { kib: bytes as u64 / 1024, open_files: open_files as u64 }
}
