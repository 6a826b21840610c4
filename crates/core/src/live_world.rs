//! A world with its connected viewers: the way from a tick to everyone's frames.

mod inspect;
mod transfer;

use std::cell::Cell;
use std::time::Duration;

use foldhash::HashMap;
use rayon::prelude::*;
use viewcast_proto as proto;

use crate::cache;
use crate::connection::{Connection, Link};
use crate::fragments::Fragments;
use crate::interest::{self, Schedule};
use crate::pack::{Round, Workspace};
use crate::world::World;
use crate::{Declaration, Error, Limits, Stats};

pub use inspect::{ViewerState, Whereabouts};

/// Under this many pairs, handing work to other threads costs more than it saves.
const PARALLEL_PAIRS: usize = 50_000;
/// What a connection costs with an empty view, in pairs.
const PAIRS_PER_CONNECTION: usize = 50;
/// Connections whose views are loaded together, before they are served.
const BATCH: usize = 16;
/// How often a world without ticks sends more of what is owed.
const IDLE_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// Taken while in use, so that a panic in one world leaves nothing half done for the next.
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

/// Whether a tick's state is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Now,
    /// A newer tick is waiting. Only this one's events, messages and leaves are sent.
    Coalesce,
}

/// The outcome of a tick.
#[derive(Debug)]
pub struct Applied<L> {
    /// Values that were skipped.
    pub rejections: Vec<proto::Rejection>,
    /// The viewers that the tick removed, with their links for the caller to close.
    pub removed: Vec<(u64, L)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Tick {
        packing: Packing,
        rank_now: bool,
    },
    /// Ticks have just stopped.
    Settle,
    Other,
}

/// One world and the viewers connected to it. `now` is always time since one fixed origin.
pub struct LiveWorld<L> {
    world: World,
    limits: Limits,
    fragments: Fragments,
    connections: Vec<Connection<L>>,
    /// By viewer id, into `connections`.
    indexes: HashMap<u64, usize>,
    joins: u64,
    ticks: u64,
    /// When to settle, unless a tick comes first.
    settle_at: Option<Duration>,
    /// When to send more of what is owed, once settled.
    resume_at: Option<Duration>,
    stopwatch: fn() -> Duration,
    stats: Stats,
}

impl<L: Link> LiveWorld<L> {
    pub fn new(declaration: Declaration, limits: Limits) -> Self {
        Self {
            world: World::new(declaration),
            limits,
            fragments: Fragments::default(),
            connections: Vec::new(),
            indexes: HashMap::default(),
            joins: 0,
            ticks: 0,
            settle_at: None,
            resume_at: None,
            stopwatch: || Duration::ZERO,
            stats: Stats::default(),
        }
    }

    /// Applies all the parts of one tick, and sends every viewer its frames.
    /// A bad tick changes nothing.
    pub fn apply(
        &mut self,
        parts: &[proto::Tick],
        now: Duration,
        packing: Packing,
    ) -> Result<Applied<L>, Error> {
        let rejections = self.world.apply(parts, &self.limits, &mut self.stats)?;
        let removed = self.world.news.mail.iter().filter(|(_, mail)| mail.removed);
        let mut removed: Vec<u64> = removed.map(|(&viewer, _)| viewer).collect();
        removed.sort_unstable();

        let rank_now = parts.iter().any(|part| part.rank_now);
        self.ticks += 1;
        self.finish_step(Occasion::Tick { packing, rank_now }, now);
        self.expect_tick(now);

        let removed = removed.into_iter().filter_map(|viewer| Some((viewer, self.take(viewer)?)));
        Ok(Applied { rejections, removed: removed.collect() })
    }

    /// The world settles unless another tick comes soon.
    fn expect_tick(&mut self, now: Duration) {
        let quiet_ticks = self.world.declaration.policy.slowest_interval().max(2);
        self.settle_at = Some(now + self.world.declaration.tick_interval() * quiet_ticks);
    }

