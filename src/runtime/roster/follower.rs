//! A follower's roster, whose activity goes to the owner instead of a publisher.
//!
//! Activity stays queued until the owner confirms it, so that another owner can be given it.

use std::collections::BTreeMap;
use std::{sync::Arc, time::Duration};

use viewcast_proto::{Connected, ViewerEvent, viewer_event::Event};
use viewcast_wire::CloseReason;

use super::Roster;
use crate::link::{close, now};
use crate::runtime::{Error, publisher::Tenure};

impl Roster {
    /// Fences the publisher, and forgets the other nodes' connections.
    pub fn step_down(&mut self) {
        self.followers = None;
        if let Some(publisher) = self.publisher.take() {
            publisher.end(Error::Fenced);
        }
        self.abandoned_at = now();
    }

    /// The tenure stands for the owner's publisher. `None` if the world has closed.
    pub fn follow(&mut self) -> Option<Arc<Tenure>> {
        self.closed.is_none().then(|| self.fence(None, true))
    }

    /// Under one lock, so that a client either joins in time or finds it closed.
    pub fn close_if_unwanted(&mut self, linger: Duration) -> bool {
        let is_unwanted =
            self.seats.is_empty() && !self.has_activity() && now() > self.wanted_at + linger;
        if is_unwanted {
            self.close(Error::NoWorld(self.declaration.name().to_owned()));
        }
        is_unwanted
    }

    /// Starts over with an owner that knows nothing: names every connection, and keeps only their inputs.
    pub fn call_roll(&mut self) -> Vec<ViewerEvent> {
        self.close_doubtful();
        let seats = &self.seats;
        self.activity.keep_inputs_of(|viewer, connection| {
            seats.get(&viewer).is_some_and(|seat| seat.connection == connection)
        });
        let event = Some(Event::Connected(Connected {}));
        let joined = seats.iter().map(|(&viewer, seat)| ViewerEvent {
            viewer,
            connection: seat.connection,
            event: event.clone(),
        });
        joined.collect()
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

    pub fn take_back_activity(&mut self) {
        self.in_doubt = 0;
    }

    /// Inputs that a lost owner may have passed on can be neither sent again nor dropped.
    pub(super) fn close_doubtful(&mut self) {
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

    /// By connection, when each join that is still connected began.
    pub fn since_micros(&self, events: &[ViewerEvent]) -> BTreeMap<u64, u64> {
        let joins = events.iter().filter(|event| matches!(event.event, Some(Event::Connected(_))));
        let seats = joins.filter_map(|join| self.seat(join.viewer, join.connection));
        seats.map(|seat| (seat.connection, seat.since.as_micros() as u64)).collect()
    }
}
