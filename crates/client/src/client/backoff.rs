//! Whether and when to connect again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use viewcast_wire::Retry;

use crate::Error;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A welcome alone proves little: a relay that fails just after it must not be hammered.
const STEADY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Redial {
    pub after: Duration,
    pub with_fresh_token: bool,
}

#[derive(Debug)]
pub(super) struct Backoff {
    can_renew_token: bool,
    failures: u32,
}

impl Backoff {
    pub fn new(can_renew_token: bool) -> Self {
        Self { can_renew_token, failures: 0 }
    }

    /// What to do after a connection that lasted this long. `None` is to give up.
    pub fn after(&mut self, error: &Error, lasted: Duration) -> Option<Redial> {
        let (asked, with_fresh_token) = match error {
            Error::UnusableUrl { .. } => return None,
            Error::Closed(close) => match close.retry {
                Retry::After(delay) => (delay, false),
                Retry::WithFreshToken if self.can_renew_token => (Duration::ZERO, true),
                _ => return None,
            },
            _ => (Duration::ZERO, false),
        };
        if lasted >= STEADY {
            self.failures = 0;
        }
        let wait = FIRST_WAIT.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST_WAIT);
        self.failures = self.failures.saturating_add(1);
        // At random, or all the players of a relay that restarts would come back together.
        let random = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
        Some(Redial { after: asked + wait.mul_f64(0.5 + random / 2.0), with_fresh_token })
    }
}

#[cfg(test)]
mod tests {
    use viewcast_wire::{Close, CloseReason};

    use super::*;

    fn closed(retry: Retry) -> Error {
        Error::Closed(Close::new(CloseReason::Unknown, retry, ""))
    }

    #[test]
    fn waits_double_up_to_a_limit_until_a_connection_lasts() {
        let mut backoff = Backoff::new(false);
        let mut wait = |lasted| backoff.after(&Error::ended(), lasted).unwrap().after.as_secs_f64();
        let waits: Vec<_> = (0..100).map(|_| wait(Duration::from_secs(9))).collect();
        for (failures, wait) in (0..).zip(&waits) {
            let longest = (0.25 * 2f64.powi(failures)).min(10.0);
            assert!((longest / 2.0..=longest).contains(wait), "{wait} after {failures}");
        }
        assert_ne!(waits[98], waits[99]);
        assert!(wait(STEADY) <= 0.25);
    }

    #[test]
    fn a_close_is_obeyed() {
        let after = |can_renew, retry| Backoff::new(can_renew).after(&closed(retry), STEADY);
        assert_eq!(after(true, Retry::Never), None);
        assert_eq!(after(false, Retry::WithFreshToken), None);
        assert!(after(true, Retry::WithFreshToken).unwrap().with_fresh_token);
        assert!(after(true, Retry::After(STEADY)).unwrap().after > STEADY);
    }
}
