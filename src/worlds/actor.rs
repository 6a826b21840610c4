//! A world's work. Everything here runs on a compute thread.

mod entrance;
mod transfer;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use viewcast_core::{ConnectionId, Declaration, Packing, Replicator, Stats, ViewerId};
use viewcast_proto::cluster::entry::Change;
use viewcast_proto::{Opened, Tick, TickApplied, UpdateWorldRequest};
use viewcast_wire::{Close, CloseReason};

use super::stats::Work;
use super::{Error, WorldHandle, publisher::PublisherSession, sink::ClientSink};
use crate::clock::now;
use crate::close::close;
use crate::{api::types::PassStats, cluster::Log};

/// Ticks are coalesced once one has waited this many intervals. One late tick is usually a hiccup
/// that the relay makes up, and clients interpolate better with every tick.
pub(crate) const LATE_INTERVALS: u32 = 2;

type Call = Box<dyn FnOnce(&mut WorldActor) + Send>;

pub(crate) enum Command {
    Open { tenure: Arc<PublisherSession>, declaration: Declaration, reply: oneshot::Sender<Opened> },
    Tick(QueuedTick),
    Call(Call),
}

pub(crate) struct QueuedTick {
    pub tenure: Arc<PublisherSession>,
    pub parts: Vec<Tick>,
    /// The messages that the parts came in, for the log.
    pub encoded: Vec<Bytes>,
    pub arrived_at: Duration,
    /// Reserved beforehand, so that the world never waits for a publisher to read.
    pub reply: Option<mpsc::OwnedPermit<TickApplied>>,
    pub _memory: OwnedSemaphorePermit,
}

pub(crate) fn viewer_removed() -> Close {
    close(CloseReason::ViewerRemoved, "the game removed the viewer")
}

pub(crate) struct WorldActor {
    world: Arc<WorldHandle>,
    pub live: Replicator<ClientSink>,
    /// While this node owns the world in a cluster, every change goes here too.
    log: Option<Arc<Log>>,
}

impl WorldActor {
    pub fn new(world: Arc<WorldHandle>, declaration: Declaration) -> Self {
        Self { live: empty(&world, declaration), world, log: None }
    }

    /// One job. Returns when the next is due if nothing else happens first.
    pub fn work(&mut self, batch: Vec<Command>) -> Option<Duration> {
        let has_tick = batch.iter().any(|command| matches!(command, Command::Tick(_)));
        self.follow_roster();
        let mut batch = batch.into_iter().peekable();
        let mut is_behind = false;
        while let Some(command) = batch.next() {
            match command {
                Command::Open { tenure, declaration, reply } => {
                    if let Some(opened) = self.open(&tenure, declaration) {
                        let _ = reply.send(opened);
                    }
                }
                Command::Tick(tick) => {
                    let patience = self.live.declaration().tick_interval() * LATE_INTERVALS;
                    is_behind |= now().saturating_sub(tick.arrived_at) > patience;
                    self.apply(tick, is_behind && matches!(batch.peek(), Some(Command::Tick(_))));
                }
                Command::Call(call) => call(self),
            }
            self.follow_roster();
        }
        // A long tick can pass the idle time while the next one is already queued.
        if !has_tick && self.live.idle_at().is_some_and(|at| at <= now()) {
            let work = if self.live.is_settled() { Work::Other } else { Work::WholePass };
            self.live.idle(now());
            self.report(work);
        }
        self.live.idle_at()
    }

