//! What a connection holds of its world.

use std::sync::Arc;

use viewcast_proto::ViewerInput;
use viewcast_wire::{Close, CloseReason};

use super::{Runtime, World, seat::Seat};
use crate::link::{Link, close};

/// A connection's place in a world. Dropping it leaves.
pub(crate) struct Member {
    world: Arc<World>,
    viewer: u64,
    connection: u64,
}

impl Member {
    pub(super) fn join(
        world: Arc<World>,
        viewer: u64,
        connection: u64,
        link: Arc<Link>,
    ) -> Result<Self, Close> {
        world.roster.lock().join(viewer, Seat::new(connection, link), &world.runtime.limits)?;
        world.changed.notify_one();
        Ok(Self { world, viewer, connection })
    }

    /// Queues an input for the publisher, or for the next one if there is none.
    pub fn forward(&self, input: ViewerInput) -> Result<(), Close> {
        let Runtime { limits, telemetry, .. } = &*self.world.runtime;
        let bytes = input.data.len() as u64;
        if !self.world.roster.lock().forward(self.viewer, self.connection, input, limits) {
            return Err(close(CloseReason::InputOverflow, "the game server is not reading inputs"));
        }
        telemetry.inputs.increment(1);
        telemetry.input_bytes.increment(bytes);
        Ok(())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.world.roster.lock().leave(self.viewer, self.connection, None);
        self.world.changed.notify_one();
    }
}
