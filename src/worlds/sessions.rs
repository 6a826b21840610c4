//! Who is connected to a world, and who publishes it.
//!
//! One lock covers both, which is what keeps `Opened.sessions` and the activity after it in step.
//! Its [`entrance`] decides who gets in. In a cluster, [`owner`] and [`follower`] add what each part needs.

mod closure;
mod entrance;
mod follower;
mod owner;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{mem, sync::Arc, time::Duration};

use viewcast_core::Declaration;
use viewcast_proto::{
    Connected, Disconnected, Opened, Session, ViewerEvent, ViewerInput, viewer_event::Event,
};
use viewcast_wire::{Close, CloseReason};

pub(crate) use closure::decode_close;
pub(crate) use entrance::Applicant;
pub(crate) use follower::Route;

use super::{Error, publisher::PublisherSession, sink::ClientSink, upstream::UpstreamQueue};
use super::{admission::Admission, revocations::Revocations};
use crate::Limits;
use crate::clock::now;
use crate::close::close;
use crate::telemetry::{CLIENT_LEFT, Census};
use entrance::Latest;
use follower::Expected;
use owner::Followers;

fn replaced() -> Close {
    close(CloseReason::Replaced, "the viewer connected again")
}

pub(crate) struct SessionTable {
    /// For welcomes.
    declaration: Declaration,
    seats: HashMap<u64, ClientSink>,
    /// By viewer, the last connection that the publisher has been told of, or will be.
    latest: HashMap<u64, Latest>,
    revocations: Arc<Revocations>,
    /// Viewers whose seat has changed since the driver last looked.
    changed: BTreeSet<u64>,
    activity: UpstreamQueue,
    /// The serial of the last event that the publisher must hear before any more of its ticks' answers.
    urgent: u64,
    publisher: Option<Arc<PublisherSession>>,
    epoch: u64,
    abandoned_at: Duration,
    /// When it last had a client, or was asked for.
    wanted_at: Duration,
    closed: Option<Error>,
    /// Present on a world's owner in a cluster.
    followers: Option<Followers>,
    /// On a follower: this many of the oldest events may have reached the owner.
    in_doubt: usize,
    /// On a follower that has an owner's state.
    route: Option<Route>,
    /// On a follower: by connection, the clients that wait for the owner to admit them.
    expected: HashMap<u64, Expected>,
}

impl SessionTable {
    pub fn new(declaration: Declaration, revocations: Arc<Revocations>) -> Self {
        Self {
            declaration,
            seats: HashMap::new(),
            latest: HashMap::new(),
            revocations,
            changed: BTreeSet::new(),
            activity: UpstreamQueue::default(),
            urgent: 0,
            publisher: None,
            epoch: 0,
            abandoned_at: now(),
            wanted_at: now(),
            closed: None,
            followers: None,
            in_doubt: 0,
            route: None,
            expected: HashMap::new(),
        }
    }

    /// Someone is about to open or join the world. False if it has closed.
    pub fn want(&mut self) -> bool {
        self.wanted_at = now();
        self.closed.is_none()
    }

    /// Seats a connection that has been admitted, in the place of the viewer's earlier one.
    fn welcome(&mut self, viewer: u64, seat: ClientSink) {
        self.dismiss(viewer, &replaced());
        seat.link.send_welcome(self.declaration.welcome(viewer, seat.connection));
        self.seats.insert(viewer, seat);
        self.changed.insert(viewer);
    }

    /// Ends the viewer's connection, on whichever node. False if it has none.
    fn dismiss(&mut self, viewer: u64, close: &Close) -> bool {
        let Some(seat) = self.seats.get(&viewer) else {
            return self.dismiss_elsewhere(viewer, close);
        };
        self.leave(viewer, seat.connection, Some(close));
        true
    }

    /// Does nothing if that is no longer the viewer's connection.
    pub fn leave(&mut self, viewer: u64, connection: u64, close: Option<&Close>) {
        let Some(seat) = self.seat(viewer, connection) else { return };
        seat.link.end(close);
        let reason = seat.link.close_reason().map_or(CLIENT_LEFT, CloseReason::name);
        self.seats.remove(&viewer);
        self.wanted_at = now();
        self.changed.insert(viewer);
        self.report_leave(viewer, connection, reason);
    }

    pub fn leave_all(&mut self, close: &Close) {
        let seats =
            Vec::from_iter(self.seats.iter().map(|(&viewer, seat)| (viewer, seat.connection)));
        for (viewer, connection) in seats {
            self.leave(viewer, connection, Some(close));
        }
    }

    /// False if the input was refused for lack of room, or because the connection has ended.
    pub fn forward(
        &mut self,
        viewer: u64,
        connection: u64,
        input: ViewerInput,
        limits: &Limits,
    ) -> bool {
        let Some(seat) = self.seat(viewer, connection) else { return false };
        if !self.activity.has_room(viewer, limits) {
            return false;
        }
        seat.link.set_inputs_received(input.sequence);
        self.report(viewer, connection, Event::Input(input));
        true
    }

    /// An owner counts every node's.
    pub fn connection_count(&self) -> usize {
        self.seats.len() + self.followers.as_ref().map_or(0, |all| all.seats.len())
    }

