//! How often a peer may do something. This has no clock of its own.

use std::time::Duration;

/// A client's clock may run this much faster than the relay's.
const FAST_CLOCK: f64 = 1.02;

pub(crate) struct TokenBucket {
    per_second: f64,
    depth: f64,
    tokens: f64,
    filled_at: Duration,
}

impl TokenBucket {
    /// A full bucket that holds `depth` worth of tokens.
    pub fn new(per_second: u32, depth: Duration, now: Duration) -> Self {
        let depth = f64::from(per_second) * depth.as_secs_f64();
        Self { per_second: per_second.into(), depth, tokens: depth, filled_at: now }
    }

    /// A bucket for the messages of a client that keeps to `per_second`, with a burst of as many.
    /// It starts with that burst, and saves enough for all that a `stall` can deliver at once.
    pub fn for_messages(per_second: u32, stall: Duration, now: Duration) -> Self {
        let (tokens, per_second) = (f64::from(per_second), f64::from(per_second) * FAST_CLOCK);
        let depth = tokens + per_second * stall.as_secs_f64();
        Self { per_second, depth, tokens, filled_at: now }
    }

    /// Takes a token, or returns the wait for the next one.
    pub fn take(&mut self, now: Duration) -> Result<(), Duration> {
        self.fill(now);
        if self.tokens < 1.0 {
            return Err(Duration::from_secs_f64((1.0 - self.tokens) / self.per_second));
        }
        self.tokens -= 1.0;
        Ok(())
    }

    /// Discards the tokens beyond `most`, and returns how many are left.
    pub fn keep_at_most(&mut self, most: u32, now: Duration) -> u32 {
        self.fill(now);
        self.tokens = self.tokens.min(most.into());
        self.tokens as u32
    }

    fn fill(&mut self, now: Duration) {
        let earned = now.saturating_sub(self.filled_at).as_secs_f64() * self.per_second;
        self.tokens = (self.tokens + earned).min(self.depth);
        self.filled_at = self.filled_at.max(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn drain(bucket: &mut TokenBucket, millis: u64) -> usize {
        (0..100_000).take_while(|_| bucket.take(Duration::from_millis(millis)).is_ok()).count()
    }

    #[test]
    fn a_bucket_gives_its_burst_then_its_rate_and_saves_no_more() {
        let mut bucket = TokenBucket::new(2, 5 * SECOND, Duration::ZERO);
        assert_eq!([0, 0, 1250].map(|millis| drain(&mut bucket, millis)), [10, 0, 2]);
        assert_eq!(bucket.take(Duration::from_millis(1250)), Err(SECOND / 4));
        assert_eq!(drain(&mut bucket, 60_000), 10);
    }

    #[test]
    fn a_client_with_a_fast_clock_is_never_refused_although_its_link_stalls() {
        let mut bucket = TokenBucket::for_messages(500, 30 * SECOND, Duration::ZERO);
        assert_eq!(drain(&mut bucket, 0), 500);
        // The client's clock is 1% fast, and its link is down for the first 30 s of every 100.
        for count in 1..500_000 {
            let sent = SECOND * count / 505;
            let arrived = sent.max(Duration::from_secs(sent.as_secs() / 100 * 100 + 30));
            assert_eq!(bucket.take(arrived), Ok(()), "message {count}");
        }
        assert_eq!(drain(&mut bucket, 10_000_000), 500 + 30 * 510);
    }
}
