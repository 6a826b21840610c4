//! One `Publish` stream: an open, then ticks, each put together from its parts.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::task::{JoinHandle, unconstrained};
use tonic::Status;
use viewcast_core::Declaration;
use viewcast_proto::{
    DecodedPart, PublishRequest, PublishResponse, TickHead, publish_request::Request,
};

use super::decode::weigh;
use super::departure;
use super::encoded_tick::{EncodedTick, head_of};
use super::messages::Messages;
use crate::memory::{Reservation, Term};
use crate::relay::Relay;
use crate::telemetry::Limit;
use crate::worlds::{Error, Error::Invalid, Publisher, Responses, Source};

/// What a part takes besides its message and its lists.
const PART_BYTES: usize = 2 * size_of::<DecodedPart>();
/// The stream's window may fill while a part of this size is worked on.
const LARGE_PART_BYTES: usize = 1024 * 1024;
/// A publisher that is held back is expected to send this many more ticks meanwhile.
const TICKS_IN_WINDOW: usize = 16;

pub(super) struct Requests {
    pub relay: Arc<Relay>,
    pub messages: Messages,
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
        while let Some(encoded) = self.next_tick(&publisher.source).await? {
            let tick = encoded.decode(publisher).await?;
            let bytes = tick.memory.as_ref().map_or(0, Reservation::bytes);
            let mut submitting = std::pin::pin!(publisher.submit(tick, bytes));
            // The stream's window fills with more such ticks while its publisher is held back.
            if unconstrained(submitting.as_mut()).now_or_never().is_none() {
                let mut window = publisher.source.tick_memory();
                // Refusing would lose a tick that has its memory already, and would free little.
                let _ = window.try_grow(window_bytes.min(bytes.saturating_mul(TICKS_IN_WINDOW)));
                submitting.await;
            }
        }
        Ok(())
    }

    /// No part is decoded until the whole tick is known to be within its limits.
    async fn next_tick(&mut self, source: &Source) -> Result<Option<EncodedTick>, Error> {
        let (limits, mut tick) = (self.relay.worlds.limits, EncodedTick::new(source));
        let (mut bytes, mut entries, mut unfinished) = (0, 0, None);
        while let Some(len) = self.messages.next_len(limits.message_bytes).await? {
            // The stream's window also fills up while a large part is worked on.
            let is_first_large = len >= LARGE_PART_BYTES && bytes < LARGE_PART_BYTES;
            let most = if is_first_large { limits.publisher_window_bytes as usize } else { 0 };
            let window = len.min(most);
            source.reserve(&mut tick.memory, PART_BYTES + len + window).await?;
            let Some(message) = self.messages.read(len).await? else { break };
            let weight = weigh::<PublishRequest>(&message, limits.message_entries).await?;
            let TickHead { number, more } = head_of(&message).await?;
            bytes += len;
            // An empty part takes room too.
            entries += weight.entries() + 1;
            self.check_size(number, bytes, entries)?;
            tick.push(message, weight);
            if !more {
                return Ok(Some(tick));
            }
            unfinished.get_or_insert(number);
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
