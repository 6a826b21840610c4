//! The measured frames that all the clients have received.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Latencies are kept by their logarithm, to within 1%: from 1 µs to 8 minutes.
const BUCKETS_PER_E: f64 = 100.0;
const BUCKETS: usize = 2000;

pub(super) struct Tally {
    bytes: AtomicU64,
    frames_by_latency: [AtomicU64; BUCKETS],
}

impl Tally {
    pub fn new() -> Self {
        Self { bytes: AtomicU64::new(0), frames_by_latency: [const { AtomicU64::new(0) }; BUCKETS] }
    }

    pub fn add(&self, bytes: usize, latency: Duration) {
        let bucket = ((latency.as_secs_f64() * 1e6).ln() * BUCKETS_PER_E).round() as usize;
        self.frames_by_latency[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub fn totals(&self) -> Totals {
        let frames_by_latency = self.frames_by_latency.iter().map(|n| n.load(Relaxed)).collect();
        Totals { bytes: self.bytes.load(Relaxed), frames_by_latency }
    }
}

pub(super) struct Totals {
    bytes: u64,
    frames_by_latency: Vec<u64>,
}

impl Totals {
    pub fn frames(&self) -> u64 {
        self.frames_by_latency.iter().sum()
    }

    pub fn bytes_per_frame(&self) -> u64 {
        self.bytes.checked_div(self.frames()).unwrap_or(0)
    }

    /// The latency that this share of the frames did not exceed. `None` without frames.
    pub fn latency_ms(&self, share: f64) -> Option<f64> {
        let (wanted, mut seen) = ((self.frames() as f64 * share).max(1.0), 0);
        let bucket = self.frames_by_latency.iter().position(|frames| {
            seen += frames;
            seen as f64 >= wanted
        })?;
        Some((bucket as f64 / BUCKETS_PER_E).exp() / 1e3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_right_to_one_part_in_a_hundred() {
        let tally = Tally::new();
        assert_eq!(tally.totals().latency_ms(0.5), None);
        let extremes = [Duration::ZERO, Duration::MAX];
        for latency in (2..1000).map(Duration::from_millis).chain(extremes) {
            tally.add(30, latency);
        }
        let totals = tally.totals();
        assert_eq!((totals.frames(), totals.bytes_per_frame()), (1000, 30));
        for (share, millis) in [(0.5, 500.0), (0.99, 990.0)] {
            assert!((totals.latency_ms(share).unwrap() / millis - 1.0).abs() < 0.01);
        }
    }
}
