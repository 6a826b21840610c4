//! Datagrams carry motion unreliably, beside the frames.

use crate::codec::{DecodeError, Reader, put_varint};
use crate::record::Records;

const DATAGRAM: u8 = 0x05;

/// Absolute motions and perhaps an input ack, all true as of one tick. A datagram may be lost,
/// repeated or reordered, and it decodes alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Datagram<'a> {
    pub header: DatagramHeader,
    pub records: Records<'a>,
}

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
    /// Appends the start of a datagram; its records go straight after.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.push(DATAGRAM);
        let Self { number, follows_frame, needs_frame, tick, time_micros } = *self;
        for number in [number, follows_frame, needs_frame, tick, time_micros] {
            put_varint(out, number);
        }
    }
}

impl<'a> Datagram<'a> {
    /// Reads a datagram from the relay. Its records are decoded as they are iterated.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader(bytes);
        let kind = reader.byte("kind")?;
        if kind != DATAGRAM {
            return Err(DecodeError::UnknownMessage(kind));
        }
        let header = DatagramHeader {
            number: reader.varint("datagram number")?,
            follows_frame: reader.varint("followed frame")?,
            needs_frame: reader.varint("needed frame")?,
            tick: reader.varint("tick")?,
            time_micros: reader.varint("time")?,
        };
        Ok(Self { header, records: Records::new(reader.0) })
    }
}
