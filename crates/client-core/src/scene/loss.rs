//! How many datagrams are lost, and the delay that hides it.
//!
//! Any of a tick's many datagrams feeds the timeline, which so sees less loss than an entity does.

/// The weight of each datagram in the average.
const GAIN: f64 = 1.0 / 128.0;
/// The share of an entity's motions that may come too late.
const TOLERATED: f64 = 0.01;
const MAX_SPARE_TICKS: usize = 3;
/// A longer gap is an outage, and says little about the link.
const MAX_GAP: u64 = 16;

#[derive(Debug, Clone, Default)]
pub(super) struct Loss {
    newest: u64,
    share: f64,
}

impl Loss {
    /// Counts a datagram. One that is overtaken counts as lost, since hiding that takes delay too.
    pub fn count(&mut self, number: u64) {
        let ahead = number.saturating_sub(self.newest);
        let Some(gap) = ahead.checked_sub(1) else { return };
        self.newest = number;
        for _ in 0..gap.min(MAX_GAP) {
            self.share += (1.0 - self.share) * GAIN;
        }
        self.share -= self.share * GAIN;
    }

    /// How many losses in a row must be bridged.
    pub fn spare_ticks(&self) -> u32 {
        let odds = std::iter::successors(Some(self.share), |odds| Some(odds * self.share));
        odds.take(MAX_SPARE_TICKS).take_while(|&odds| odds > TOLERATED).count() as u32
    }
}
