//! One connected viewer: its view, its schedule, and the sink that its frames leave by.

use std::time::Duration;

use viewcast_proto as proto;
use viewcast_wire::Slot;

use crate::fragments::Fragments;
use crate::interest::{Schedule, Scope, Sight};
use crate::pack::{Packer, Round, Stream, Workspace};
use crate::view::{Progress, View};
use crate::world::World;
use crate::{ConnectionId, FrameSink, Stats, ViewerId};

pub(crate) struct Connection<S> {
    pub viewer: ViewerId,
    pub id: ConnectionId,
    pub sink: S,
    pub has_datagrams: bool,
    pub view: View,
    pub schedule: Schedule,
    pub stream: Stream,
    viewer_hint: usize,
}

impl<S: FrameSink> Connection<S> {
    pub fn new(viewer: ViewerId, id: ConnectionId, mut sink: S, schedule: Schedule) -> Self {
        Self {
            has_datagrams: sink.datagram_path().is_some(),
            viewer,
            id,
            sink,
            view: View::default(),
            schedule,
            stream: Stream::default(),
            viewer_hint: 0,
        }
    }

    /// Whether it has more to get even if no tick comes.
    pub fn is_owed(&self) -> bool {
        self.stream.is_owed() || self.schedule.is_waiting()
    }

    /// Finds out whether the step calls for a pass out of turn.
    pub fn review(&mut self, world: &World) {
        self.schedule.review(&Sight::new(world, self.viewer.0, &mut self.viewer_hint), &self.view);
    }

    /// Ranks the viewer if that is due, then packs and sends its frames.
    pub fn serve(
        &mut self,
        world: &World,
        round: &Round<'_>,
        stopwatch: fn() -> Duration,
        work: &mut Workspace,
        stats: &mut Stats,
    ) {
        let sight = Sight::new(world, self.viewer.0, &mut self.viewer_hint);
        let mut reshaped = false;
        if let Some(scope) = self.schedule.take_due(&sight, &self.view, round.now) {
            let started = stopwatch();
            reshaped = work.pass.run(&sight, &mut self.view, scope, round.fragments.since, stats);
            stats.pass_nanos += stopwatch().saturating_sub(started).as_nanos() as u64;
            if !sight.declared {
                self.stream.first_view = None;
            } else if scope == Scope::Everything {
                self.stream.first_view.get_or_insert(world.step);
            }
        }
        let mail = world.news.mail.get(&self.viewer.0);
        for ack in mail.iter().flat_map(|mail| &mail.input_acks) {
            if self.is_meant_by(ack) {
                self.stream.acknowledge_input(ack);
            }
        }
        let messages = mail.map_or(&[][..], |mail| &mail.messages);
        let path = if self.has_datagrams { self.sink.datagram_path() } else { None };
        let packer =
            Packer::new(&sight, round, path, &mut self.view, &mut self.stream, work, stats);
        packer.pack(&mut self.sink, messages, reshaped);
    }

    fn is_meant_by(&self, ack: &proto::InputAck) -> bool {
        ack.connection.is_none_or(|id| id == self.id.0)
            && ack.sequence <= self.sink.inputs_received()
    }

    /// The newest tick that the client's copy of the entity is known to reflect.
    pub fn last_tick_sent(&self, slot: Slot, world: &World, fragments: &Fragments) -> Option<u64> {
        let pair = self.view.pairs[self.view.find(slot)?];
        let (followed_to, at_least) = match pair.progress {
            Progress::Waiting => return None,
            Progress::Behind => (pair.cursor(world.step), 0),
            Progress::InStep => (fragments.until, pair.cursor(world.step)),
        };
        world.tick_at(fragments.last_motion_sent(slot, pair.sent_shift, followed_to).max(at_least))
    }
}