    /// Encodes what the world's step changed, decides who is ranked, then ranks and packs.
    fn finish_step(&mut self, occasion: Occasion, now: Duration) {
        let coalesce = matches!(occasion, Occasion::Tick { packing: Packing::Coalesce, .. });
        self.fragments.for_datagrams = self.connections.iter().any(|each| each.has_datagrams);
        self.fragments.encode(&self.world, coalesce, occasion == Occasion::Settle, &mut self.stats);
        if self.world.clock.is_some() {
            self.schedule_passes(occasion, now);
            self.resume_at = None;
            self.serve(0, coalesce, matches!(occasion, Occasion::Tick { .. }), now);
        }
        self.world.end_step();
    }

    fn schedule_passes(&mut self, occasion: Occasion, now: Duration) {
        let (world, ticks) = (&self.world, self.ticks);
        let (declaration, is_quiet) = (&world.declaration, world.is_quiet());
        let period = declaration.pass_interval_ticks();
        // Turns count ticks, which may come far more slowly than was declared.
        let long_ago = now.saturating_sub(declaration.tick_interval().mul_f64(2.5 * period as f64));
        let review = |connection: &mut Connection<L>| {
            let schedule = &mut connection.schedule;
            match occasion {
                Occasion::Tick { rank_now: true, .. } => schedule.force(),
                Occasion::Tick { .. } => {
                    schedule.take_turn(ticks, period);
                    schedule.want_unless_ranked_since(long_ago, world.step);
                }
                Occasion::Settle => schedule.want(world.step),
                Occasion::Other => {}
            }
            if !is_quiet || schedule.is_waiting() {
                connection.review(world);
            }
        };
        in_batches(&mut self.connections, |batch, _, _| batch.iter_mut().for_each(review));
        let schedules = self.connections.iter_mut().map(|connection| &mut connection.schedule);
        self.stats.passes_deferred += interest::grant_passes(schedules, self.limits.rank_work);
    }

    /// Serves the connections from index `first` on.
    fn serve(&mut self, first: usize, coalesce: bool, always_send: bool, now: Duration) {
        let Some(clock) = self.world.clock else { return };
        let (fragments, backlog_bytes) = (&self.fragments, self.limits.backlog_bytes);
        let round = Round { fragments, clock, now, coalesce, always_send, backlog_bytes };
        let (world, stopwatch, connections) =
            (&self.world, self.stopwatch, &mut self.connections[first..]);
        self.stats += in_batches(connections, |batch, work, stats| {
            cache::warm(batch.iter().flat_map(|connection| connection.view.lines()));
            batch.iter_mut().for_each(|each| each.serve(world, &round, stopwatch, work, stats));
        });
        if connections.iter().any(Connection::is_owed) {
            self.resume_at.get_or_insert(now + IDLE_INTERVAL);
        }
    }

    /// When to call [`idle`](Self::idle) if no tick comes first. `None` when nothing is owed.
    pub fn idle_at(&self) -> Option<Duration> {
        self.settle_at.or(self.resume_at)
    }

    /// Ticks have stopped: brings entities to rest, ranks every viewer and sends what is owed.
    pub fn idle(&mut self, now: Duration) {
        if self.settle_at.take().is_some() {
            self.world.settle(&mut self.stats);
            self.finish_step(Occasion::Settle, now);
        } else {
            self.world.begin_step();
            self.finish_step(Occasion::Other, now);
        }
    }

    /// Whether [`idle`](Self::idle) has ranked every viewer since the last tick.
    pub fn is_settled(&self) -> bool {
        self.settle_at.is_none()
    }

    /// Adds a connection and serves it at once. The caller has sent its welcome.
    /// Returns the link of the viewer's earlier connection, which this one replaces.
    pub fn connect(&mut self, viewer: u64, connection: u64, link: L, now: Duration) -> Option<L> {
        let replaced = self.take(viewer);
        let index = self.connections.len();
        self.joins += 1;
        self.connections.push(Connection::new(
            viewer,
            connection,
            link,
            Schedule::new(self.joins, now),
        ));
        self.indexes.insert(viewer, index);
        self.serve(index, false, true, now);
        replaced
    }

