//! What a client's connection holds of its world.

use std::sync::{Arc, atomic::Ordering};
use std::time::Duration;

use tokio::time::timeout;
use viewcast_core::{ConnectionId, ViewerId};
use viewcast_proto::{ViewerInput, viewer_event::Event};
use viewcast_wire::CloseReason;

use super::{Applicant, Session};
use crate::clock::now;
use crate::close::close;
use crate::telemetry::Limit;
use crate::worlds::{Refusal, WorldHandle};

/// A publisher that takes nothing from a full queue for this long is not reading.
const ROOM_TIMEOUT: Duration = Duration::from_secs(3);

/// What became of an input.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Forwarded {
    Queued,
    /// The input is not the next one, or its session has ended.
    Ignored,
    /// The upstream queue is full. The input may be offered again.
    NoRoom,
}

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
    pub fn forward(&self, input: ViewerInput) -> Result<Forwarded, Refusal> {
        let (viewer, connection) = (self.viewer, self.connection);
        let (sequence, bytes) = (input.sequence, input.data.len());
        let mut guard = self.world.sessions();
        let sessions = &mut *guard;
        // The session has ended if it is missing, and its client has been told why.
        let session = sessions.sessions.get(&viewer).filter(|it| it.connection == connection);
        let Some(outbox) = session.and_then(Session::outbox) else {
            return Ok(Forwarded::Ignored);
        };
        if !sessions.upstream.has_room_for(viewer) {
            return Ok(Forwarded::NoRoom);
        }
        let due = sessions.allowances.take_input(viewer, now())?;
        outbox.set_inputs_received(sequence);
        sessions.upstream.push_due(viewer, connection, Event::Input(input), due);
        drop(guard);
        let telemetry = &self.world.worlds.telemetry;
        telemetry.inputs.increment(1);
        telemetry.input_bytes.increment(bytes as u64);
        Ok(Forwarded::Queued)
    }

    /// Waits until another input can be queued. Fails if the publisher is not reading.
    pub async fn wait_for_room(&self) -> Result<(), Refusal> {
        let room = async {
            loop {
                let taken = self.world.upstream_taken();
                if self.world.sessions().upstream.has_room_for(self.viewer) {
                    return;
                }
                taken.await;
            }
        };
        timeout(ROOM_TIMEOUT, room).await.map_err(|_| {
            let close = close(CloseReason::InputOverflow, "the game server is not reading inputs");
            Refusal { close, limit: Some(Limit::ACTIVITY_BYTES) }
        })
    }
}

impl Drop for SessionHandle {
    fn drop(&mut self) {
        self.world.sessions().leave(self.viewer, self.connection, None);
    }
}
