//! A world with its connected viewers, and the way from a tick to everyone's frames.

mod batches;
mod connections;
mod control;
mod idle;
mod inspect;
mod transfer;

use std::time::Duration;

use foldhash::HashMap;
use viewcast_proto as proto;

use crate::connection::Connection;
use crate::fragments::Fragments;
use crate::pack::Round;
use crate::world::World;
use crate::{Declaration, Error, FrameSink, Limits, Stats, ViewerId, cache, interest};
use batches::in_batches;

pub use inspect::{EntitySummary, ViewerState};

/// How often a world without ticks sends more of what is owed.
const IDLE_INTERVAL: Duration = Duration::from_millis(50);

/// Whether a tick's state is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Now,
    /// A newer tick is waiting. Only this one's events, messages and leaves are sent.
    Coalesce,
}

/// The outcome of a tick.
#[derive(Debug)]
pub struct Applied<S> {
    /// Values that were skipped.
    pub rejections: Vec<proto::Rejection>,
    /// The viewers that the tick removed, with their sinks for the caller to close.
    pub removed: Vec<(ViewerId, S)>,
}

/// Why viewers are being served.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Tick {
        packing: Packing,
        rank_now: bool,
    },
    /// Ticks have just stopped.
    Settle,
    /// One has connected, between steps.
    Join,
    /// A retune, a forced pass, or more of what is owed.
    Other,
}

impl Occasion {
    fn coalesces(self) -> bool {
        matches!(self, Self::Tick { packing: Packing::Coalesce, .. })
    }
}

/// One world and the viewers connected to it. `now` is always time since one fixed origin.
pub struct Replicator<S> {
    world: World,
    limits: Limits,
    fragments: Fragments,
    connections: Vec<Connection<S>>,
    /// By viewer id, into `connections`.
    indexes: HashMap<ViewerId, usize>,
    /// How many there have been of each, which decides whose turn it is for a pass.
    joins: u64,
    ticks: u64,
    /// When to settle, unless a tick comes first.
    settle_at: Option<Duration>,
    /// When to send more of what is owed, once settled.
    resume_at: Option<Duration>,
    stopwatch: fn() -> Duration,
    stats: Stats,
}

impl<S: FrameSink> Replicator<S> {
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
    ) -> Result<Applied<S>, Error> {
        let rejections = self.world.apply(parts, &self.limits, &mut self.stats)?;
        let removed = self.world.news.removed_viewers();

        let rank_now = parts.iter().any(|part| part.rank_now);
        self.ticks += 1;
        self.finish_step(Occasion::Tick { packing, rank_now }, now);
        self.expect_tick(now);

        let removed = removed
            .into_iter()
            .map(ViewerId)
            .filter_map(|viewer| Some((viewer, self.take(viewer)?)));
        Ok(Applied { rejections, removed: removed.collect() })
    }

    /// Encodes what the world's step changed, decides who is ranked, then ranks and packs.
    fn finish_step(&mut self, occasion: Occasion, now: Duration) {
        let (coalesce, settle) = (occasion.coalesces(), occasion == Occasion::Settle);
        self.fragments.for_datagrams = self.connections.iter().any(|each| each.has_datagrams);
        self.fragments.encode(&self.world, coalesce, settle, &mut self.stats);
        if self.world.clock.is_some() {
            self.schedule_passes(occasion, now);
            self.resume_at = None;
            self.serve(0, occasion, now);
        }
        self.world.end_step();
    }

    /// Decides who gets a pass in this step: in its turn, or sooner within the work limit.
    fn schedule_passes(&mut self, occasion: Occasion, now: Duration) {
        let (world, ticks) = (&self.world, self.ticks);
        let (declaration, is_quiet) = (&world.declaration, world.is_quiet());
        let period = declaration.pass_interval_ticks();
        // Turns count ticks, which may come far more slowly than was declared.
        let long_ago = now.saturating_sub(declaration.tick_interval().mul_f64(2.5 * period as f64));
        let review = |connection: &mut Connection<S>| {
            let schedule = &mut connection.schedule;
            match occasion {
                Occasion::Tick { rank_now: true, .. } => schedule.force(),
                Occasion::Tick { .. } => {
                    schedule.take_turn(ticks, period);
                    schedule.want_unless_ranked_since(long_ago, world.step);
                }
                Occasion::Settle => schedule.want(world.step),
                Occasion::Join | Occasion::Other => {}
            }
            if !is_quiet || schedule.is_waiting() {
                connection.review(world);
            }
        };
        in_batches(&mut self.connections, |batch, _, _| batch.iter_mut().for_each(review));
        let schedules = self.connections.iter_mut().map(|connection| &mut connection.schedule);
        self.stats.passes_deferred += interest::grant_passes(schedules, self.limits.rank_work);
    }

    /// Ranks and packs for the connections from index `first` on.
    fn serve(&mut self, first: usize, occasion: Occasion, now: Duration) {
        let Some(clock) = self.world.clock else { return };
        let round = Round {
            fragments: &self.fragments,
            clock,
            now,
            coalesce: occasion.coalesces(),
            always_send: matches!(occasion, Occasion::Tick { .. } | Occasion::Join),
            backlog_bytes: self.limits.backlog_bytes,
        };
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

    /// Gives a clock to read around each pass, for [`Stats::pass_nanos`] and nothing else.
    pub fn set_stopwatch(&mut self, stopwatch: fn() -> Duration) {
        self.stopwatch = stopwatch;
    }

    /// The work done since the last call.
    pub fn take_stats(&mut self) -> Stats {
        std::mem::take(&mut self.stats)
    }
}
