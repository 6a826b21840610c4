//! What a world's owner decides as a client or a tick comes in: who is admitted, which updates are
//! outdated, and whose tokens become void. The roster's lock puts these decisions in one order.

use std::{sync::Arc, time::Duration};

use viewcast_proto::{Tick, ViewerUpdate};
use viewcast_wire::{Close, CloseReason};

use super::{SessionTable, replaced};
use crate::Limits;
use crate::auth::Stamp;
use crate::clock::unix_micros;
use crate::close::close;
use crate::outbox::Outbox;
use crate::worlds::revocations::kicked;
use crate::worlds::{admission::Admission, sink::ClientSink};

/// How many viewers that have left are remembered. The game answers a leave within a few ticks.
const DEPARTED: usize = 16_384;

/// A client with a good token, which has no welcome yet.
#[derive(Clone)]
pub(crate) struct Applicant {
    pub viewer: u64,
    pub token: Stamp,
    pub link: Arc<Outbox>,
    pub since: Duration,
}

/// A viewer's newest connection, which may have ended.
#[derive(Clone, Copy)]
pub(crate) struct Latest {
    pub connection: u64,
    pub admitted_at: u64,
    /// A tick has removed the viewer since, so its id may be another player's by now.
    pub is_removed: bool,
}

impl SessionTable {
    /// Admits a client of this node, and welcomes it.
    pub fn join(
        &mut self,
        applicant: &Applicant,
        connection: u64,
        limits: &Limits,
    ) -> Result<(), Close> {
        let Applicant { viewer, token, since, .. } = *applicant;
        let admission = self.admit(viewer, token, since.as_secs_f64(), limits)?;
        self.welcome(viewer, ClientSink::new(applicant, connection, admission));
        self.report_join(viewer, connection, admission);
        Ok(())
    }

    /// `since` is when the client asked, in seconds on this node's clock.
    pub(crate) fn admit(
        &self,
        viewer: u64,
        token: Stamp,
        since: f64,
        limits: &Limits,
    ) -> Result<Admission, Close> {
        self.check_room(viewer, limits)?;
        self.revocations.check_token(self.declaration.name(), viewer, &token)?;
        self.check_rival(viewer, &Admission { token, at: unix_micros() }, since)?;
        Ok(self.revocations.admit(self.declaration.name(), viewer, token))
    }

    pub(crate) fn check_room(&self, viewer: u64, limits: &Limits) -> Result<(), Close> {
        if let Some(error) = &self.closed {
            return Err(error.into());
        }
        if !self.activity.has_room(viewer, limits) {
            let detail = "the game server is not reading its stream";
            return Err(close(CloseReason::Overloaded, detail));
        }
        Ok(())
    }

    /// Of two connections of a viewer, the newer token's stays, or else the one that asked last.
    pub(crate) fn check_rival(
        &self,
        viewer: u64,
        newcomer: &Admission,
        since: f64,
    ) -> Result<(), Close> {
        let here = self.seats.get(&viewer).map(|seat| (seat.admission, seat.since.as_secs_f64()));
        let Some((rival, rival_since)) = here.or_else(|| self.rival_elsewhere(viewer)) else {
            return Ok(());
        };
        if rival.has_newer_token_than(&newcomer.token) {
            return Err(close(CloseReason::Replaced, "the viewer is connected with a newer token"));
        }
        if rival_since > since && !newcomer.has_newer_token_than(&rival.token) {
            return Err(replaced());
        }
        Ok(())
    }

    pub(crate) fn note_latest(&mut self, viewer: u64, connection: u64, admission: Admission) {
        if self.latest.len() > self.connection_count() + DEPARTED {
            self.forget_departed();
        }
        self.latest
            .insert(viewer, Latest { connection, admitted_at: admission.at, is_removed: false });
    }

    pub(crate) fn forget_departed(&mut self) {
        self.latest = self.all_seats().collect();
    }

    /// Drops the updates whose viewers have connected since, and second removals of a connection.
    /// Returns whether there were any.
    pub fn drop_outdated(&mut self, parts: &mut [Tick]) -> bool {
        let is_current = |update: &ViewerUpdate| {
            update.connection.is_none_or(|answered| {
                self.latest.get(&update.id).is_none_or(|latest| {
                    latest.connection == answered && !(latest.is_removed && update.remove)
                })
            })
        };
        let mut has_dropped = false;
        for Tick { viewers, .. } in parts {
            let before = viewers.len();
            viewers.retain(is_current);
            has_dropped |= viewers.len() < before;
        }
        if has_dropped {
            // Only the newer `Connected` tells the game that a viewer's id has not become free.
            self.urgent = self.activity.next_serial() - 1;
        }
        has_dropped
    }

    /// Voids the tokens of the viewers that a tick removes, as of `arrived_at` in Unix microseconds.
    pub fn void_removed(&mut self, parts: &[Tick], arrived_at: u64) {
        for update in parts.iter().flat_map(|part| &part.viewers).filter(|update| update.remove) {
            self.void(update.id, arrived_at, None);
            self.latest.entry(update.id).and_modify(|latest| latest.is_removed = true);
        }
    }

    /// Ends the viewer's connection on whichever node, and voids its tokens. False if it has none.
    pub fn kick(&mut self, viewer: u64, delay: Option<Duration>) -> bool {
        let is_connected = self.dismiss(viewer, &kicked(delay));
        if is_connected {
            self.void(viewer, unix_micros(), delay);
        }
        is_connected
    }

    fn void(&self, viewer: u64, at: u64, delay: Option<Duration>) {
        // A connection that came in while the tick waited ends too, so its token must be void.
        let at = self.latest.get(&viewer).map_or(at, |latest| at.max(latest.admitted_at));
        self.revocations.void_viewer(self.declaration.name(), viewer, at, delay);
    }
}
