//! The relay, through real sockets. One binary, because each costs a link.

mod admin;
mod calls;
mod closing;
mod configuration;
mod credentials;
mod garbage;
mod harness;
mod http2;
mod inputs;
mod isolation;
mod lifetimes;
mod limits;
mod logs;
#[cfg(target_os = "linux")]
mod memory;
mod metrics;
mod operator;
mod process;
mod publishers;
mod revocations;
mod sdk;
mod sessions;
mod sockets;
mod ticks;
mod tls;
mod tokens;
#[cfg(target_os = "linux")]
mod version_1;
mod watching;
mod webtransport;
