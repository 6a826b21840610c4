//! What a soak has done so far.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Debug, Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Debug, Default)]
pub struct Counters {
    pub views_checked: Count,
    pub connections: Count,
    pub replacements: Count,
    pub visitors: Count,
    pub joins_refused: Count,
    pub stalls: Count,
    pub too_slow: Count,
    pub inputs: Count,
    pub matches: Count,
    pub publisher_restarts: Count,
    pub memory_refusals: Count,
    pub kills: Count,
}

impl Counters {
    /// Whether every kind of trouble that takes only seconds has occurred.
    pub fn has_every_kind(&self) -> bool {
        let counts = [
            &self.replacements,
            &self.visitors,
            &self.joins_refused,
            &self.stalls,
            &self.inputs,
            &self.matches,
            &self.publisher_restarts,
        ];
        counts.iter().all(|count| count.get() > 0)
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [
            ("views checked", &self.views_checked),
            ("connections", &self.connections),
            ("  that replaced another", &self.replacements),
            ("  whose viewer was removed", &self.visitors),
            ("joins refused in a loop", &self.joins_refused),
            ("stalls", &self.stalls),
            ("  closed as too slow", &self.too_slow),
            ("inputs received", &self.inputs),
            ("worlds opened and deleted", &self.matches),
            ("publisher restarts", &self.publisher_restarts),
            ("greedy ticks refused", &self.memory_refusals),
            ("kills of the relay", &self.kills),
        ];
        rows.iter().try_for_each(|(name, count)| writeln!(f, "{name:28}{:>9}", count.get()))
    }
}
