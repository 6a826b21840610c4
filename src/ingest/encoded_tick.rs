//! A tick whose parts have been read and weighed, but not decoded.

use bytes::Bytes;
use viewcast_proto::{DecodedPart, PublishRequest, RequestHead, TickHead};

use super::decode::{decode, peek};
use crate::journal::TickParts;
use crate::memory::{Reservation, Weight};
use crate::worlds::{Error, Error::Invalid, Publisher, Source};

/// Fails unless the message is a part of a tick.
pub(super) async fn head_of(message: &Bytes) -> Result<TickHead, Error> {
    let RequestHead { open, tick } = peek::<PublishRequest, _>(message).await?;
    if open.is_some() {
        return Err(Invalid("open: a stream has only one".into()));
    }
    tick.ok_or_else(|| Invalid("request: set open or tick".into()))
}

pub(super) struct EncodedTick {
    parts: Vec<Bytes>,
    decoded_bytes: usize,
    /// This covers the parts as they are now.
    pub memory: Reservation,
}

impl EncodedTick {
    pub fn new(source: &Source) -> Self {
        Self { parts: Vec::new(), decoded_bytes: 0, memory: source.tick_memory() }
    }

    pub fn push(&mut self, part: Bytes, weight: Weight) {
        self.parts.push(part);
        self.decoded_bytes += weight.bytes;
    }

    pub async fn decode(self, publisher: &Publisher) -> Result<TickParts, Error> {
        let Self { parts, decoded_bytes, mut memory } = self;
        let mut tick = TickParts::default();
        tick.turn = publisher.take_turn(memory.bytes() + decoded_bytes).await;
        publisher.source.reserve(&mut memory, decoded_bytes).await?;
        let mut kept = if publisher.is_journaled { parts.clone() } else { Vec::new() }.into_iter();
        let (parts, memory) =
            decode::<PublishRequest, _>(parts, memory, DecodedPart::decode).await?;
        parts.into_iter().flatten().for_each(|part| tick.push(part, kept.next()));
        tick.memory = Some(memory);
        Ok(tick)
    }
}
