//! The measured frames that all the clients have received.

use std::time::Duration;

use hdrhistogram::Histogram;

/// A longer latency counts as this long.
const LONGEST_MICROS: u64 = 600_000_000;
const SIGNIFICANT_DIGITS: u8 = 3;

#[derive(Clone)]
pub(super) struct FrameStats {
    bytes: u64,
    latency_micros: Histogram<u64>,
}

impl FrameStats {
    pub fn new() -> Self {
        let histogram = Histogram::new_with_max(LONGEST_MICROS, SIGNIFICANT_DIGITS);
        Self { bytes: 0, latency_micros: histogram.expect("the constants are valid bounds") }
    }

    pub fn add(&mut self, bytes: usize, latency: Duration) {
        self.bytes += bytes as u64;
        self.latency_micros.saturating_record(latency.as_micros().try_into().unwrap_or(u64::MAX));
    }

    pub fn frames(&self) -> u64 {
        self.latency_micros.len()
    }

    pub fn bytes_per_frame(&self) -> u64 {
        self.bytes.checked_div(self.frames()).unwrap_or(0)
    }

    /// The latency that this share of the frames did not exceed, or `None` without frames.
    pub fn latency_ms(&self, share: f64) -> Option<f64> {
        (self.frames() > 0).then(|| self.latency_micros.value_at_quantile(share) as f64 / 1e3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_right_to_one_part_in_a_hundred() {
        let mut totals = FrameStats::new();
        assert_eq!(totals.latency_ms(0.5), None);
        let extremes = [Duration::ZERO, Duration::MAX];
        for latency in (2..1000).map(Duration::from_millis).chain(extremes) {
            totals.add(30, latency);
        }
        assert_eq!((totals.frames(), totals.bytes_per_frame()), (1000, 30));
        for (share, millis) in [(0.5, 500.0), (0.99, 990.0)] {
            assert!((totals.latency_ms(share).unwrap() / millis - 1.0).abs() < 0.01);
        }
    }
}