    /// `None` if `connection` is not the viewer's present one.
    pub fn disconnect(&mut self, viewer: u64, connection: u64) -> Option<L> {
        self.connection(viewer).filter(|present| present.id == connection)?;
        self.take(viewer)
    }

    fn connection(&self, viewer: u64) -> Option<&Connection<L>> {
        self.indexes.get(&viewer).map(|&index| &self.connections[index])
    }

    fn take(&mut self, viewer: u64) -> Option<L> {
        let index = self.indexes.remove(&viewer)?;
        let connection = self.connections.swap_remove(index);
        if let Some(moved) = self.connections.get(index) {
            self.indexes.insert(moved.viewer, index);
        }
        Some(connection.link)
    }

    /// Each connection's viewer, number and link.
    pub fn links(&self) -> impl Iterator<Item = (u64, u64, &L)> {
        self.connections
            .iter()
            .map(|connection| (connection.viewer, connection.id, &connection.link))
    }

    pub fn link_mut(&mut self, viewer: u64) -> Option<&mut L> {
        self.indexes.get(&viewer).map(|&index| &mut self.connections[index].link)
    }

    /// Ends the world, and gives each connected viewer with its link.
    pub fn into_links(self) -> impl Iterator<Item = (u64, L)> {
        self.connections.into_iter().map(|connection| (connection.viewer, connection.link))
    }

    pub fn declaration(&self) -> &Declaration {
        &self.world.declaration
    }

    /// Whether a publisher with this declaration can carry on from the world's state. It cannot
    /// if it drops a block or class, or changes a block, the precision, up axis or tick rate.
    pub fn can_reopen(&self, declaration: &Declaration) -> bool {
        declaration.extends(&self.world.declaration)
    }

    /// Hands the world to a new publisher, whose first tick is full and may have any number.
    ///
    /// # Panics
    /// Unless [`can_reopen`](Self::can_reopen).
    pub fn reopen(&mut self, declaration: Declaration, now: Duration) {
        assert!(self.can_reopen(&declaration), "the world must start afresh");
        self.world.reopen();
        self.redeclare(declaration, now);
    }

    /// Replaces declared classes and the policy, with effect at once.
    pub fn retune(
        &mut self,
        request: &proto::UpdateWorldRequest,
        now: Duration,
    ) -> Result<(), Error> {
        self.redeclare(self.world.declaration.retuned(request)?, now);
        Ok(())
    }

    fn redeclare(&mut self, declaration: Declaration, now: Duration) {
        if declaration != self.world.declaration {
            self.world.redeclare(declaration);
            self.finish_step(Occasion::Other, now);
        }
    }

    /// Gives every viewer a pass now. Those beyond the work limit follow in the next steps.
    pub fn force_pass(&mut self, now: Duration) {
        self.world.begin_step();
        let step = self.world.step;
        self.connections.iter_mut().for_each(|connection| connection.schedule.want(step));
        self.finish_step(Occasion::Other, now);
    }

    pub fn entity_count(&self) -> usize {
        self.world.entities.len()
    }

    pub fn viewer_count(&self) -> usize {
        self.world.viewers.len()
    }

    pub fn connection_count(&self) -> usize {
        self.connections.len()
    }

    /// Gives a clock to read around each pass, for [`Stats::pass_nanos`] and nothing else.
    pub fn set_stopwatch(&mut self, stopwatch: fn() -> Duration) {
        self.stopwatch = stopwatch;
    }

    /// The work done since the last call.
    pub fn take_stats(&mut self) -> Stats {
        std::mem::take(&mut self.stats)
    }
}

/// On this thread for a small world, and split by viewer over the current rayon pool for a large one.
fn in_batches<L: Link>(
    connections: &mut [Connection<L>],
    visit: impl Fn(&mut [Connection<L>], &mut Workspace, &mut Stats) + Sync,
) -> Stats {
    let job = |connections: &mut [Connection<L>]| {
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
