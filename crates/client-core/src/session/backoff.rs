//! How long to wait before connecting again.

use std::time::Duration;

use viewcast_wire::CloseReason;

use crate::Error;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const GROWTH: f64 = 2.0;
/// A relay that shuts down is soon replaced, and waits that double could keep players away for as
/// long again as that takes.
const RESTART_GROWTH: f64 = 1.1;
/// A connection that lasts this long resets the back-off. A welcome alone does not, or a relay
/// that fails just after each welcome would be hammered.
const STEADY: Duration = Duration::from_secs(10);

pub(super) struct Backoff {
    longest: Duration,
    growth: f64,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { longest: FIRST_WAIT, growth: GROWTH }
    }
}

impl Backoff {
    /// The wait after `error` ended a connection that `lasted` this long, or else an attempt at one.
    pub fn next_wait(&mut self, error: &Error, lasted: Option<Duration>, random: u64) -> Duration {
        if lasted >= Some(STEADY) {
            self.longest = FIRST_WAIT;
        }
        if matches!(error, Error::Closed(close) if close.reason == CloseReason::ShuttingDown) {
            self.growth = RESTART_GROWTH;
        } else if lasted.is_some() {
            self.growth = GROWTH;
        }
        // Without jitter, all the players of a relay that restarts would come back together.
        let wait = self.longest.mul_f64(0.5 + random as f64 / u64::MAX as f64 / 2.0);
        self.longest = self.longest.mul_f64(self.growth).min(LONGEST_WAIT);
        wait
    }
}
