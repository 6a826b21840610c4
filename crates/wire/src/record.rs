//! The records of a frame. Each is whole in itself, so the relay can share and concatenate them.

use crate::codec::{DecodeError, Reader, put_bytes, put_varint};
use crate::motion::{MOTION, Motion};

/// Block ids run from 0 to one less than this.
pub const MAX_BLOCKS: usize = 64;

/// Motion is sent at least every `2^MAX_RATE_SHIFT` ticks.
pub const MAX_RATE_SHIFT: u8 = 7;

/// A short name for an entity, from its enter to its leave. A slot is the same for every
/// viewer, which lets them share records, and it passes to another entity afterwards.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u32);

/// Why an entity left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeaveReason {
    /// The game removed the entity while this viewer could see it.
    Removed,
    /// The entity left for any other cause, such as being hidden.
    OutOfView,
}

/// One change to a client's replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Record<'a> {
    /// The entity comes into view: at rest, sent every tick, with no position and no blocks.
    /// Its motion and blocks follow in the same frame.
    Enter { slot: Slot, id: u64, class: u32, parent: Option<Slot> },
    /// The entity's class or parent changed.
    Traits { slot: Slot, class: u32, parent: Option<Slot> },
    /// The entity moved or turned. A child's motion is relative to its parent.
    Motion { slot: Slot, motion: Motion },
    /// A block's new value. `id` is under [`MAX_BLOCKS`].
    Block { slot: Slot, id: u8, data: &'a [u8] },
    /// Clears each block whose bit is set. The client need not have had them.
    ClearBlocks { slot: Slot, mask: u64 },
    /// The entity left rest: it last stood still this long before the frame's time.
    Wake { slot: Slot, micros_ago: u64 },
    /// The entity is at rest: it last moved this long before the frame's time.
    Rest { slot: Slot, micros_ago: u64 },
    /// From now on the entity's motion comes every `2^shift` ticks.
    Rate { slot: Slot, shift: u8 },
    /// Something happened to the entity, once.
    Event { slot: Slot, kind: u32, data: &'a [u8] },
    /// The entity goes out of the replica. Its children have left before it.
    Leave { slot: Slot, reason: LeaveReason },
    /// A message to this viewer alone.
    Message { kind: u32, data: &'a [u8] },
    /// Events or messages were dropped here, because the client was too far behind.
    Missed,
    /// The last input that the game simulated, and the state after it.
    InputAck { sequence: u64, state: &'a [u8] },
    /// Names the viewer's avatar among the entities in view. There is none once that entity leaves.
    Avatar { slot: Option<Slot> },
}

const ENTER: u8 = 0x01;
const TRAITS: u8 = 0x02;
const CLEAR_BLOCKS: u8 = 0x03;
const WAKE: u8 = 0x04;
const REST: u8 = 0x05;
const RATE: u8 = 0x06;
const EVENT: u8 = 0x07;
const LEAVE_REMOVED: u8 = 0x08;
const LEAVE_OUT_OF_VIEW: u8 = 0x09;
const MESSAGE: u8 = 0x0a;
const MISSED: u8 = 0x0b;
const INPUT_ACK: u8 = 0x0c;
const AVATAR: u8 = 0x0d;
/// The six low bits are the block's id.
const BLOCK: u8 = 0x40;

#[inline]
fn put_numbers<const N: usize>(out: &mut Vec<u8>, tag: u8, numbers: [u64; N]) {
    out.push(tag);
    for number in numbers {
        put_varint(out, number);
    }
}

fn optional(slot: Option<Slot>) -> u64 {
    slot.map_or(0, |slot| u64::from(slot.0) + 1)
}

impl Record<'_> {
    /// Appends the record's bytes.
    #[inline(always)] // Callers name the variant, so the match folds away.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Enter { slot, id, class, parent } => {
                put_numbers(out, ENTER, [slot.0.into(), id, class.into(), optional(parent)]);
            }
            Self::Traits { slot, class, parent } => {
                put_numbers(out, TRAITS, [slot.0.into(), class.into(), optional(parent)]);
            }
            Self::Motion { slot, ref motion } => motion.encode(slot, out),
            Self::Block { slot, id, data } => {
                debug_assert!(usize::from(id) < MAX_BLOCKS);
                put_numbers(out, BLOCK | id, [slot.0.into()]);
                put_bytes(out, data);
            }
            Self::ClearBlocks { slot, mask } => {
                put_numbers(out, CLEAR_BLOCKS, [slot.0.into(), mask])
            }
            Self::Wake { slot, micros_ago } => put_numbers(out, WAKE, [slot.0.into(), micros_ago]),
            Self::Rest { slot, micros_ago } => put_numbers(out, REST, [slot.0.into(), micros_ago]),
            Self::Rate { slot, shift } => put_numbers(out, RATE, [slot.0.into(), shift.into()]),
            Self::Event { slot, kind, data } => {
                put_numbers(out, EVENT, [slot.0.into(), kind.into()]);
                put_bytes(out, data);
            }
            Self::Leave { slot, reason } => {
                let tag = match reason {
                    LeaveReason::Removed => LEAVE_REMOVED,
                    LeaveReason::OutOfView => LEAVE_OUT_OF_VIEW,
                };
                put_numbers(out, tag, [slot.0.into()]);
            }
            Self::Message { kind, data } => {
                put_numbers(out, MESSAGE, [kind.into()]);
                put_bytes(out, data);
            }
            Self::Missed => out.push(MISSED),
            Self::InputAck { sequence, state } => {
                put_numbers(out, INPUT_ACK, [sequence]);
                put_bytes(out, state);
            }
            Self::Avatar { slot } => put_numbers(out, AVATAR, [optional(slot)]),
        }
    }
}

