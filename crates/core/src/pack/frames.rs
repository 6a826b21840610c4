//! Puts headers on a revision's records, and hands the frames to the sink.

use viewcast_wire::FrameHeader;

use super::PackInput;
use super::output::Output;
use super::split::{self, Batch, Splitter};
use crate::ids::{Revision, WireSlot};
use crate::sink::FrameSink;
use crate::view::{View, ViewEntry};
use crate::world::Clock;

/// What the headers and the choice of channel need to know about the records.
pub(super) struct Summary {
    /// No state was held back.
    pub is_complete: bool,
    pub avatar: Option<WireSlot>,
    pub ack_may_be_lost: bool,
}

/// What a connection's frame headers have said so far.
#[derive(Default)]
pub(crate) struct Framer {
    sequence: u64,
    /// The clock's count of restarts at the last frame.
    restarts: Option<u64>,
    /// The revision of the viewer's first whole pass. The client is synced once it has that view.
    pub first_pass: Option<Revision>,
    synced: bool,
    partial: bool,
    splitter: Option<Box<Splitter>>,
}

impl Framer {
    pub(super) fn was_partial(&self) -> bool {
        self.partial
    }

    /// Follows a snapshot's change of the clock's count of restarts. The client is told of a
    /// restart only if the clock `restarted`, or it had not been told of the last one.
    pub fn recount_restarts(&mut self, old: u64, new: u64, restarted: bool) {
        if let Some(seen) = &mut self.restarts {
            *seen = new.wrapping_sub(u64::from(restarted || *seen != old));
        }
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        &PackInput { context, relevance, .. }: &PackInput<'_>,
        Summary { is_complete, avatar, ack_may_be_lost }: Summary,
        view: &View,
        out: Output<'_>,
        sink: &mut impl FrameSink,
        scratch: &mut split::Scratch,
    ) {
        let (was_synced, was_partial) = (self.synced, self.partial);
        if !was_synced && out.takes_state {
            let present = relevance.world.revision;
            self.synced = self.first_pass.is_some_and(|first| has_all_from(first, view, present));
        }
        self.partial = !is_complete;
        let has_news =
            context.always_send || (was_partial && is_complete) || self.synced != was_synced;
        out.stats.pairs += view.entries().len() as u64;
        if out.buffer.len() == 0 && !(out.takes_state && has_news) {
            return;
        }

        let Clock { tick, time_micros, restarts } = context.clock;
        let restart = self.restarts.replace(restarts).is_some_and(|seen| seen != restarts);
        let Self { sequence, synced, partial, .. } = *self;
        let mut header =
            FrameHeader { sequence, tick, time_micros, more: false, synced, partial, restart };
        let (lanes, mut bytes) = (&context.fragments.lanes, 0);
        if let Some(path) = out.path {
            let (records, cuts) = out.buffer.whole(lanes);
            let is_tick = context.always_send;
            let batch = Batch { records, cuts, header, is_tick, avatar, ack_may_be_lost };
            let splitter = self.splitter.get_or_insert_default();
            bytes = splitter.send(batch, (sink, path, context.now), scratch, out.stats);
        } else {
            let next_header = |more| {
                self.sequence += 1;
                let restart = std::mem::take(&mut header.restart);
                let synced = if more { was_synced } else { synced };
                FrameHeader { sequence: self.sequence, more, synced, restart, ..header }
            };
            out.buffer.finish(lanes, next_header, |frame, header| {
                sink.send(frame, header.sequence, context.now);
                bytes += frame.iter().map(|piece| piece.len()).sum::<usize>();
                out.stats.frames += 1;
            });
        }
        out.charge(bytes);
    }
}

/// Whether every entity that was in the view by the revision `first` has entered.
fn has_all_from(first: Revision, view: &View, present: Revision) -> bool {
    let came_later = |entry: &ViewEntry| entry.lag(present) <= Some(present - first);
    view.entries().iter().all(|entry| entry.has_entered() || came_later(entry))
}
