//! Divides a revision's work on connections into jobs, each with working memory.

use std::cell::Cell;

use crate::connection::{Connection, Scratch};
use crate::sink::FrameSink;
use crate::stats::Stats;
use crate::threads::{self, Pool};

/// Under this many entries, handing work to other threads costs more than it saves.
const PARALLEL_ENTRIES: usize = 50_000;
/// What a connection costs with an empty view, in entries.
const ENTRIES_PER_CONNECTION: usize = 50;
const BATCH: usize = 64;

thread_local! {
    /// The scratch is taken out while in use, so that a panic leaves no mess for the next world.
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// Visits a small world's connections on this thread, and a large one's on several.
pub(super) fn in_batches<S: FrameSink>(
    connections: &mut [Connection<S>],
    pool: Option<&Pool>,
    stats: &mut Stats,
    visit: impl Fn(&mut [Connection<S>], &mut Scratch, &mut Stats) + Sync,
) {
    let mut entries = 0;
    let is_large = connections.iter().any(|connection| {
        entries += ENTRIES_PER_CONNECTION + connection.view.entries().len();
        entries >= PARALLEL_ENTRIES
    });
    let run = |batch: &mut [Connection<S>], stats: &mut Stats| {
        let mut scratch = SCRATCH.take().unwrap_or_default();
        visit(batch, &mut scratch, stats);
        SCRATCH.set(Some(scratch).filter(|scratch| !scratch.is_bloated()));
    };
    let batches = connections.chunks_mut(if is_large { BATCH } else { usize::MAX });
    threads::share(pool, is_large, batches, run, stats);
}
