//! What Viewcast's tests, benchmarks and fuzzers share.

pub mod messages;
#[cfg(feature = "relay")]
pub mod relay;
