//! Shares a large world's work among threads.

use std::sync::LazyLock;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::stats::Stats;

/// The threads that large worlds work on. They start when a world first needs them.
pub struct Pool {
    threads: LazyLock<Option<ThreadPool>>,
    cpu_time: fn() -> Duration,
}

impl Pool {
    /// `cpu_time` reads the calling thread's CPU time, for [`Stats::pool_nanos`].
    pub fn new(cpu_time: fn() -> Duration) -> Self {
        Self { threads: LazyLock::new(|| ThreadPoolBuilder::new().build().ok()), cpu_time }
    }
}

/// Does the jobs on this thread unless they are large, and then on `pool`, or else on the current
/// rayon pool.
pub(crate) fn share<Job: Send>(
    pool: Option<&Pool>,
    is_large: bool,
    jobs: impl Iterator<Item = Job>,
    run: impl Fn(Job, &mut Stats) + Sync,
    stats: &mut Stats,
) {
    // The system may have refused to start the threads.
    if !is_large || pool.is_some_and(|pool| pool.threads.is_none()) {
        return jobs.for_each(|job| run(job, stats));
    }
    let cpu_time = || pool.map_or(Duration::ZERO, |pool| (pool.cpu_time)());
    let timed_run = |job| {
        let (started, mut stats) = (cpu_time(), Stats::default());
        run(job, &mut stats);
        Stats { pool_nanos: cpu_time().saturating_sub(started).as_nanos() as u64, ..stats }
    };
    let add = |mut sum, stats| {
        sum += stats;
        sum
    };
    let jobs = Vec::from_iter(jobs);
    let run_all =
        || jobs.into_par_iter().with_max_len(1).map(timed_run).reduce(Stats::default, add);
    *stats += match pool.and_then(|pool| pool.threads.as_ref()) {
        Some(threads) => threads.install(run_all),
        None => run_all(),
    };
}
