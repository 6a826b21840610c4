//! One `Publish` stream: an open, then ticks, each put together from its parts.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::task::{JoinHandle, unconstrained};
use tonic::Status;
use viewcast_core::Declaration;
use viewcast_proto::{PublishRequest, PublishResponse, publish_request::Request};

use super::decode::{decode, peek, weigh};
use super::departure;
use super::messages::Messages;
use crate::journal::TickParts;
use crate::memory::Term;
use crate::relay::Relay;
use crate::telemetry::Limit;
use crate::worlds::{Error, Error::Invalid, Publisher, Responses};

/// What a part takes besides its message and its lists.
const PART_BYTES: usize = 2 * size_of::<PublishRequest>();
/// The stream's window may fill while a part of this size is worked on.
const LARGE_PART_BYTES: usize = 1024 * 1024;

pub(super) struct Requests {
    pub relay: Arc<Relay>,
    pub messages: Messages,
}

/// What is read of a `PublishRequest` before its tick is whole.
#[derive(prost::Message)]
struct RequestHead {
    #[prost(message, optional, tag = "1")]
    open: Option<()>,
    #[prost(message, optional, tag = "2")]
    tick: Option<TickHead>,
}

#[derive(prost::Message)]
struct TickHead {
    #[prost(uint64, tag = "1")]
    number: u64,
    #[prost(bool, tag = "4")]
    more: bool,
}

