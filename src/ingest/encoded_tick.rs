//! A tick whose parts have been read and weighed, but not decoded.

use bytes::Bytes;
use viewcast_proto::{PublishRequest, publish_request::Request};

use super::decode::{decode, peek};
use crate::journal::TickParts;
use crate::memory::{Reservation, Weight};
use crate::worlds::{Error, Error::Invalid, Publisher, Source};

/// What is read of a `Tick` before all its parts have come.
#[derive(prost::Message)]
pub(super) struct TickHead {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(bool, tag = "4")]
    pub more: bool,
}

/// The same of a `PublishRequest`.
#[derive(prost::Message)]
struct RequestHead {
    #[prost(message, optional, tag = "1")]
    open: Option<()>,
    #[prost(message, optional, tag = "2")]
    tick: Option<TickHead>,
}

impl TickHead {
    /// Fails unless the message is a part of a tick.
    pub async fn of(message: &Bytes) -> Result<Self, Error> {
        let RequestHead { open, tick } = peek::<PublishRequest, _>(message).await?;
        if open.is_some() {
            return Err(Invalid("open: a stream has only one".into()));
        }
        tick.ok_or_else(|| Invalid("request: set open or tick".into()))
    }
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
        let (requests, memory) = decode(parts, memory).await?;
        for PublishRequest { request } in requests {
            if let Some(Request::Tick(part)) = request {
                tick.push(part, kept.next());
            }
        }
        tick.memory = Some(memory);
        Ok(tick)
    }
}
