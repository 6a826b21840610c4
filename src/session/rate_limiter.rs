//! How often a client may send something.

use std::time::Duration;

use viewcast_wire::CloseReason;

use crate::{clock::now, telemetry::Limit, worlds::Refusal};

/// A token bucket, one second deep.
pub(super) struct RateLimiter {
    per_second: f64,
    left: f64,
    at: Duration,
}

impl RateLimiter {
    pub fn new(per_second: u32) -> Self {
        Self { per_second: per_second.into(), left: per_second.into(), at: Duration::ZERO }
    }

    pub fn take(&mut self, now: Duration) -> bool {
        let earned = now.saturating_sub(self.at).as_secs_f64() * self.per_second;
        self.left = (self.left + earned).min(self.per_second);
        self.at = now;
        let allowed = self.left >= 1.0;
        if allowed {
            self.left -= 1.0;
        }
        allowed
    }

    /// Messages that achieve nothing are limited too, or they would be a free way to burn CPU.
    pub fn take_control(&mut self) -> Result<(), Refusal> {
        if self.take(now()) {
            return Ok(());
        }
        let limit = self.per_second;
        let cause = format!("more than {limit} pings, repeated acks or datagrams a second");
        Err(Refusal::over(Limit::INPUTS_PER_SECOND, CloseReason::ProtocolError, &cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limiter_gives_its_burst_then_its_rate_and_saves_no_more() {
        let mut limiter = RateLimiter::new(256);
        let mut taken_at =
            |millis| (0..1000).take_while(|_| limiter.take(Duration::from_millis(millis))).count();
        assert_eq!([0, 0, 250, 60_000].map(&mut taken_at), [256, 0, 64, 256]);
    }
}
