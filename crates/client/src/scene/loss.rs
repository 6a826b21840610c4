//! How many datagrams are lost, and the delay that hides it.
//!
//! A tick has many datagrams and any of them feeds the timeline, so that sees little of the loss
//! that each entity does.

/// The weight of each datagram in the average.
const GAIN: f64 = 1.0 / 128.0;
/// The share of an entity's motions that may come too late.
const TOLERATED: f64 = 0.01;
const MAX_SPARE_TICKS: u32 = 3;
/// A longer gap is an outage, and says little about the link.
const MAX_GAP: u64 = 16;

#[derive(Debug, Clone, Default)]
pub(super) struct Loss {
    newest: u64,
    share: f64,
}

impl Loss {
    /// One that is overtaken counts as lost, since it needs delay too.
    pub fn count(&mut self, number: u64) {
        let Some(gap) = number.checked_sub(self.newest).and_then(|ahead| ahead.checked_sub(1))
        else {
            return;
        };
        self.newest = number;
        for _ in 0..gap.min(MAX_GAP) {
            self.share += (1.0 - self.share) * GAIN;
        }
        self.share -= self.share * GAIN;
    }

    /// How many losses in a row must be bridged.
    pub fn spare_ticks(&self) -> u32 {
        let (mut ticks, mut odds) = (0, self.share);
        while odds > TOLERATED && ticks < MAX_SPARE_TICKS {
            (ticks, odds) = (ticks + 1, odds * self.share);
        }
        ticks
    }
}
