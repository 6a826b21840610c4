//! Shares a revision's work on connections among threads.

use std::cell::Cell;

use rayon::prelude::*;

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

/// Visits a small world's connections on this thread, and a large one's on the current rayon pool.
pub(super) fn in_batches<S: FrameSink>(
    connections: &mut [Connection<S>],
    visit: impl Fn(&mut [Connection<S>], &mut Scratch, &mut Stats) + Sync,
) -> Stats {
    let job = |connections: &mut [Connection<S>]| {
        let (mut scratch, mut stats) = (SCRATCH.take().unwrap_or_default(), Stats::default());
        connections.chunks_mut(BATCH).for_each(|batch| visit(batch, &mut scratch, &mut stats));
        SCRATCH.set(Some(scratch));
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
    connections.par_chunks_mut(4 * BATCH).map(job).reduce(Stats::default, |mut sum, stats| {
        sum += stats;
        sum
    })
}