/// Decodes a frame's records one by one, and ends after the first error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Records<'a>(Reader<'a>);

impl<'a> Records<'a> {
    /// Reads the bytes that follow a frame's header.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Reader(bytes))
    }

    /// How many bytes follow the records taken so far.
    pub fn bytes_left(&self) -> usize {
        self.0.0.len()
    }

    #[inline]
    fn slot(&mut self) -> Result<Slot, DecodeError> {
        self.0.varint32("slot").map(Slot)
    }

    fn optional_slot(&mut self, field: &'static str) -> Result<Option<Slot>, DecodeError> {
        Ok(self.0.varint32(field)?.checked_sub(1).map(Slot))
    }

    fn shift(&mut self) -> Result<u8, DecodeError> {
        match self.0.byte("rate")? {
            shift @ 0..=MAX_RATE_SHIFT => Ok(shift),
            _ => Err(DecodeError::OutOfRange("rate")),
        }
    }

    #[inline]
    fn decode(&mut self, tag: u8) -> Result<Record<'a>, DecodeError> {
        Ok(match tag {
            MOTION.. => {
                Record::Motion { slot: self.slot()?, motion: Motion::decode(tag, &mut self.0)? }
            }
            BLOCK.. => {
                Record::Block { slot: self.slot()?, id: tag - BLOCK, data: self.0.bytes("block")? }
            }
            ENTER => Record::Enter {
                slot: self.slot()?,
                id: self.0.varint("entity id")?,
                class: self.0.varint32("class")?,
                parent: self.optional_slot("parent")?,
            },
            TRAITS => Record::Traits {
                slot: self.slot()?,
                class: self.0.varint32("class")?,
                parent: self.optional_slot("parent")?,
            },
            CLEAR_BLOCKS => {
                Record::ClearBlocks { slot: self.slot()?, mask: self.0.varint("block mask")? }
            }
            WAKE => Record::Wake { slot: self.slot()?, micros_ago: self.0.varint("wake time")? },
            REST => Record::Rest { slot: self.slot()?, micros_ago: self.0.varint("rest time")? },
            RATE => Record::Rate { slot: self.slot()?, shift: self.shift()? },
            EVENT => Record::Event {
                slot: self.slot()?,
                kind: self.0.varint32("event kind")?,
                data: self.0.bytes("event data")?,
            },
            LEAVE_REMOVED => Record::Leave { slot: self.slot()?, reason: LeaveReason::Removed },
            LEAVE_OUT_OF_VIEW => {
                Record::Leave { slot: self.slot()?, reason: LeaveReason::OutOfView }
            }
            MESSAGE => Record::Message {
                kind: self.0.varint32("message kind")?,
                data: self.0.bytes("message data")?,
            },
            MISSED => Record::Missed,
            INPUT_ACK => Record::InputAck {
                sequence: self.0.varint("input sequence")?,
                state: self.0.bytes("input state")?,
            },
            AVATAR => Record::Avatar { slot: self.optional_slot("avatar")? },
            _ => return Err(DecodeError::UnknownRecord(tag)),
        })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, DecodeError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let tag = self.0.byte("tag").ok()?;
        Some(self.decode(tag).inspect_err(|_| self.0 = Reader(&[])))
    }
}
