//! Turns a view and a step's fragments into frames.
//!
//! State needs no queue: a viewer that is skipped falls behind, and later gets current values.
//! Events, leaves and losses of access cannot be worked out later, so they are written in the
//! step that they happen in, whether or not the link is ready.

mod bucket;
mod buffer;
mod leaves;
mod news;
mod split;
mod state;
mod stream;

use std::time::Duration;

use viewcast_proto as proto;
use viewcast_wire::{FrameHeader, Record};

use crate::fragments::{Delivery, Fragments};
use crate::interest::{Pass, Sight};
use crate::view::{Run, View};
use crate::world::{Clock, Segment};
use crate::{DatagramPath, FrameSink, Stats};
use bucket::Allowance;
use buffer::FrameBuffer;
use split::Parcel;

pub(crate) use stream::Stream;

/// What every viewer of one step is packed with.
pub(crate) struct Round<'a> {
    pub fragments: &'a Fragments,
    pub clock: Clock,
    pub now: Duration,
    /// A newer tick is waiting, so state can wait for that. A join that follows such a tick has
    /// the same fragments, but gets its state.
    pub coalesce: bool,
    /// Send a frame even if it is empty: the client's timeline needs every tick.
    pub always_send: bool,
    pub backlog_bytes: usize,
}

/// Working memory, reused from viewer to viewer.
#[derive(Default)]
pub(crate) struct Workspace {
    pub pass: Pass,
    buffer: FrameBuffer,
    news: news::Lists,
    queue: Vec<(u64, u32)>,
    runs: Vec<Run>,
    split: split::Scratch,
}

/// Packs one viewer for one step.
pub(crate) struct Packer<'a> {
    sight: &'a Sight<'a>,
    round: &'a Round<'a>,
    view: &'a mut View,
    stream: &'a mut Stream,
    work: &'a mut Workspace,
    stats: &'a mut Stats,
    allowance: Allowance,
    /// Of the buffer's bytes, those that count against the allowance.
    state_bytes: usize,
    link_is_ready: bool,
    path: Option<DatagramPath>,
    delivery: Delivery,
    /// The client holds no entity whose id passed on before this segment.
    segment: Segment,
}

impl<'a> Packer<'a> {
    pub fn new(
        sight: &'a Sight<'a>,
        round: &'a Round<'a>,
        path: Option<DatagramPath>,
        view: &'a mut View,
        stream: &'a mut Stream,
        work: &'a mut Workspace,
        stats: &'a mut Stats,
    ) -> Self {
        let limits = [sight.bytes_per_second(), path.map_or(0, |path| path.bytes_per_second)];
        let rate = limits.into_iter().filter(|&limit| limit != 0).min().unwrap_or(0);
        let allowance = stream.bucket.refill(rate, sight.world.declaration.tick_rate, round.now);
        stream.over_budget &= rate != 0;
        work.buffer.clear();
        Self {
            sight,
            round,
            view,
            stream,
            work,
            stats,
            allowance,
            state_bytes: 0,
            link_is_ready: true,
            path,
            delivery: if path.is_some() { Delivery::Lossy } else { Delivery::Reliable },
            segment: 0,
        }
    }

    /// `reshaped` says that a pass has just left some pairs out of step.
    pub fn pack(
        mut self,
        link: &mut impl FrameSink,
        messages: &[proto::ViewerMessage],
        reshaped: bool,
    ) {
        self.link_is_ready = link.is_ready(self.round.now);
        if self.link_is_ready {
            (self.stream.backlog_bytes, self.stream.overflowed) = (0, false);
        }
        self.stats.viewers_skipped += u64::from(!self.link_is_ready);

        if self.stream.missed_is_owed {
            self.stream.missed_is_owed = false;
            self.work.buffer.record(Record::Missed);
        }
        self.revoke_access();
        self.collect_news();
        let all_in_step = match (self.round.coalesce, self.link_is_ready) {
            (true, _) => true,
            (false, true) => self.copy_fragments(),
            (false, false) => self.hold_fragments_back(),
        };
        self.stream.lagging |= reshaped || !all_in_step;
        // An avatar with a reused id must wait for its predecessor's last events.
        if self.sends_state()
            && self.stream.lagging
            && self.sight.viewer.avatar_slot.is_none_or(|slot| self.is_in_segment(slot))
        {
            self.send_avatar();
        }
        self.send_events();
        self.stream.lagging |= self.send_leaves();
        let partial = !(self.sends_state() && self.send_the_rest());
        for message in messages {
            let record = Record::Message { kind: message.kind, data: &message.data };
            self.send_once(|out| record.encode(out));
        }
        if !self.stream.lagging {
            // Now, while the pairs are in the cache.
            self.view.refresh_runs(self.round.fragments.declared_lanes, &mut self.work.runs);
        }
        self.send_frames(link, partial);
    }

