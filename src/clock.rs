//! The relay's two clocks.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

/// Monotonic time since the first call. The core and flow control have no clock, and are given this.
pub fn now() -> Duration {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

/// The wall clock, for the times that tokens and other nodes must agree on.
pub(crate) fn unix_micros() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64)
}
