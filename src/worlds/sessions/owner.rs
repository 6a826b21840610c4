//! An owner's roster: the connections that other nodes hold, and those nodes' reports.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use viewcast_proto::cluster::{
    self as proto, Admitted, Closure, Join, Receipt, Report, Verdict, entry::Change,
};
use viewcast_proto::{InputAck, Tick, ViewerEvent, viewer_event::Event};
use viewcast_wire::{Close, CloseReason};

use super::{SessionTable, closure::closure, replaced};
use crate::cluster::{Log, Place};
use crate::worlds::admission::Admission;
use crate::{Limits, clock::now};

/// Far more nodes than one world can use.
const FOLLOWERS: usize = 4096;
/// Each follower's share of the pause between reports. However many inputs there are, a world's
/// owner then gets about 4,000 reports a second at most.
const PAUSE_MICROS: u32 = 250;
/// More than two clocks drift apart.
const CLOCK_DRIFT: f64 = 0.001;

pub(crate) struct Followers {
    pub log: Arc<Log>,
    by_id: HashMap<u64, Follower>,
    pub seats: HashMap<u64, RemoteSeat>,
}

#[derive(Default)]
struct Follower {
    node: u64,
    heard_at: Duration,
    /// Seconds from its clock to this node's.
    offset: Option<f64>,
    /// Its last report, and whether that was taken.
    number: u64,
    is_taken: bool,
    /// The serial of its last input in the world's activity.
    last_input: u64,
    /// By connection, those that it must close, until it says that it has.
    closing: BTreeMap<u64, Closure>,
    summary: Bytes,
}

impl Follower {
    /// Returns the offset. The quickest report gives the best, so one that was held up cannot make
    /// an old connection look new.
    fn hear(&mut self, sent_micros: u64) -> f64 {
        let heard_before = std::mem::replace(&mut self.heard_at, now());
        let sample = now().as_secs_f64() - sent_micros as f64 / 1e6;
        let drifted = self
            .offset
            .map(|offset| offset + (self.heard_at - heard_before).as_secs_f64() * CLOCK_DRIFT);
        *self.offset.insert(drifted.map_or(sample, |offset| offset.min(sample)))
    }
}

pub(crate) struct RemoteSeat {
    follower: u64,
    pub connection: u64,
    pub admission: Admission,
    /// In seconds on this node's clock, which may not go back that far.
    since: f64,
    /// A tick has removed its viewer, so its node is about to close it.
    is_removed: bool,
    /// The last that a tick had for it, in case its node missed that.
    input_ack: Option<InputAck>,
}

impl RemoteSeat {
    fn new(follower: u64, connection: u64, admission: Admission, since: f64) -> Self {
        Self { follower, connection, admission, since, is_removed: false, input_ack: None }
    }

    fn to_proto(&self, viewer: u64) -> proto::Seat {
        let admission = Some(self.admission.into());
        proto::Seat { viewer, connection: self.connection, admission, since_micros: 0 }
    }
}

impl SessionTable {
    /// Becomes the owner's.
    pub fn lead(&mut self, log: Arc<Log>) {
        self.close_doubtful();
        self.route = None;
        self.expected.clear();
        // The last owner may have ended some, in a part of its log that never came.
        for closure in self.revoked(&self.list_seats()) {
            self.obey(&closure);
        }
        self.forget_departed();
        self.followers = Some(Followers { log, by_id: HashMap::new(), seats: HashMap::new() });
    }

    pub fn is_owner(&self) -> bool {
        self.followers.is_some()
    }

    /// `None` unless this node owns the world in that term.
    pub fn log_of(&self, term: u64) -> Option<Arc<Log>> {
        self.followers.as_ref().map(|all| all.log.clone()).filter(|log| log.term == term)
    }

