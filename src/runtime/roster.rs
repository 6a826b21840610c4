//! Who is connected to a world, and who publishes it.
//!
//! One lock covers both, which is what keeps `Opened.connections` and the activity after it in step.
//! In a cluster, [`owner`] and [`follower`] add what each part needs.

mod follower;
mod owner;

use std::collections::{BTreeSet, HashMap};
use std::{mem, sync::Arc, time::Duration};

use viewcast_core::Declaration;
use viewcast_proto::{
    Connected, Disconnected, Opened, ViewerEvent, ViewerInput, viewer_event::Event,
};
use viewcast_wire::{Close, CloseReason};

use super::{Error, activity::Activity, publisher::Tenure, seat::Seat};
use crate::Limits;
use crate::link::{close, now};
use crate::telemetry::{CLIENT_LEFT, Census};
use owner::Followers;

pub(super) fn replaced() -> Close {
    close(CloseReason::Replaced, "the viewer connected again")
}

pub(super) struct Roster {
    /// For welcomes.
    declaration: Declaration,
    seats: HashMap<u64, Seat>,
    /// Viewers whose seat has changed since the driver last looked.
    changed: BTreeSet<u64>,
    activity: Activity,
    publisher: Option<Arc<Tenure>>,
    epoch: u64,
    abandoned_at: Duration,
    /// When it last had a client, or was asked for.
    wanted_at: Duration,
    closed: Option<Error>,
    /// Present on a world's owner in a cluster.
    followers: Option<Followers>,
    /// On a follower: this many of the oldest events may have reached the owner.
    in_doubt: usize,
}

impl Roster {
    pub fn new(declaration: Declaration) -> Self {
        Self {
            declaration,
            seats: HashMap::new(),
            changed: BTreeSet::new(),
            activity: Activity::default(),
            publisher: None,
            epoch: 0,
            abandoned_at: now(),
            wanted_at: now(),
            closed: None,
            followers: None,
            in_doubt: 0,
        }
    }

    /// Someone is about to open or join the world. False if it has closed.
    pub fn want(&mut self) -> bool {
        self.wanted_at = now();
        self.closed.is_none()
    }

    pub fn join(&mut self, viewer: u64, seat: Seat, limits: &Limits) -> Result<(), Close> {
        if let Some(error) = &self.closed {
            return Err(error.into());
        }
        if !self.activity.has_room(viewer, limits) {
            return Err(close(
                CloseReason::Overloaded,
                "the game server is not reading its stream",
            ));
        }
        self.replace(viewer);
        seat.link.send_welcome(self.declaration.welcome(viewer, seat.connection));
        self.report(viewer, seat.connection, Event::Connected(Connected {}));
        self.seats.insert(viewer, seat);
        self.changed.insert(viewer);
        Ok(())
    }

    /// Does nothing if that is no longer the viewer's connection.
    pub fn leave(&mut self, viewer: u64, connection: u64, close: Option<&Close>) {
        let Some(seat) = self.seat(viewer, connection) else { return };
        seat.link.end(close);
        let reason = seat.link.close_reason().map_or(CLIENT_LEFT, CloseReason::name).to_owned();
        self.seats.remove(&viewer);
        self.wanted_at = now();
        self.changed.insert(viewer);
        self.report(viewer, connection, Event::Disconnected(Disconnected { reason }));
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

    pub fn connection_of(&self, viewer: u64) -> Option<u64> {
        self.seats.get(&viewer).map(|seat| seat.connection)
    }

    /// Each viewer that is connected, with its connection. An owner knows every node's.
    pub fn connections(&self) -> impl Iterator<Item = (u64, u64)> {
        let elsewhere = self.followers.iter().flat_map(|all| &all.seats);
        let here = self.seats.iter().map(|(&viewer, seat)| (viewer, seat.connection));
        here.chain(elsewhere.map(|(&viewer, seat)| (viewer, seat.connection)))
    }

    fn seat(&self, viewer: u64, connection: u64) -> Option<&Seat> {
        self.seats.get(&viewer).filter(|seat| seat.connection == connection)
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
    pub fn take_changes(&mut self) -> Vec<(u64, Option<Seat>)> {
        let changed = mem::take(&mut self.changed);
        changed.into_iter().map(|viewer| (viewer, self.seats.get(&viewer).cloned())).collect()
    }

    pub fn take_activity(&mut self, tenure: &Tenure) -> Vec<ViewerEvent> {
        if self.is_publisher(tenure) { self.activity.take_batch() } else { Vec::new() }
    }

    fn is_publisher(&self, tenure: &Tenure) -> bool {
        self.publisher.as_ref().is_some_and(|publisher| std::ptr::eq(&**publisher, tenure))
    }

    /// Starts the next publisher's tenure, and ends the current one's.
    pub fn fence(&mut self, epoch: Option<u64>, is_stand_in: bool) -> Arc<Tenure> {
        self.epoch = epoch.unwrap_or(self.epoch.saturating_add(1));
        let log = self.followers.as_ref().map(|all| all.log.clone());
        let tenure = Arc::new(Tenure::new(self.epoch, log, is_stand_in));
        if let Some(older) = self.publisher.replace(tenure.clone()) {
            older.end(Error::Fenced);
        }
        tenure
    }

    /// Completes an open, unless its publisher has gone or been fenced meanwhile.
    pub fn attach(
        &mut self,
        tenure: &Tenure,
        declaration: &Declaration,
        afresh: bool,
    ) -> Option<Opened> {
        if !self.is_publisher(tenure) {
            return None;
        }
        self.redeclare(declaration, afresh);
        let opened = Opened { epoch: tenure.epoch, connections: self.connections().collect() };
        self.activity.keep_inputs_of(|viewer, connection| {
            opened.connections.get(&viewer) == Some(&connection)
        });
        Some(opened)
    }

    /// Welcomes carry it from now on. If the world starts afresh, this node's clients must too.
    pub fn redeclare(&mut self, declaration: &Declaration, afresh: bool) {
        if afresh {
            self.leave_all(&close(CloseReason::WorldReset, "the world's declaration changed"));
        }
        (self.declaration, self.wanted_at) = (declaration.clone(), now());
    }

    pub fn detach(&mut self, tenure: &Tenure) {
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
            (self.activity, self.followers) = (Activity::default(), None);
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
