//! What a relay says as it accepts a connection.

use viewcast_wire::{self as wire, DATAGRAMS, RelayMessage, UpAxis, VERSION};

use crate::error::{Fault, ProtocolError};

/// What the relay says of the world and of one connection.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Welcome {
    /// The id of the viewer that the token names.
    pub viewer: u64,
    /// The number by which the game server knows this connection.
    pub connection: u64,
    /// The world's ticks per second.
    pub tick_rate: f64,
    /// One step of a coordinate, in world units.
    pub precision: f64,
    /// The axis that a yaw turns about.
    pub up_axis: UpAxis,
    /// Motion comes in datagrams, beside the frames.
    pub datagrams: bool,
    /// The size of the largest input that the relay takes.
    pub max_input_bytes: u64,
    /// How many inputs the relay takes in a second.
    pub inputs_per_second: u64,
    /// How many inputs the viewer may send straight after the welcome.
    pub inputs_at_once: u64,
}

impl Welcome {
    /// Reads a whole welcome message, from a socket of your own.
    pub fn decode(message: &[u8]) -> Result<Self, ProtocolError> {
        let unexpected = match RelayMessage::decode(message).map_err(Fault::Decode)? {
            RelayMessage::Welcome(welcome) if welcome.version == VERSION => {
                return Ok(welcome.into());
            }
            RelayMessage::Welcome(_) => "another version's welcome",
            RelayMessage::Frame => "a frame before the welcome",
            RelayMessage::Pong(_) => "a pong before the welcome",
            RelayMessage::Close(_) => "a close in place of the welcome",
        };
        Err(Fault::Unexpected(unexpected).into())
    }
}

#[doc(hidden)]
impl From<wire::Welcome> for Welcome {
    fn from(welcome: wire::Welcome) -> Self {
        let limits = welcome.input_limits;
        Self {
            viewer: welcome.viewer,
            connection: welcome.connection,
            tick_rate: welcome.tick_rate,
            precision: welcome.precision.0,
            up_axis: welcome.up_axis,
            datagrams: welcome.capabilities & DATAGRAMS != 0,
            max_input_bytes: limits.max_bytes,
            inputs_per_second: limits.per_second,
            inputs_at_once: limits.at_once,
        }
    }
}
