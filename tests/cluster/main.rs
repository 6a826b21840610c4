//! A cluster from outside: a real `nats-server`, three relay processes, and their peers.
//!
//! `cargo test --test cluster -- --ignored` runs it. The tests that are not ignored need no NATS,
//! and show that the checks can fail.

#![cfg(unix)]

#[path = "../relay"]
#[allow(dead_code, unused_imports, reason = "the tests of one relay use the rest")]
mod relay {
    pub mod admin {
        pub mod api;
    }
    pub mod harness;
    pub mod operator;
}

mod calls;
mod checks;
mod connecting;
mod failures;
mod gaps;
mod garbage;
mod inputs;
mod leases;
mod log;
#[cfg(target_os = "linux")]
mod manual;
mod outages;
mod play;
mod releases;
mod revocations;
mod rig;
mod worlds;

use relay::harness;
