//! A follower's roster, whose activity goes to the owner instead of a publisher.
//!
//! UpstreamQueue stays queued until the owner confirms it, so that another owner can be given it.

use std::{sync::Arc, time::Duration};

use tokio::sync::oneshot;
use viewcast_proto::{ViewerEvent, cluster as proto, viewer_event::Event};
use viewcast_wire::{Close, CloseReason};

use super::{Applicant, SessionTable};
use crate::Limits;
use crate::clock::now;
use crate::close::close;
use crate::worlds::{Error, publisher::PublisherSession, sink::ClientSink};

/// Where a follower asks for its clients to be admitted, and under which id.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub node: u64,
    pub term: u64,
    pub follower: u64,
}

/// Dropping it makes the client ask again.
pub(crate) struct Expected {
    applicant: Applicant,
    on_seated: oneshot::Sender<()>,
}

impl SessionTable {
    /// Fences the publisher, and forgets the other nodes' connections.
    pub fn step_down(&mut self) {
        self.followers = None;
        if let Some(publisher) = self.publisher.take() {
            publisher.end(Error::Fenced);
        }
        self.abandoned_at = now();
    }

    /// The tenure stands for the owner's publisher. `None` if the world has closed.
    pub fn follow(&mut self) -> Option<Arc<PublisherSession>> {
        self.closed.is_none().then(|| self.fence(None, true))
    }

    /// Keeps a client until the owner's log admits it. Returns where to ask, if there is an owner.
    pub fn expect(
        &mut self,
        applicant: &Applicant,
        connection: u64,
        on_seated: oneshot::Sender<()>,
        limits: &Limits,
    ) -> Result<Option<Route>, Close> {
        self.check_room(applicant.viewer, limits)?;
        self.wanted_at = now();
        self.expected.insert(connection, Expected { applicant: applicant.clone(), on_seated });
        Ok(self.route)
    }

    pub fn stop_expecting(&mut self, connection: u64) {
        self.expected.remove(&connection);
    }

    /// Welcomes a client that the owner has admitted, or tells the owner that it no longer waits.
    pub fn take_admitted(&mut self, seat: proto::Seat) {
        let proto::Seat { viewer, connection, admission, .. } = seat;
        match self.expected.remove(&connection) {
            Some(Expected { applicant, on_seated }) => {
                let seat =
                    ClientSink::new(&applicant, connection, admission.unwrap_or_default().into());
                self.welcome(applicant.viewer, seat);
                let _ = on_seated.send(());
            }
            None => self.report_leave(viewer, connection, CloseReason::CutOff.name()),
        }
    }

    /// The copy is about to skip part of a log, with whatever admissions that had. Their clients
    /// may have missed the game's first words, so they ask again.
    pub fn skip_admissions(&mut self, route: Route, unclaimed: Vec<proto::Seat>) {
        self.expected.clear();
        self.route = Some(route);
        unclaimed.into_iter().for_each(|seat| self.take_admitted(seat));
    }

    /// This node's connections, for an owner.
    pub fn list_seats(&self) -> Vec<proto::Seat> {
        let listed = |(&viewer, seat): (&u64, &ClientSink)| proto::Seat {
            viewer,
            connection: seat.connection,
            admission: Some(seat.admission.into()),
            since_micros: seat.since.as_micros() as u64,
        };
        self.seats.iter().map(listed).collect()
    }

    /// Under one lock, so that a client either joins in time or finds it closed.
    pub fn close_if_unwanted(&mut self, linger: Duration) -> bool {
        let has_clients = !self.seats.is_empty() || !self.expected.is_empty();
        let is_unwanted = !has_clients && !self.has_activity() && now() > self.wanted_at + linger;
        if is_unwanted {
            self.close(Error::NoWorld(self.declaration.name().to_owned()));
        }
        is_unwanted
    }

    /// Starts over with an owner that knows nothing: names every connection, and keeps only their inputs.
    pub fn call_roll(&mut self) -> Vec<proto::Seat> {
        self.close_doubtful();
        let seats = &self.seats;
        self.activity.keep_inputs_of(|viewer, connection| {
            seats.get(&viewer).is_some_and(|seat| seat.connection == connection)
        });
        self.list_seats()
    }

    /// The oldest activity, which is in doubt until it is confirmed or taken back.
    pub fn offer_activity(&mut self) -> Vec<ViewerEvent> {
        let events = self.activity.peek_batch();
        self.in_doubt = events.len();
        events
    }

    pub fn confirm_activity(&mut self) {
        self.activity.take(std::mem::take(&mut self.in_doubt));
    }

    pub fn has_activity(&self) -> bool {
        self.activity.bytes() > 0
    }

    /// Whether the viewer has left, and the owner has yet to confirm all that its connection sent.
    pub fn has_unreported_leave(&self, viewer: u64) -> bool {
        !self.is_owner() && !self.seats.contains_key(&viewer) && self.activity.has_any_of(viewer)
    }

    pub fn take_back_activity(&mut self) {
        self.in_doubt = 0;
    }

    /// Inputs that a lost owner may have passed on can be neither sent again nor dropped.
    pub(crate) fn close_doubtful(&mut self) {
        let lost =
            close(CloseReason::InputOverflow, "inputs were under way when the game server moved");
        for ViewerEvent { viewer, connection, event } in
            self.activity.take(std::mem::take(&mut self.in_doubt))
        {
            if let Some(Event::Input(_)) = event {
                self.leave(viewer, connection, Some(&lost));
            }
        }
    }
}
