//! One world's recent figures. The actor keeps them up, so reading them never waits for it.

use std::time::Duration;

use viewcast_core::Stats;
use viewcast_proto::cluster::{PassStats, SecondStats};

/// What the actor has just done.
#[derive(Clone, Copy)]
pub(super) enum Work {
    Tick {
        took: Duration,
        pass_interval_ticks: u64,
    },
    /// The actor ranked every viewer at once, between ticks.
    WholePass,
    Other,
}

#[derive(Default)]
pub(super) struct WorldStats {
    pub tick: Option<u64>,
    pub entities: usize,
    pub viewers: usize,
    pub last_pass: Option<PassStats>,
    /// The sums for the pass interval that is under way.
    pass: Stats,
    pass_ticks: u64,
    /// `seconds[0]` has the sums for this second of the clock, and `seconds[1]` for the one before.
    second: u64,
    seconds: [SecondStats; 2],
}

impl WorldStats {
    pub fn record(&mut self, work: Work, stats: Stats, now: Duration) {
        self.roll_to(now);
        let second = &mut self.seconds[0];
        second.frames += stats.frames;
        second.frame_bytes += stats.frame_bytes;
        second.enters += stats.enters;
        second.leaves += stats.leaves;
        second.records_deferred += stats.records_deferred;
        second.viewers_skipped += stats.viewers_skipped;

        self.pass += stats;
        match work {
            Work::Tick { took, pass_interval_ticks } => {
                second.ticks += 1;
                second.tick_seconds += took.as_secs_f64();
                second.longest_tick_seconds = second.longest_tick_seconds.max(took.as_secs_f64());
                self.pass_ticks += 1;
                if self.pass_ticks >= pass_interval_ticks {
                    self.end_pass(self.pass);
                }
            }
            Work::WholePass => self.end_pass(stats),
            Work::Other => {}
        }
    }

    pub fn last_second(&mut self, now: Duration) -> SecondStats {
        self.roll_to(now);
        self.seconds[1]
    }

    fn end_pass(&mut self, stats: Stats) {
        self.last_pass = Some(pass_stats(stats));
        self.pass = Stats::default();
        self.pass_ticks = 0;
    }

    fn roll_to(&mut self, now: Duration) {
        for _ in (self.second..now.as_secs()).take(2) {
            self.seconds = [SecondStats::default(), self.seconds[0]];
        }
        self.second = self.second.max(now.as_secs());
    }
}

pub(super) fn pass_stats(stats: Stats) -> PassStats {
    PassStats {
        passes: stats.passes,
        passes_deferred: stats.passes_deferred,
        pairs_scored: stats.pairs_scored,
        pairs_over_budget: stats.pairs_over_budget,
        pairs_rate_limited: stats.pairs_rate_limited,
        pairs_pinned: stats.pairs_pinned,
        duration_seconds: Duration::from_nanos(stats.pass_nanos).as_secs_f64(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranking(viewers: u64) -> Stats {
        let mut stats = Stats::default();
        stats.passes = viewers;
        stats
    }

    fn tick(millis: u64) -> Work {
        Work::Tick { took: Duration::from_millis(millis), pass_interval_ticks: 3 }
    }

    #[test]
    fn the_last_second_is_whole_and_falls_to_nothing_when_ticks_stop() {
        let mut stats = WorldStats::default();
        for (at, took) in [(7_000, 500), (7_999, 250), (8_000, 900)] {
            stats.record(tick(took), Stats::default(), Duration::from_millis(at));
        }
        let figures = [8_999, 9_000, 10_000].map(|at| {
            let second = stats.last_second(Duration::from_millis(at));
            (second.ticks, second.tick_seconds, second.longest_tick_seconds)
        });
        assert_eq!(figures, [(2, 0.75, 0.5), (1, 0.9, 0.9), (0, 0.0, 0.0)]);
    }

    #[test]
    fn the_last_pass_is_a_whole_interval_or_a_whole_pass_alone() {
        let mut stats = WorldStats::default();
        let steps = [tick(1), Work::Other, tick(1), tick(1), tick(1), Work::WholePass, tick(1)];
        let ranked = steps.map(|work| {
            stats.record(work, ranking(10), Duration::ZERO);
            stats.last_pass.map_or(0, |pass| pass.passes)
        });
        assert_eq!(ranked, [0, 0, 0, 40, 40, 10, 10]);
    }
}
