//! Shares a step's work on connections among threads.

use std::cell::Cell;

use rayon::prelude::*;

use crate::connection::Connection;
use crate::pack::Workspace;
use crate::{FrameSink, Stats};

/// Under this many pairs, handing work to other threads costs more than it saves.
const PARALLEL_PAIRS: usize = 50_000;
/// What a connection costs with an empty view, in pairs.
const PAIRS_PER_CONNECTION: usize = 50;
/// Connections whose views are loaded together, before they are served.
const BATCH: usize = 16;

thread_local! {
    /// Taken while in use, so that a panic in one world leaves nothing half done for the next.
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

/// On this thread for a small world, and split by viewer over the current rayon pool for a large one.
pub(super) fn in_batches<S: FrameSink>(
    connections: &mut [Connection<S>],
    visit: impl Fn(&mut [Connection<S>], &mut Workspace, &mut Stats) + Sync,
) -> Stats {
    let job = |connections: &mut [Connection<S>]| {
        let (mut work, mut stats) = (WORKSPACE.take().unwrap_or_default(), Stats::default());
        connections.chunks_mut(BATCH).for_each(|batch| visit(batch, &mut work, &mut stats));
        WORKSPACE.set(Some(work));
        stats
    };
    let mut pairs = 0;
    let is_large = connections.iter().any(|connection| {
        pairs += PAIRS_PER_CONNECTION + connection.view.pairs.len();
        pairs >= PARALLEL_PAIRS
    });
    if !is_large {
        return job(connections);
    }
    connections.par_chunks_mut(4 * BATCH).map(job).reduce(Stats::default, |mut sum, stats| {
        sum += stats;
        sum
    })
}