    pub fn place_of(&self, viewer: Option<u64>) -> Place {
        if viewer.is_some_and(|viewer| self.seats.contains_key(&viewer)) {
            return Place::Here;
        }
        let Some(all) = &self.followers else { return Place::Owner };
        let holder = viewer.and_then(|viewer| all.by_id.get(&all.seats.get(&viewer)?.follower));
        holder.map_or(Place::Here, |follower| Place::Holder(follower.node))
    }

    /// By viewer, the other node that has its connection.
    pub fn holders(&self) -> HashMap<u64, u64> {
        let Some(all) = &self.followers else { return HashMap::new() };
        let node = |(&viewer, seat): (&u64, &RemoteSeat)| {
            Some((viewer, all.by_id.get(&seat.follower)?.node))
        };
        all.seats.iter().filter_map(node).collect()
    }

    pub fn followers_summaries(&self) -> Vec<Bytes> {
        let followers = self.followers.iter().flat_map(|all| all.by_id.values());
        followers.map(|follower| follower.summary.clone()).collect()
    }

    /// Takes all of a report or none of it, and nothing of one that it has seen.
    pub fn take_report(&mut self, report: Report, limits: &Limits) {
        let Report { follower, number, events, seats, sent_micros, roll_call, summary, .. } =
            report;
        let name = follower.unwrap_or_default();
        // Without a publisher, inputs are safer where they are: the next may open on another node.
        let has_inputs = events.iter().any(|event| matches!(event.event, Some(Event::Input(_))));
        let has_room = events.is_empty() || self.activity.bytes() < limits.world_activity_bytes;
        let is_taken = has_room && (self.publisher.is_some() || !has_inputs);

        let Some(all) = &mut self.followers else { return };
        if roll_call.is_some() && all.by_id.len() < FOLLOWERS {
            all.by_id.entry(name.id).or_default();
        }
        let Some(follower) = all.by_id.get_mut(&name.id) else { return };
        follower.node = name.node;
        let offset = follower.hear(sent_micros);
        if !summary.is_empty() {
            follower.summary = Bytes::copy_from_slice(&summary);
        }
        if number <= follower.number {
            return;
        }
        (follower.number, follower.is_taken) = (number, is_taken);
        if !is_taken {
            return;
        }
        if let Some(reason) = roll_call {
            let named: HashSet<_> = seats.iter().map(|seat| seat.connection).collect();
            follower.closing.retain(|connection, _| named.contains(connection));
            self.unseat_all(&reason, |seat| {
                seat.follower == name.id && !named.contains(&seat.connection)
            });
            seats.iter().for_each(|seat| self.take_seat(name.id, seat, offset));
        }
        for event in events {
            self.take_event(name.id, event);
        }
    }

    /// Takes on a connection that an earlier owner admitted, unless it should have ended since.
    fn take_seat(&mut self, id: u64, seat: &proto::Seat, offset: f64) {
        let proto::Seat { viewer, connection, admission, since_micros } = *seat;
        let Some(all) = &self.followers else { return };
        let is_known = all.seats.get(&viewer).is_some_and(|seat| seat.connection == connection)
            || all.by_id.get(&id).is_some_and(|it| it.closing.contains_key(&connection));
        if is_known {
            return;
        }
        let admission = Admission::from(admission.unwrap_or_default());
        let since = since_micros as f64 / 1e6 + offset;
        let checked = (self.revocations)
            .check_connection(self.declaration.name(), viewer, admission.at)
            .and_then(|()| self.check_rival(viewer, &admission, since));
        match checked {
            Ok(()) => {
                self.seat_elsewhere(viewer, RemoteSeat::new(id, connection, admission, since))
            }
            Err(close) => self.tell_to_close(id, closure(viewer, connection, &close)),
        }
    }