    fn sends_state(&self) -> bool {
        self.link_is_ready && !self.round.coalesce
    }

    /// Sends what copying fragments did not. Returns whether nothing is held back.
    fn send_the_rest(&mut self) -> bool {
        let mut complete = true;
        if self.stream.lagging || self.stream.avatar != self.sight.viewer.avatar_slot {
            self.send_avatar();
            complete = self.catch_up();
            self.stream.lagging = !(complete && self.lanes_are_current());
        }
        self.stream.over_budget = !complete;
        self.send_input_ack();
        complete
    }

    /// After the avatar's state, so that a client never has an ack without it.
    fn send_input_ack(&mut self) {
        let (stream, is_lossy) = (&mut *self.stream, self.delivery == Delivery::Lossy);
        let is_new = std::mem::take(&mut stream.input_ack_is_owed);
        // Only a tick is sure to be followed by another step.
        let may_be_lost = is_lossy && is_new && self.round.always_send;
        let is_repeated = std::mem::replace(&mut stream.input_ack_may_be_lost, may_be_lost);
        let Some((sequence, state)) = stream.input_ack.as_ref().filter(|_| is_new || is_repeated)
        else {
            return;
        };
        self.work.buffer.add(|out| {
            if let Some(avatar) = stream.avatar.filter(|_| is_lossy) {
                self.round.fragments.write_absolute(avatar, out);
            }
            Record::InputAck { sequence: *sequence, state }.encode(out);
        });
    }

    fn send_frames(self, link: &mut impl FrameSink, partial: bool) {
        let sends_state = self.sends_state();
        let Self { stream, round, stats, work, view, .. } = self;
        let step = self.sight.world.step;
        let was_synced = stream.synced;
        if !was_synced && sends_state {
            let lacks = |first| view.pairs.iter().any(|p| !p.is_held() && p.cursor(step) < first);
            stream.synced = stream.first_view.is_some_and(|first| !lacks(first));
        }
        let was_partial = std::mem::replace(&mut stream.partial, partial);
        let worth_a_frame =
            round.always_send || (was_partial && !partial) || stream.synced != was_synced;
        stats.pairs += view.pairs.len() as u64;
        if work.buffer.len() == 0 && !(sends_state && worth_a_frame) {
            return;
        }

        let Clock { tick, time_micros, restarts } = round.clock;
        let restart = stream.restarts.replace(restarts).is_some_and(|seen| seen != restarts);
        let Stream { sequence, synced, .. } = *stream;
        let mut header =
            FrameHeader { sequence, tick, time_micros, more: false, synced, partial, restart };
        let mut bytes = 0;
        if let Some(path) = self.path {
            let (records, cuts) = work.buffer.whole(&round.fragments.lanes);
            let parcel = Parcel {
                records,
                cuts,
                header,
                is_tick: round.always_send,
                avatar: stream.avatar,
                ack_may_be_lost: stream.input_ack_may_be_lost,
            };
            let splitter = stream.splitter.get_or_insert_default();
            bytes = splitter.send(parcel, (link, path, round.now), &mut work.split, stats);
        } else {
            let next_header = |more| {
                stream.sequence += 1;
                let (sequence, restart) = (stream.sequence, std::mem::take(&mut header.restart));
                FrameHeader {
                    sequence,
                    more,
                    synced: if more { was_synced } else { synced },
                    restart,
                    ..header
                }
            };
            work.buffer.finish(&round.fragments.lanes, next_header, |frame, header| {
                link.send(frame, header.sequence, round.now);
                bytes += frame.iter().map(|piece| piece.len()).sum::<usize>();
                stats.frames += 1;
            });
        }
        stats.frame_bytes += bytes as u64;
        stream.bucket.spend(self.state_bytes, bytes - self.state_bytes);
        if !self.link_is_ready {
            stream.backlog_bytes += bytes;
        }
    }
}