    /// Each viewer that is connected. An owner knows every node's.
    fn all_seats(&self) -> impl Iterator<Item = (u64, Latest)> {
        let here = self.seats.iter().map(|(id, seat)| (id, seat.connection, seat.admission));
        let elsewhere = self.followers.iter().flat_map(|all| &all.seats);
        let elsewhere = elsewhere.map(|(id, seat)| (id, seat.connection, seat.admission));
        here.chain(elsewhere).map(|(&viewer, connection, admission)| {
            (viewer, Latest { connection, admitted_at: admission.at, is_removed: false })
        })
    }

    fn seat(&self, viewer: u64, connection: u64) -> Option<&ClientSink> {
        self.seats.get(&viewer).filter(|seat| seat.connection == connection)
    }

    fn report_join(&mut self, viewer: u64, connection: u64, admission: Admission) {
        self.note_latest(viewer, connection, admission);
        self.report(viewer, connection, Event::Connected(Connected {}));
    }

    fn report_leave(&mut self, viewer: u64, connection: u64, reason: &str) {
        let reason = reason.to_owned();
        self.report(viewer, connection, Event::Disconnected(Disconnected { reason }));
    }

    fn report(&mut self, viewer: u64, connection: u64, event: Event) {
        self.activity.push(ViewerEvent { viewer, connection, event: Some(event) });
        if let Some(publisher) = &self.publisher {
            publisher.activity.notify_one();
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Each viewer that has joined or left since the last call, with its seat now.
    pub fn take_changes(&mut self) -> Vec<(u64, Option<ClientSink>)> {
        let changed = mem::take(&mut self.changed);
        changed.into_iter().map(|viewer| (viewer, self.seats.get(&viewer).cloned())).collect()
    }

    pub fn take_activity(&mut self, tenure: &PublisherSession) -> Vec<ViewerEvent> {
        if self.is_publisher(tenure) { self.activity.take_batch() } else { Vec::new() }
    }

    pub fn take_urgent_activity(&mut self, tenure: &PublisherSession) -> Vec<ViewerEvent> {
        if self.activity.has_passed(self.urgent) { Vec::new() } else { self.take_activity(tenure) }
    }

    fn is_publisher(&self, tenure: &PublisherSession) -> bool {
        self.publisher.as_ref().is_some_and(|publisher| std::ptr::eq(&**publisher, tenure))
    }

    /// Starts the next publisher's tenure, and ends the current one's.
    pub fn fence(&mut self, epoch: Option<u64>, is_stand_in: bool) -> Arc<PublisherSession> {
        self.epoch = epoch.unwrap_or(self.epoch.saturating_add(1));
        let log = self.followers.as_ref().map(|all| all.log.clone());
        let tenure = Arc::new(PublisherSession::new(self.epoch, log, is_stand_in));
        if let Some(older) = self.publisher.replace(tenure.clone()) {
            older.end(Error::Fenced);
        }
        tenure
    }

    /// Completes an open, unless its publisher has gone or been fenced meanwhile.
    pub fn attach(
        &mut self,
        tenure: &PublisherSession,
        declaration: &Declaration,
        afresh: bool,
    ) -> Option<Opened> {
        if !self.is_publisher(tenure) {
            return None;
        }
        self.redeclare(declaration, afresh);
        // This publisher will not hear of them, so they must not make its updates outdated.
        self.forget_departed();
        let connections: BTreeMap<_, _> =
            self.all_seats().map(|(viewer, seat)| (viewer, seat.connection)).collect();
        self.activity
            .keep_inputs_of(|viewer, connection| connections.get(&viewer) == Some(&connection));
        let session =
            |(&viewer, &connection)| Session { viewer, connection, connected: Some(Connected {}) };
        let sessions = connections.iter().map(session).collect();
        Some(Opened { epoch: tenure.epoch, connections, sessions })
    }

    /// Welcomes carry it from now on. If the world starts afresh, this node's clients must too.
    pub fn redeclare(&mut self, declaration: &Declaration, afresh: bool) {
        if afresh {
            self.leave_all(&close(CloseReason::WorldReset, "the world's declaration changed"));
        }
        (self.declaration, self.wanted_at) = (declaration.clone(), now());
    }

    pub fn detach(&mut self, tenure: &PublisherSession) {
        if self.is_publisher(tenure) {
            (self.publisher, self.abandoned_at) = (None, now());
        }
    }

    /// Since when the world has had no publisher.
    pub fn abandoned_at(&self) -> Option<Duration> {
        self.publisher.is_none().then_some(self.abandoned_at)
    }

    /// Tells the clients and the publisher. Only the first call counts.
    pub fn close(&mut self, error: Error) {
        if self.closed.is_none() {
            let close = Close::from(&error);
            for (_, seat) in self.seats.drain() {
                seat.link.end(Some(&close));
            }
            if let Some(publisher) = self.publisher.take() {
                publisher.end(error.clone());
            }
            self.expected.clear();
            (self.activity, self.followers) = (UpstreamQueue::default(), None);
            self.closed = Some(error);
        }
    }

    /// Why the world closed, once it has.
    pub fn closed(&self) -> Option<Error> {
        self.closed.clone()
    }

    pub fn count(&self, census: &mut Census) {
        match &self.publisher {
            Some(tenure) if tenure.is_stand_in => census.followed_worlds += 1,
            publisher => census.publishers += usize::from(publisher.is_some()),
        }
        census.connections += self.seats.len();
        census.activity_bytes += self.activity.bytes();
        for seat in self.seats.values() {
            seat.link.with_flow(|flow| {
                census.unwritten_bytes += flow.unwritten_bytes();
                census.in_flight_bytes += flow.in_flight_bytes();
            });
        }
    }
}