    fn take_event(&mut self, id: u64, event: ViewerEvent) -> Option<()> {
        let ViewerEvent { viewer, connection, event } = event;
        let all = self.followers.as_mut()?;
        let (follower, seat) = (all.by_id.get_mut(&id)?, all.seats.get(&viewer));
        let is_seated =
            seat.is_some_and(|seat| (seat.follower, seat.connection) == (id, connection));
        match event? {
            left @ Event::Disconnected(_) => {
                follower.closing.remove(&connection);
                if is_seated {
                    all.seats.remove(&viewer);
                    self.report(viewer, connection, left);
                }
            }
            input @ Event::Input(_) if is_seated => {
                follower.last_input = self.activity.next_serial();
                self.report(viewer, connection, input);
            }
            Event::Connected(_) | Event::Input(_) => {}
        }
        Some(())
    }

    /// Admits or refuses a follower's client. `None` until that follower has named its connections,
    /// since its roll call would end any that it does not have yet.
    pub fn take_join(&mut self, join: &Join, limits: &Limits) -> Option<Result<(), Close>> {
        let Join { term, follower, viewer, connection, token, since_micros, sent_micros, .. } =
            *join;
        let log = self.log_of(term)?;
        let offset = self.followers.as_mut()?.by_id.get_mut(&follower)?.hear(sent_micros);
        let since = since_micros as f64 / 1e6 + offset;
        let admitted = self.admit(viewer, token.unwrap_or_default().into(), since, limits);
        Some(admitted.map(|admission| {
            let seat = RemoteSeat::new(follower, connection, admission, since);
            let listed = seat.to_proto(viewer);
            self.seat_elsewhere(viewer, seat);
            log.append(Change::Admitted(Admitted { follower, seat: Some(listed) }));
        }))
    }

    fn seat_elsewhere(&mut self, viewer: u64, seat: RemoteSeat) {
        self.dismiss(viewer, &replaced());
        self.report_join(viewer, seat.connection, seat.admission);
        if let Some(all) = &mut self.followers {
            all.seats.insert(viewer, seat);
        }
    }

    /// The admission of the viewer's connection on another node, and when its client asked.
    pub(crate) fn rival_elsewhere(&self, viewer: u64) -> Option<(Admission, f64)> {
        let seat = self.followers.as_ref()?.seats.get(&viewer)?;
        (!seat.is_removed).then_some((seat.admission, seat.since))
    }

    /// Ends the viewer's connection on another node. False if it has none.
    pub(crate) fn dismiss_elsewhere(&mut self, viewer: u64, close: &Close) -> bool {
        let seat = self.followers.as_mut().and_then(|all| all.seats.remove(&viewer));
        let Some(RemoteSeat { follower, connection, is_removed, .. }) = seat else { return false };
        if is_removed {
            // Its node closes it after that tick's last messages.
            self.report_leave(viewer, connection, CloseReason::ViewerRemoved.name());
        } else {
            self.tell_to_close(follower, closure(viewer, connection, close));
            self.report_leave(viewer, connection, close.reason.name());
        }
        true
    }

    /// The log is the quick way. Receipts and snapshots repeat it.
    fn tell_to_close(&mut self, id: u64, closure: Closure) {
        let Some(all) = &mut self.followers else { return };
        all.log.append(Change::Closed(closure.clone()));
        if let Some(follower) = all.by_id.get_mut(&id) {
            follower.closing.insert(closure.connection, closure);
        }
    }

    /// What has become of a follower's report.
    pub fn receipt(&self, term: u64, id: u64, number: u64) -> Receipt {
        // An owner that has stepped down no longer knows what its publisher took.
        let Some(all) = self.followers.as_ref().filter(|all| all.log.term == term) else {
            return Receipt { verdict: Verdict::Pending.into(), ..Default::default() };
        };
        let Some(follower) = all.by_id.get(&id) else {
            return Receipt { verdict: Verdict::Forgotten.into(), ..Default::default() };
        };
        let verdict = match follower.number == number && follower.is_taken {
            false => Verdict::Refused,
            true if self.activity.has_passed(follower.last_input) => Verdict::Taken,
            true => Verdict::Pending,
        };
        let closed = follower.closing.values().cloned().collect();
        let pause_micros = all.by_id.len() as u32 * PAUSE_MICROS;
        Receipt { verdict: verdict.into(), closed, pause_micros }
    }

