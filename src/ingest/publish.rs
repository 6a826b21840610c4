//! One `Publish` stream: an open, then ticks, each put together from its parts.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::task::JoinHandle;
use tonic::{Code, Status, Streaming};
use viewcast_core::Declaration;
use viewcast_proto::{PublishRequest, PublishResponse, Tick, publish_request::Request};

use super::decode::{Decoder, ENTRY_BYTES};
use super::departure;
use crate::journal::TickParts;
use crate::relay::Relay;
use crate::telemetry::Limit;
use crate::worlds::{Error, Error::Invalid, Publisher, Responses};

pub(super) struct Requests {
    pub relay: Arc<Relay>,
    pub decoder: Arc<Decoder>,
    pub stream: Streaming<Bytes>,
}

/// One request, with the message that it came in and its count of entries.
struct Received {
    request: Request,
    message: Bytes,
    entries: usize,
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
        let Some(Received { request: Request::Open(open), .. }) = self.next().await? else {
            return Err(Invalid("open: a stream's first message must be an open".into()));
        };
        let world = open.world.ok_or_else(|| Invalid("open.world: it is required".into()))?;
        Ok(Declaration::new(&world)?)
    }

    async fn read_ticks(&mut self, publisher: &Publisher) -> Result<(), Error> {
        while let Some((tick, bytes)) = self.next_tick(publisher.is_journaled).await? {
            publisher.submit(tick, bytes).await;
        }
        Ok(())
    }

    /// Returns the next tick, and roughly how much memory it takes.
    async fn next_tick(&mut self, keep_encoded: bool) -> Result<Option<(TickParts, usize)>, Error> {
        let (mut tick, mut bytes, mut entries) = (TickParts::default(), 0, 0);
        while let Some(received) = self.next().await? {
            let Request::Tick(part) = received.request else {
                return Err(Invalid("open: a stream has only one".into()));
            };
            bytes += received.message.len();
            // An empty part takes room too.
            entries += received.entries + 1;
            self.check_size(part.number, bytes, entries)?;
            let more = part.more;
            tick.push(part, keep_encoded.then_some(received.message));
            if !more {
                return Ok(Some((tick, bytes + entries * ENTRY_BYTES)));
            }
        }
        tick.parts().first().map_or(Ok(None), |Tick { number, .. }| {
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

    /// Returns `None` once the publisher has finished sending, or has gone.
    async fn next(&mut self) -> Result<Option<Received>, Error> {
        let message = match self.stream.message().await {
            Ok(Some(message)) => message,
            Ok(None) => return Ok(None),
            Err(status) if status.code() == Code::OutOfRange => {
                return Err(super::oversized(self.relay.worlds.limits.message_bytes));
            }
            // A status has a source when the socket or the HTTP/2 stream failed.
            Err(status) if std::error::Error::source(&status).is_some() => return Ok(None),
            Err(status) => return Err(Invalid(status.message().to_owned())),
        };
        let (PublishRequest { request }, entries) = self.decoder.decode(message.clone()).await?;
        let request = request.ok_or_else(|| Invalid("request: set open or tick".into()))?;
        Ok(Some(Received { request, message, entries }))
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
