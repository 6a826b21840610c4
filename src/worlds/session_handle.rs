//! What a connection holds of its world.

use std::sync::{Arc, atomic::Ordering};

use viewcast_proto::ViewerInput;
use viewcast_wire::{Close, CloseReason};

use super::{WorldHandle, Worlds, sessions::Applicant};
use crate::auth::Stamp;
use crate::clock::now;
use crate::close::close;
use crate::outbox::Outbox;

/// A connection's place in a world. Dropping it leaves.
pub(crate) struct SessionHandle {
    world: Arc<WorldHandle>,
    viewer: u64,
    connection: u64,
}

impl SessionHandle {
    /// A new connection, which the roster does not have yet.
    pub(crate) fn new(world: Arc<WorldHandle>, viewer: u64) -> Self {
        let connection = world.runtime.next_connection.fetch_add(1, Ordering::Relaxed);
        Self { world, viewer, connection }
    }

    /// Without a cluster nothing is waited for, so the last to get the roster's lock is the newest.
    pub(crate) fn join(
        world: Arc<WorldHandle>,
        viewer: u64,
        token: Stamp,
        link: Arc<Outbox>,
    ) -> Result<Self, Close> {
        let member = Self::new(world.clone(), viewer);
        let mut roster = world.roster.lock();
        let applicant = Applicant { viewer, token, link, since: now() };
        let joined = roster.join(&applicant, member.connection, &world.runtime.limits);
        // Dropping the member takes the lock.
        drop(roster);
        world.changed.notify_one();
        joined.map(|()| member)
    }

    pub(crate) fn connection(&self) -> u64 {
        self.connection
    }

    /// Queues an input for the publisher, or for the next one if there is none.
    pub fn forward(&self, input: ViewerInput) -> Result<(), Close> {
        let Worlds { limits, telemetry, .. } = &*self.world.runtime;
        let bytes = input.data.len() as u64;
        if !self.world.roster.lock().forward(self.viewer, self.connection, input, limits) {
            return Err(close(CloseReason::InputOverflow, "the game server is not reading inputs"));
        }
        telemetry.inputs.increment(1);
        telemetry.input_bytes.increment(bytes);
        Ok(())
    }
}

impl Drop for SessionHandle {
    fn drop(&mut self) {
        let mut roster = self.world.roster.lock();
        roster.stop_expecting(self.connection);
        roster.leave(self.viewer, self.connection, None);
        self.world.changed.notify_one();
    }
}
