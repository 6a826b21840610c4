//! A viewer's byte budget: a token bucket that urgent records may overdraw.

use std::time::Duration;

const DEPTH_SECONDS: f64 = 0.25;
/// Debt takes at most this much of each refill, so that state never starves behind events.
const REPAYMENT_SHARE: f64 = 0.75;
/// Debt beyond this is forgiven, or a burst of events would slow state for minutes.
const MAX_DEBT_SECONDS: f64 = 2.0;
/// The most state in one revision, whatever the budget.
const MAX_ALLOWANCE: f64 = 4.0 * 1024.0 * 1024.0;

/// What a viewer may spend on state in one revision.
#[derive(Debug, Clone, Copy)]
pub(super) struct Allowance {
    pub bytes: i64,
    /// The part that is new since the last revision: what can be spent revision after revision.
    pub income: i64,
}

#[derive(Debug, Default)]
pub(super) struct ByteBudget {
    /// This is negative after one entity's records overshot the allowance.
    tokens: f64,
    /// Urgent bytes that were sent without tokens.
    debt: f64,
    /// Bytes per second. Zero is unlimited.
    rate: f64,
    refilled: Duration,
}

impl ByteBudget {
    pub fn refill(&mut self, bytes_per_second: u32, tick_rate: f64, now: Duration) -> Allowance {
        let elapsed = now.saturating_sub(self.refilled).as_secs_f64();
        self.refilled = self.refilled.max(now);
        let was_unlimited = std::mem::replace(&mut self.rate, bytes_per_second.into()) == 0.0;
        if bytes_per_second == 0 {
            return Allowance { bytes: MAX_ALLOWANCE as i64, income: MAX_ALLOWANCE as i64 };
        }
        let depth = self.rate * DEPTH_SECONDS.max(1.0 / tick_rate);
        if was_unlimited {
            self.tokens = depth;
            self.debt = 0.0;
        }
        let repaid = self.debt.min(self.rate * elapsed * REPAYMENT_SHARE);
        let income = self.rate * elapsed - repaid;
        self.debt -= repaid;
        self.tokens = (self.tokens + income).min(depth);
        let whole = |bytes: f64| bytes.min(MAX_ALLOWANCE).ceil() as i64;
        Allowance { bytes: whole(self.tokens), income: whole(income) }
    }

    pub fn is_limited(&self) -> bool {
        self.rate != 0.0
    }

    pub fn spend(&mut self, state_bytes: usize, urgent_bytes: usize) {
        self.tokens -= state_bytes as f64;
        let paid = (urgent_bytes as f64).min(self.tokens.max(0.0));
        self.tokens -= paid;
        self.debt = (self.debt + urgent_bytes as f64 - paid).min(self.rate * MAX_DEBT_SECONDS);
    }
}