    fn apply(&mut self, mut tick: QueuedTick, coalesce: bool) {
        if tick.tenure.error().is_some() {
            return;
        }
        let started = now();
        let waited = started.saturating_sub(tick.arrived_at);
        let packing = if coalesce { Packing::Coalesce } else { Packing::Now };
        let outcome =
            self.let_in(&mut tick).and_then(|()| self.live.apply(&tick.parts, started, packing));
        let telemetry = &self.world.runtime.telemetry;
        let applied = match outcome {
            Ok(applied) => applied,
            Err(error) => {
                tracing::warn!(world = self.world.name, error = error.to_string(), "bad tick");
                telemetry.bad_tick(&error);
                tick.tenure.end(error.into());
                self.world.roster.lock().detach(&tick.tenure);
                return;
            }
        };
        let took = now() - started;
        telemetry.tick_duration.record(took);
        telemetry.tick_wait.record(waited);
        telemetry.ticks.increment(1);
        telemetry.ticks_coalesced.increment(coalesce.into());
        telemetry.rejections.increment(applied.rejections.len() as u64);
        for (ViewerId(viewer), seat) in applied.removed {
            self.world.roster.lock().leave(viewer, seat.connection, Some(&viewer_removed()));
        }
        let pass_interval_ticks = self.live.declaration().pass_interval_ticks();
        self.report(Work::Tick { took, pass_interval_ticks });
        let number = tick.parts.first().map_or(0, |part| part.number);
        if let Some(reply) = tick.reply {
            reply.send(TickApplied { number, rejections: applied.rejections });
        }
    }

    /// Runs before every command, so a tick that answers a `Connected` finds its client there.
    fn follow_roster(&mut self) {
        let changes = self.world.roster.lock().take_changes();
        self.follow_changes(changes);
    }

    fn follow_changes(&mut self, changes: Vec<(u64, Option<ClientSink>)>) {
        if changes.is_empty() {
            return;
        }
        for (viewer, seat) in changes {
            if let Some(seat) = seat {
                self.live.connect(ViewerId(viewer), ConnectionId(seat.connection), seat, now());
            } else if let Some(&mut ClientSink { connection, .. }) =
                self.live.sink_mut(ViewerId(viewer))
            {
                self.live.disconnect(ViewerId(viewer), ConnectionId(connection));
            }
        }
        self.report(Work::Other);
    }

    fn open(&mut self, tenure: &PublisherSession, declaration: Declaration) -> Option<Opened> {
        let afresh = !self.live.can_reopen(&declaration);
        let opened = self.world.roster.lock().attach(tenure, &declaration, afresh)?;
        tracing::info!(world = self.world.name, epoch = opened.epoch, afresh, "publisher attached");
        if self.log.as_ref().map(|log| log.term) != tenure.log.as_ref().map(|log| log.term) {
            // The last owner's last ticks may not have come.
            self.live.miss_events();
            self.log = tenure.log.clone();
        }
        self.append(Change::Opened(declaration.to_proto()));
        self.reopen(declaration, afresh);
        Some(opened)
    }

    fn reopen(&mut self, declaration: Declaration, afresh: bool) {
        if afresh {
            self.live = empty(&self.world, declaration);
        } else {
            self.live.reopen(declaration, now());
        }
        self.report(Work::Other);
        self.world.mark_declared();
    }

    /// Returns the declaration as retuned.
    pub fn retune(&mut self, request: UpdateWorldRequest) -> Result<viewcast_proto::World, Error> {
        self.live.retune(&request, now())?;
        self.append(Change::Retuned(request));
        self.report(Work::Other);
        Ok(self.live.declaration().to_proto())
    }

    pub fn force_pass(&mut self) -> PassStats {
        self.live.force_pass(now());
        self.report(Work::WholePass).into()
    }

    fn append(&self, change: Change) {
        if let Some(log) = &self.log {
            log.append(change);
        }
    }

    /// Must follow all work on the core. Returns that work's statistics.
    fn report(&mut self, work: Work) -> Stats {
        let stats = self.live.take_stats();
        self.world.runtime.telemetry.add_stats(&stats);
        let mut meter = self.world.meter.lock();
        meter.record(work, stats, now());
        meter.tick = self.live.last_tick().map(|(number, _)| number);
        (meter.entities, meter.viewers) = (self.live.entity_count(), self.live.viewer_count());
        stats
    }
}

fn empty(world: &WorldHandle, declaration: Declaration) -> Replicator<ClientSink> {
    let mut live = Replicator::new(declaration, world.runtime.limits.world);
    live.set_stopwatch(now);
    live
}
