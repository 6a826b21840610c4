//! What a game is told while it updates.

use viewcast_wire::LeaveReason;

use crate::{Pose, SceneEntity};

/// Something that the game may want to act on. What concerns the world comes at its render time,
/// in the order that it happened, and the entity is posed as it was then.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// It came into view. A [`Block`](Self::Block) follows for each of its blocks.
    Enter(&'a SceneEntity),
    /// Its class or its parent changed.
    Traits(&'a SceneEntity),
    /// A block has a new value, or was cleared.
    #[non_exhaustive]
    Block { entity: &'a SceneEntity, block: u8, data: Option<&'a [u8]> },
    /// Something happened to it, once. After a pause `time` may be long past.
    #[non_exhaustive]
    Event { entity: &'a SceneEntity, kind: u32, data: &'a [u8], time: f64 },
    /// It went out of view, or was removed.
    #[non_exhaustive]
    Leave { entity: &'a SceneEntity, reason: LeaveReason },
    /// From the game to this viewer alone.
    #[non_exhaustive]
    Message { kind: u32, data: &'a [u8], time: f64 },
    /// Events or messages were dropped here, because the client was too far behind.
    Missed,
    /// The last input that the game has simulated, with its state and the avatar's local pose after
    /// it. This does not wait for render time.
    #[non_exhaustive]
    InputAck { sequence: u64, state: &'a [u8], pose: Option<Pose> },
    /// A connection has begun. The last one's entities leave, and input sequences start at 1.
    #[cfg(feature = "_connection")]
    Connected(&'a crate::Welcome),
    /// A connection, or an attempt at one, has ended. Without `retry_in` the client has given up.
    #[cfg(feature = "_connection")]
    #[non_exhaustive]
    Disconnected { error: &'a crate::Error, retry_in: Option<std::time::Duration> },
}
