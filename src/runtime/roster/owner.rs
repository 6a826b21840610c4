//! An owner's roster: the connections that other nodes hold, and those nodes' reports.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use viewcast_proto::cluster::{Receipt, Report, Verdict};
use viewcast_proto::{Disconnected, InputAck, Tick, ViewerEvent, viewer_event::Event};
use viewcast_wire::CloseReason;

use super::{Roster, replaced};
use crate::runtime::cluster::{Log, Place};
use crate::{Limits, link::now};

/// Far more nodes than one world can use.
const FOLLOWERS: usize = 4096;
/// Each follower's share of the pause between reports. However many inputs there are, a world's
/// owner then gets about 4,000 reports a second at most.
const PAUSE_MICROS: u32 = 250;
/// More than two clocks drift apart.
const CLOCK_DRIFT: f64 = 0.001;

pub(super) struct Followers {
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
    /// Connections that it must close, each with its viewer, until it says that it has.
    replaced: BTreeMap<u64, u64>,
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

pub(super) struct RemoteSeat {
    follower: u64,
    pub connection: u64,
    /// In seconds on this node's clock, which may not go back that far.
    since: f64,
    /// What ticks have said to it, in case its node missed them.
    is_removed: bool,
    input_ack: Option<InputAck>,
}

impl Roster {
    /// Becomes the owner's.
    pub fn lead(&mut self, log: Arc<Log>) {
        self.close_doubtful();
        self.followers = Some(Followers { log, by_id: HashMap::new(), seats: HashMap::new() });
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
        let Report {
            follower, number, events, since_micros, sent_micros, roll_call, summary, ..
        } = report;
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
            let named: HashSet<_> = events.iter().map(|event| event.connection).collect();
            follower.replaced.retain(|connection, _| named.contains(connection));
            self.unseat_all(&reason, |seat| {
                seat.follower == name.id && !named.contains(&seat.connection)
            });
        }
        for event in events {
            // One without a time has ended already, and gives way to any other.
            let since = since_micros.get(&event.connection).map(|&at| at as f64 / 1e6 + offset);
            self.take_event(name.id, event, since.unwrap_or(f64::NEG_INFINITY));
        }
    }

    fn take_event(&mut self, id: u64, event: ViewerEvent, since: f64) -> Option<()> {
        let ViewerEvent { viewer, connection, event } = event;
        let all = self.followers.as_mut()?;
        let (follower, seat) = (all.by_id.get_mut(&id)?, all.seats.get(&viewer));
        let is_seated =
            seat.is_some_and(|seat| (seat.follower, seat.connection) == (id, connection));
        match event? {
            joined @ Event::Connected(_) if !is_seated => {
                let here = self.seats.get(&viewer).map(|seat| seat.since.as_secs_f64());
                let rival = here.or(seat.map(|seat| seat.since));
                if rival.is_some_and(|rival| rival > since)
                    || follower.replaced.contains_key(&connection)
                {
                    follower.replaced.insert(connection, viewer);
                    return None;
                }
                self.replace(viewer);
                let seat = RemoteSeat {
                    follower: id,
                    connection,
                    since,
                    is_removed: false,
                    input_ack: None,
                };
                self.followers.as_mut()?.seats.insert(viewer, seat);
                self.report(viewer, connection, joined);
            }
            Event::Connected(_) => {}
            left @ Event::Disconnected(_) => {
                follower.replaced.remove(&connection);
                if is_seated {
                    all.seats.remove(&viewer);
                    self.report(viewer, connection, left);
                }
            }
            input @ Event::Input(_) if is_seated => {
                follower.last_input = self.activity.next_serial();
                self.report(viewer, connection, input);
            }
            Event::Input(_) => {}
        }
        Some(())
    }

    /// Ends the viewer's connection, on whichever node, for a newer one.
    pub(super) fn replace(&mut self, viewer: u64) {
        if let Some(connection) = self.connection_of(viewer) {
            self.leave(viewer, connection, Some(&replaced()));
        }
        let Some(all) = &mut self.followers else { return };
        let Some(RemoteSeat { follower, connection, .. }) = all.seats.remove(&viewer) else {
            return;
        };
        all.by_id
            .entry(follower)
            .and_modify(|follower| _ = follower.replaced.insert(connection, viewer));
        let reason = CloseReason::Replaced.name().to_owned();
        self.report(viewer, connection, Event::Disconnected(Disconnected { reason }));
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
        let pause_micros = all.by_id.len() as u32 * PAUSE_MICROS;
        Receipt { verdict: verdict.into(), replaced: follower.replaced.clone(), pause_micros }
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
            let reason = reason.to_owned();
            self.report(*viewer, seat.connection, Event::Disconnected(Disconnected { reason }));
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

    /// By viewer: a follower's connections that a tick has ended, and the last ack of each other.
    pub fn last_words_for(&self, id: u64) -> (BTreeMap<u64, u64>, HashMap<u64, InputAck>) {
        let (mut removed, mut acks) = (BTreeMap::new(), HashMap::new());
        let seats = self.followers.iter().flat_map(|all| &all.seats);
        for (&viewer, seat) in seats.filter(|(_, seat)| seat.follower == id) {
            if seat.is_removed {
                removed.insert(viewer, seat.connection);
            } else if let Some(ack) = &seat.input_ack {
                acks.insert(viewer, ack.clone());
            }
        }
        (removed, acks)
    }
}