    /// Returns how many of them had connections.
    pub fn forget_silent_followers(&mut self, silence: Duration) -> u64 {
        let Some(all) = &mut self.followers else { return 0 };
        let silent = all.by_id.extract_if(|_, follower| now() > follower.heard_at + silence);
        let silent: Vec<u64> = silent.map(|(id, _)| id).collect();
        let reason = CloseReason::CutOff.name();
        silent.into_iter().filter(|&id| self.unseat_all(reason, |seat| seat.follower == id)).count()
            as u64
    }

    /// Returns whether there were any.
    fn unseat_all(&mut self, reason: &str, has_ended: impl Fn(&RemoteSeat) -> bool) -> bool {
        let Some(all) = &mut self.followers else { return false };
        let ended: Vec<_> = all.seats.extract_if(|_, seat| has_ended(seat)).collect();
        for (viewer, seat) in &ended {
            self.report_leave(*viewer, seat.connection, reason);
        }
        !ended.is_empty()
    }

    /// Keeps what a tick says to other nodes' connections that the next tick would not repeat.
    pub fn note_last_words(&mut self, parts: &[Tick]) {
        let Some(all) = &mut self.followers else { return };
        let updates = parts.iter().flat_map(|part| &part.viewers);
        for update in updates.filter(|update| update.remove || update.input_ack.is_some()) {
            let Some(seat) = all.seats.get_mut(&update.id) else { continue };
            seat.is_removed |= update.remove;
            let is_meant = |ack: &&InputAck| ack.connection.is_none_or(|id| id == seat.connection);
            if let Some(ack) = update.input_ack.as_ref().filter(is_meant) {
                // A slice would keep the whole tick alive.
                let (state, connection) =
                    (Bytes::copy_from_slice(&ack.state), Some(seat.connection));
                seat.input_ack = Some(InputAck { sequence: ack.sequence, state, connection });
            }
        }
    }

    /// By viewer, the last ack of each of a follower's connections.
    pub fn last_acks_for(&self, id: u64) -> HashMap<u64, InputAck> {
        let ack = |(viewer, seat): (u64, &RemoteSeat)| Some((viewer, seat.input_ack.clone()?));
        self.seats_of(id).filter(|(_, seat)| !seat.is_removed).filter_map(ack).collect()
    }

    /// Those of a follower's connections that have ended, whichever owner ended them.
    pub fn closures_for(&self, id: u64, seats: &[proto::Seat]) -> Vec<Closure> {
        let follower = self.followers.as_ref().and_then(|all| all.by_id.get(&id));
        let closing = follower.into_iter().flat_map(|follower| follower.closing.values());
        closing.cloned().chain(self.revoked(seats)).collect()
    }

    /// The connections that were admitted for a follower, but are not among its `seats`.
    pub fn unclaimed_by(&self, id: u64, seats: &[proto::Seat]) -> Vec<proto::Seat> {
        let claimed: HashSet<_> = seats.iter().map(|seat| seat.connection).collect();
        let unclaimed = self.seats_of(id).filter(|(_, seat)| !claimed.contains(&seat.connection));
        unclaimed.map(|(viewer, seat)| seat.to_proto(viewer)).collect()
    }

    fn seats_of(&self, id: u64) -> impl Iterator<Item = (u64, &RemoteSeat)> {
        let seats = self.followers.iter().flat_map(|all| &all.seats);
        seats.filter(move |(_, seat)| seat.follower == id).map(|(&viewer, seat)| (viewer, seat))
    }

    fn revoked(&self, seats: &[proto::Seat]) -> Vec<Closure> {
        let revoked = |&proto::Seat { viewer, connection, admission, .. }| {
            let (world, at) = (self.declaration.name(), admission.unwrap_or_default().at);
            let close = self.revocations.check_connection(world, viewer, at).err()?;
            Some(closure(viewer, connection, &close))
        };
        seats.iter().filter_map(revoked).collect()
    }
}
