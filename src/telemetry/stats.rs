//! The series of the core, which hands out its statistics as a value.

use std::time::Duration;

use metrics::{Counter, Histogram};
use viewcast_core::Stats;

use super::Registry;

type Field = fn(&Stats) -> u64;

#[rustfmt::skip]
const COUNTERS: [(&str, &str, Field); 19] = [
    ("viewcast_blocks_encoded_total", "Block values encoded.", |s| s.blocks_encoded),
    ("viewcast_motions_encoded_total", "Motions encoded.", |s| s.motions_encoded),
    ("viewcast_range_changes_total", "Ranges changed by crowd density.", |s| s.range_changes),
    ("viewcast_passes_total", "Passes, each for one viewer.", |s| s.passes),
    ("viewcast_passes_deferred_total", "Passes put off by the work limit.", |s| s.passes_deferred),
    ("viewcast_pairs_scored_total", "Viewer and entity pairs scored in passes.", |s| s.pairs_scored),
    ("viewcast_pairs_over_budget_total", "Pairs that a budget excluded in passes.", |s| s.pairs_over_budget),
    ("viewcast_pairs_rate_limited_total", "Pairs given a lower rate in passes.", |s| s.pairs_rate_limited),
    ("viewcast_pairs_pinned_total", "Pinned pairs in passes.", |s| s.pairs_pinned),
    ("viewcast_pairs_served_total", "Held pairs, summed over each serving of a viewer.", |s| s.pairs),
    ("viewcast_enters_total", "Entities that entered a view.", |s| s.enters),
    ("viewcast_leaves_total", "Entities that left a view.", |s| s.leaves),
    ("viewcast_records_deferred_total", "Records put off by a byte budget.", |s| s.records_deferred),
    ("viewcast_viewers_skipped_total", "Times a viewer's state was held back whole.", |s| s.viewers_skipped),
    ("viewcast_events_sent_total", "Events and messages sent to clients.", |s| s.events_sent),
    ("viewcast_events_missed_total", "Events and messages that overflowed a backlog.", |s| s.events_missed),
    ("viewcast_frames_total", "Frames sent to clients.", |s| s.frames),
    ("viewcast_datagrams_total", "Datagrams sent to clients.", |s| s.datagrams),
    ("viewcast_frame_bytes_total", "Bytes of frames and datagrams sent to clients.", |s| s.frame_bytes),
];

pub(super) struct StatsTelemetry {
    counters: [Counter; COUNTERS.len()],
    pass_duration: Histogram,
}

impl StatsTelemetry {
    pub fn new(registry: &Registry) -> Self {
        Self {
            counters: COUNTERS.map(|(name, help, _)| registry.counter(name, help)),
            pass_duration: registry.histogram(
                "viewcast_pass_duration_seconds",
                "Time in the passes of one tick or batch of joins, summed over threads.",
            ),
        }
    }

    pub fn add(&self, stats: &Stats) {
        for (counter, (.., field)) in self.counters.iter().zip(COUNTERS) {
            if field(stats) > 0 {
                counter.increment(field(stats));
            }
        }
        if stats.passes > 0 {
            self.pass_duration.record(Duration::from_nanos(stats.pass_nanos));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_the_cores_stats_has_a_metric() {
        let fields = size_of::<Stats>() / size_of::<u64>();
        assert_eq!(fields, COUNTERS.len() + 1, "the one more is pass_nanos");
    }
}
