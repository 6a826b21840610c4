//! What a client's connection holds of its world.

use std::sync::{Arc, atomic::Ordering};

use viewcast_core::{ConnectionId, ViewerId};
use viewcast_proto::{ViewerInput, viewer_event::Event};
use viewcast_wire::CloseReason;

use super::{Applicant, Session};
use crate::clock::now;
use crate::close::close;
use crate::telemetry::Limit;
use crate::worlds::{Refusal, WorldHandle};

/// Dropping the handle ends the session.
pub(crate) struct SessionHandle {
    world: Arc<WorldHandle>,
    viewer: ViewerId,
    pub connection: ConnectionId,
}

impl SessionHandle {
    /// Numbers a new connection, which the session table does not have yet.
    pub fn new(world: Arc<WorldHandle>, viewer: ViewerId) -> Self {
        let connection = ConnectionId(world.worlds.next_connection.fetch_add(1, Ordering::Relaxed));
        Self { world, viewer, connection }
    }

    /// Admits and welcomes a client that has not had to wait.
    pub fn join(world: Arc<WorldHandle>, applicant: Applicant) -> Result<Self, Refusal> {
        let handle = Self::new(world, applicant.viewer);
        let mut sessions = handle.world.sessions();
        // The time is read under the lock, so the last client to get the lock is the newest.
        sessions.join(Applicant { since: now(), ..applicant }, handle.connection)?;
        drop(sessions);
        Ok(handle)
    }

    /// Queues an input for the publisher, or for the next one if there is none.
    pub fn forward(&self, input: ViewerInput) -> Result<(), Refusal> {
        let (viewer, connection, bytes) = (self.viewer, self.connection, input.data.len());
        let mut sessions = self.world.sessions();
        // The session has ended if it is missing, and its client has been told why.
        let Some(outbox) = sessions.find(viewer, connection).and_then(Session::outbox) else {
            return Ok(());
        };
        if !sessions.upstream.has_room_for(viewer) {
            let close = close(CloseReason::InputOverflow, "the game server is not reading inputs");
            return Err(Refusal { close, limit: Some(Limit::ACTIVITY_BYTES) });
        }
        outbox.set_inputs_received(input.sequence);
        sessions.upstream.push(viewer, connection, Event::Input(input));
        drop(sessions);
        let telemetry = &self.world.worlds.telemetry;
        telemetry.inputs.increment(1);
        telemetry.input_bytes.increment(bytes as u64);
        Ok(())
    }
}

impl Drop for SessionHandle {
    fn drop(&mut self) {
        self.world.sessions().leave(self.viewer, self.connection, None);
    }
}
