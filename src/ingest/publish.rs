//! One `Publish` stream: an open, then ticks, each put together from its parts.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::task::JoinHandle;
use tonic::{Code, Status, Streaming};
use viewcast_core::Declaration;
use viewcast_core::Error::{Invalid, OverLimit};
use viewcast_proto::{PublishRequest, PublishResponse, Tick, publish_request::Request};

use super::decode::{Decoder, ENTRY_BYTES};
use crate::telemetry::Limit;
use crate::worlds::{Error, Publisher, Responses, Worlds};

pub(super) struct Requests {
    pub runtime: Arc<Worlds>,
    pub decoder: Arc<Decoder>,
    pub stream: Streaming<Bytes>,
}

/// One request, with the message that it came in and its count of entries.
struct Received {
    request: Request,
    message: Bytes,
    entries: usize,
}

/// The parts of one tick, the messages that they came in, and their size.
#[derive(Default)]
struct Parts {
    decoded: Vec<Tick>,
    encoded: Vec<Bytes>,
    bytes: usize,
    entries: usize,
}

impl Requests {
    /// Returns at once, because some clients send nothing until they have the response's headers.
    pub fn respond(self) -> BoxStream<'static, Result<PublishResponse, Status>> {
        let responses = stream::once(self.open())
            .map_ok(|(responses, reader)| stream::try_unfold((responses, reader), next_response));
        responses.try_flatten().map_err(Status::from).boxed()
    }

    async fn open(mut self) -> Result<(Responses, Reader), Error> {
        let runtime = self.runtime.clone();
        let declaration = runtime.draining().run_until_cancelled(self.declaration()).await;
        let declaration = declaration.ok_or(Error::ShuttingDown)?;
        let declaration = declaration.inspect_err(|error| note(&runtime, None, error))?;
        let world = declaration.name().to_owned();
        let (publisher, responses) = runtime
            .open(declaration)
            .await
            .inspect_err(|error| note(&runtime, Some(&world), error))?;
        // A task of its own, so that decoding the next tick overlaps with everything else.
        let reader = tokio::spawn(async move {
            tokio::select! {
                biased;
                () = publisher.ended() => Ok(()),
                outcome = self.read_ticks(&publisher) => {
                    outcome.inspect_err(|error| note(&runtime, Some(&world), error))
                }
            }
        });
        Ok((responses, reader))
    }

    async fn declaration(&mut self) -> Result<Declaration, Error> {
        let Some(Received { request: Request::Open(open), .. }) = self.next().await? else {
            return Err(Invalid("open: a stream's first message must be an open".into()).into());
        };
        let world = open.world.ok_or_else(|| Invalid("open.world: it is required".into()))?;
        Ok(Declaration::new(&world)?)
    }

    async fn read_ticks(&mut self, publisher: &Publisher) -> Result<(), Error> {
        while let Some(Parts { decoded, encoded, bytes, entries }) = self.next_tick().await? {
            publisher.submit(decoded, encoded, bytes + entries * ENTRY_BYTES).await;
        }
        Ok(())
    }

    async fn next_tick(&mut self) -> Result<Option<Parts>, Error> {
        let mut parts = Parts::default();
        while let Some(Received { request, message, entries }) = self.next().await? {
            let Request::Tick(part) = request else {
                return Err(Invalid("open: a stream has only one".into()).into());
            };
            parts.bytes += message.len();
            // An empty part takes room too.
            parts.entries += entries + 1;
            self.check_size(part.number, &parts)?;
            let more = part.more;
            parts.decoded.push(part);
            parts.encoded.push(message);
            if !more {
                return Ok(Some(parts));
            }
        }
        parts.decoded.first().map_or(Ok(None), |Tick { number, .. }| {
            Err(Invalid(format!("tick.more: the stream ended inside tick {number}")).into())
        })
    }

    fn check_size(&self, number: u64, parts: &Parts) -> Result<(), Error> {
        let limits = self.runtime.limits();
        let (limit, unit, key) = if parts.bytes > limits.tick_bytes {
            (limits.tick_bytes, "bytes", Limit::TICK_BYTES)
        } else if parts.entries > limits.tick_entries {
            (limits.tick_entries, "entries", Limit::TICK_ENTRIES)
        } else {
            return Ok(());
        };
        let refusal =
            format!("tick: the parts of tick {number} pass the limit of {limit} {unit} {key}");
        Err(OverLimit { limit: None, message: refusal }.into())
    }

    /// `None` once the publisher has finished sending, or has gone.
    async fn next(&mut self) -> Result<Option<Received>, Error> {
        let message = match self.stream.message().await {
            Ok(Some(message)) => message,
            Ok(None) => return Ok(None),
            Err(status) if status.code() == Code::OutOfRange => {
                return Err(super::oversized(self.runtime.limits().message_bytes).into());
            }
            // It has a source when the socket or the HTTP/2 stream failed.
            Err(status) if std::error::Error::source(&status).is_some() => return Ok(None),
            Err(status) => return Err(Invalid(status.message().to_owned()).into()),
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

fn note(runtime: &Worlds, world: Option<&str>, error: &Error) {
    if let Error::Refused(error) = error {
        tracing::warn!(world, error = error.to_string(), "bad request from a publisher");
        runtime.telemetry().bad_tick(error);
    }
}
