//! How long to wait before connecting again.

use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A connection that lasts this long resets the back-off. A welcome alone does not, or a relay
/// that fails just after each welcome would be hammered.
const STEADY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The wait after a connection that `lasted` this long, which is zero if it never began.
    pub fn next_wait(&mut self, lasted: Duration, random: u64) -> Duration {
        if lasted >= STEADY {
            self.failures = 0;
        }
        let wait = FIRST_WAIT.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST_WAIT);
        self.failures = self.failures.saturating_add(1);
        // Without jitter, all the players of a relay that restarts would come back together.
        wait.mul_f64(0.5 + random as f64 / u64::MAX as f64 / 2.0)
    }
}
