//! Datagrams carry motion unreliably, beside the frames. They may be lost, repeated or reordered.

use crate::codec::{DecodeError, Reader, put_varint};

const DATAGRAM: u8 = 0x05;

/// What precedes a datagram's records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DatagramHeader {
    /// Numbers rise from 1 on each connection.
    pub number: u64,
    /// The last frame that was sent before the datagram, which places it among the frames.
    pub follows_frame: u64,
    /// A client that does not have this frame yet must drop the datagram.
    pub needs_frame: u64,
    pub tick: u64,
    /// The game's simulation clock at that tick.
    pub time_micros: u64,
}

impl DatagramHeader {
    /// The most bytes that [`encode`](Self::encode) appends.
    pub const MAX_BYTES: usize = 51;

    /// Appends the start of a datagram; its records go straight after.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.push(DATAGRAM);
        let Self { number, follows_frame, needs_frame, tick, time_micros } = *self;
        for number in [number, follows_frame, needs_frame, tick, time_micros] {
            put_varint(out, number);
        }
    }

    /// Reads the start of a datagram from the relay.
    pub fn decode(datagram: &[u8]) -> Result<Self, DecodeError> {
        Self::take(&mut Reader(datagram))
    }

    pub(crate) fn take(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let kind = reader.byte("kind")?;
        if kind != DATAGRAM {
            return Err(DecodeError::UnknownMessage(kind));
        }
        Ok(Self {
            number: reader.varint("datagram number")?,
            follows_frame: reader.varint("followed frame")?,
            needs_frame: reader.varint("needed frame")?,
            tick: reader.varint("tick")?,
            time_micros: reader.varint("time")?,
        })
    }
}
