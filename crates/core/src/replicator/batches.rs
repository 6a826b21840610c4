//! Shares a revision's work on connections among threads.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::connection::{Connection, Scratch};
use crate::sink::FrameSink;
use crate::stats::Stats;

/// Under this many entries, handing work to other threads costs more than it saves.
const PARALLEL_ENTRIES: usize = 50_000;
/// What a connection costs with an empty view, in entries.
const ENTRIES_PER_CONNECTION: usize = 50;
/// How many views are loaded together before they are served.
const BATCH: usize = 16;

thread_local! {
    /// The scratch is taken out while in use, so that a panic leaves no mess for the next world.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// The threads that serve large worlds' viewers. They start when a world first needs them.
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

/// Visits a small world's connections on this thread, and a large one's on `pool`, or else on the
/// current rayon pool.
pub(super) fn in_batches<S: FrameSink>(
    connections: &mut [Connection<S>],
    pool: Option<&Pool>,
    visit: impl Fn(&mut [Connection<S>], &mut Scratch, &mut Stats) + Sync,
) -> Stats {
    let job = |connections: &mut [Connection<S>]| {
        let (mut scratch, mut stats) = (SCRATCH.take().unwrap_or_default(), Stats::default());
        connections.chunks_mut(BATCH).for_each(|batch| visit(batch, &mut scratch, &mut stats));
        SCRATCH.set(Some(scratch).filter(|scratch| !scratch.is_bloated()));
        stats
    };
    let mut entries = 0;
    let is_large = connections.iter().any(|connection| {
        entries += ENTRIES_PER_CONNECTION + connection.view.entries().len();
        entries >= PARALLEL_ENTRIES
    });
    if !is_large {
        return job(connections);
    }
    let Some(Pool { threads, cpu_time }) = pool else {
        return sum(connections.par_chunks_mut(4 * BATCH).map(job));
    };
    // The system may have refused to start the threads.
    let Some(threads) = &**threads else { return job(connections) };
    let timed_job = |connections: &mut _| {
        let started = cpu_time();
        let stats = job(connections);
        Stats { pool_nanos: cpu_time().saturating_sub(started).as_nanos() as u64, ..stats }
    };
    threads.install(|| sum(connections.par_chunks_mut(4 * BATCH).map(timed_job)))
}

fn sum(all: impl ParallelIterator<Item = Stats>) -> Stats {
    all.reduce(Stats::default, |mut sum, stats| {
        sum += stats;
        sum
    })
}