impl Requests {
    /// Returns at once, because some clients send nothing until they have the response's headers.
    pub fn respond(self) -> BoxStream<'static, Result<PublishResponse, Status>> {
        let responses = stream::once(self.open()).map_ok(|(world, state)| {
            departure::logged(world, stream::try_unfold(state, next_response))
        });
        responses.try_flatten().map_err(Status::from).boxed()
    }

    async fn open(mut self) -> Result<(String, (Responses, Reader)), Error> {
        let relay = self.relay.clone();
        let declaration = relay.worlds.draining.run_until_cancelled(self.declaration()).await;
        let declaration = declaration.ok_or(Error::ShuttingDown)?;
        let declaration = declaration.inspect_err(|error| note(&relay, None, error))?;
        let world = declaration.name().to_owned();
        let (publisher, responses) =
            relay.open(declaration).await.inspect_err(|error| note(&relay, Some(&world), error))?;
        let name = world.clone();
        // The reader has a task of its own, so that decoding the next tick overlaps with everything else.
        let reader = tokio::spawn(async move {
            tokio::select! {
                biased;
                () = publisher.ended() => Ok(()),
                outcome = self.read_ticks(&publisher) => {
                    outcome.inspect_err(|error| note(&relay, Some(&world), error))
                }
            }
        });
        Ok((name, (responses, reader)))
    }

    async fn declaration(&mut self) -> Result<Declaration, Error> {
        let worlds = &self.relay.worlds;
        let first =
            self.messages.decode(&worlds.limits, worlds.memory.account(Term::Passing).empty());
        let Some((PublishRequest { request: Some(Request::Open(open)) }, _memory)) = first.await?
        else {
            return Err(Invalid("open: a stream's first message must be an open".into()));
        };
        let world = open.world.ok_or_else(|| Invalid("open.world: it is required".into()))?;
        Ok(Declaration::new(&world)?)
    }

    async fn read_ticks(&mut self, publisher: &Publisher) -> Result<(), Error> {
        // HTTP/2 takes in this much of a stream that is not being read.
        let window_bytes = self.relay.worlds.limits.publisher_window_bytes as usize;
        while let Some((tick, bytes)) = self.next_tick(publisher).await? {
            let mut submitting = std::pin::pin!(publisher.submit(tick, bytes));
            if unconstrained(submitting.as_mut()).now_or_never().is_none() {
                let mut window = publisher.source.tick_memory();
                window
                    .try_grow(window_bytes)
                    .map_err(|cause| Error::out_of_memory("tick", cause))?;
                submitting.await;
            }
        }
        Ok(())
    }

    /// Returns the next tick, and roughly how much memory it takes. No part is decoded until the
    /// whole tick is known to be within its limits.
    async fn next_tick(
        &mut self,
        publisher: &Publisher,
    ) -> Result<Option<(TickParts, usize)>, Error> {
        let (limits, source) = (self.relay.worlds.limits, &publisher.source);
        let (mut parts, mut memory) = (Vec::<Bytes>::new(), source.tick_memory());
        let mut window = source.tick_memory();
        let (mut bytes, mut entries, mut decoded_bytes, mut unfinished) = (0, 0, 0, None);
        while let Some(len) = self.messages.next_len(limits.message_bytes).await? {
            if len >= LARGE_PART_BYTES && window.bytes() == 0 {
                source.reserve(&mut window, limits.publisher_window_bytes as usize).await?;
            }
            source.reserve(&mut memory, PART_BYTES + len).await?;
            let Some(message) = self.messages.read(len).await? else { break };
            let weight = weigh::<PublishRequest>(&message, limits.message_entries).await?;
            let TickHead { number, more } = tick_head(&message).await?;
            bytes += len;
            // An empty part takes room too.
            entries += weight.entries() + 1;
            decoded_bytes += weight.bytes;
            self.check_size(number, bytes, entries)?;
            parts.push(message);
            if more {
                unfinished.get_or_insert(number);
                continue;
            }
            source.reserve(&mut memory, decoded_bytes).await?;
            let kept = if publisher.is_journaled { parts.clone() } else { Vec::new() };
            let (requests, memory) = decode::<PublishRequest>(parts, memory).await?;
            let (mut tick, mut kept, bytes) =
                (TickParts::default(), kept.into_iter(), memory.bytes());
            for PublishRequest { request } in requests {
                if let Some(Request::Tick(part)) = request {
                    tick.push(part, kept.next());
                }
            }
            tick.memory = Some(memory);
            return Ok(Some((tick, bytes)));
        }
        unfinished.map_or(Ok(None), |number| {
            Err(Invalid(format!("tick.more: the stream ended inside tick {number}")))
        })
    }

    fn check_size(&self, number: u64, bytes: usize, entries: usize) -> Result<(), Error> {
        let limits = &self.relay.worlds.limits;
        let (limit, unit, key) = if bytes > limits.tick_bytes {
            (limits.tick_bytes, "bytes", Limit::TICK_BYTES)
        } else if entries > limits.tick_entries {
            (limits.tick_entries, "entries", Limit::TICK_ENTRIES)
        } else {
            return Ok(());
        };
        let cause = format!("tick: the parts of tick {number} pass the limit of {limit} {unit}");
        Err(Error::over(key, &cause))
    }
}

async fn tick_head(message: &Bytes) -> Result<TickHead, Error> {
    match peek::<PublishRequest, RequestHead>(message).await? {
        RequestHead { open: Some(()), .. } => Err(Invalid("open: a stream has only one".into())),
        RequestHead { tick, .. } => tick.ok_or_else(|| Invalid("request: set open or tick".into())),
    }
}

/// The task that reads a stream's ticks, and the fault that stopped it.
type Reader = JoinHandle<Result<(), Error>>;

/// The reader's fault comes last, after the answers to the ticks that preceded it.
async fn next_response(
    (mut responses, reader): (Responses, Reader),
) -> Result<Option<(PublishResponse, (Responses, Reader))>, Error> {
    match responses.next().await? {
        response @ Some(_) => Ok(Some((PublishResponse { response }, (responses, reader)))),
        None => reader.await.unwrap_or(Err(Error::Internal)).map(|()| None),
    }
}

fn note(relay: &Relay, world: Option<&str>, error: &Error) {
    if error.is_bad_request() {
        tracing::warn!(world, error = error.to_string(), "bad request from a publisher");
        error.count_as_bad_tick(&relay.worlds.telemetry);
    }
}
