//! Subjects, and requests of any size from one node to another.

use std::collections::HashMap;
use std::time::Duration;

use async_nats::{Client, Request, RequestErrorKind, Subject, Subscriber, connection::State};
use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::time::timeout;
use viewcast_proto::cluster::{
    ChunkedPayload, Envelope, Failure, FailureKind, Pull, envelope::Content,
};

use super::{decode, malformed, random_id, unknown};
use crate::{clock::now, memory::Reservation, telemetry::Limit, worlds::Error};

/// This is the room in a NATS message for the fields around a chunk.
const WRAPPING_BYTES: usize = 128;
/// A longer chunk would keep other worlds' ticks waiting, whatever NATS allows.
const CHUNK_BYTES: usize = 256 * 1024;
const PAYLOAD_BYTES: u64 = 4 << 30;
const PAYLOADS: usize = 256;
/// A payload that nobody pulls is dropped after this long.
const PAYLOAD_LIFE: Duration = Duration::from_secs(10);

/// The last token of a request's subject.
pub(super) mod topic {
    pub const REPORT: &str = "report";
    pub const FETCH: &str = "fetch";
    pub const JOIN: &str = "join";
    pub const REVOCATIONS: &str = "revocations";
    pub const CALL: &str = "call";
    pub const PULL: &str = "pull";
}

pub(super) struct Rpc {
    pub node: u64,
    client: Client,
    /// The cluster's name, which starts every subject.
    prefix: String,
    timeout: Duration,
    /// Payloads that are too large for one message wait here, each with the time of its last pull.
    /// Pulling goes at the receiver's speed, where pushing would have NATS cut off a slow consumer.
    payloads: Mutex<HashMap<u64, (Bytes, Duration)>>,
}

/// Why a request has no answer.
pub(super) struct Unanswered {
    pub error: Error,
    /// This is false if it is certain that the other node did nothing.
    pub may_have_run: bool,
}

impl From<Unanswered> for Error {
    fn from(unanswered: Unanswered) -> Self {
        unanswered.error
    }
}

impl From<Error> for Unanswered {
    fn from(error: Error) -> Self {
        Self { may_have_run: !matches!(error, Error::NoWorld(_)), error }
    }
}

pub(super) fn nats_is_away() -> Error {
    Error::Unreachable("this node cannot reach NATS".into())
}

impl Rpc {
    pub fn new(client: Client, prefix: String, timeout: Duration) -> Self {
        Self { node: random_id(), client, prefix, timeout, payloads: Mutex::default() }
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub fn chunk_bytes(&self) -> usize {
        self.client.max_payload().saturating_sub(WRAPPING_BYTES).clamp(1, CHUNK_BYTES)
    }

    pub fn log_subject(&self, world: &str) -> Subject {
        format!("{}.log.{world}", self.prefix).into()
    }

    pub fn revocations_subject(&self) -> Subject {
        format!("{}.revocations", self.prefix).into()
    }

    fn node_subject(&self, node: u64, topic: &str) -> Subject {
        format!("{}.node.{node:016x}.{topic}", self.prefix).into()
    }

    pub async fn subscribe(&self, subject: Subject) -> Result<Subscriber, Error> {
        self.client.subscribe(subject).await.map_err(|_| nats_is_away())
    }

    pub async fn requests(&self) -> Result<Subscriber, Error> {
        self.subscribe(self.node_subject(self.node, "*")).await
    }

    /// Uses each kind of subject once, so that NATS says now if this node may not.
    pub async fn try_subjects(&self) -> Result<(), Error> {
        // No world has this name, and no node can decode this payload.
        let (name, payload) = ("~", Bytes::from_static(&[0xff]));
        let own = self.node_subject(self.node, name);
        for subject in [own, self.log_subject(name), self.revocations_subject()] {
            drop(self.subscribe(subject.clone()).await?);
            self.client.publish(subject, payload.clone()).await.map_err(|_| nats_is_away())?;
        }
        Ok(())
    }

    /// Drops the message while NATS is away: it would be stale by the time it left.
    pub async fn publish(&self, subject: Subject, message: &impl Message) -> bool {
        self.is_connected()
            && self.client.publish(subject, message.encode_to_vec().into()).await.is_ok()
    }

    /// Publishes, and returns after `wait`, or at once with false if no other node is listening.
    pub async fn probe(&self, subject: Subject, message: &impl Message, wait: Duration) -> bool {
        let request = Request::new().payload(message.encode_to_vec().into());
        // The client would keep an unanswered request in its shared inbox for good.
        let sent = self.client.send_request(subject, request.inbox(self.client.new_inbox()));
        timeout(wait, sent).await.is_err()
    }

    pub async fn flush(&self) {
        let _ = self.client.flush().await;
    }

    pub async fn request<A: Message + Default + 'static>(
        &self,
        node: u64,
        topic: &str,
        request: &impl Message,
    ) -> Result<A, Unanswered> {
        Ok(decode(self.request_encoded(self.timeout, (node, topic), request, None).await?).await?)
    }

    /// Returns the answer still encoded. `wait` is allowed for each message of the exchange, and
    /// `memory` grows by a large answer's size before that is pulled.
    pub async fn request_encoded(
        &self,
        wait: Duration,
        (node, topic): (u64, &str),
        request: &impl Message,
        memory: Option<&mut Reservation>,
    ) -> Result<Bytes, Unanswered> {
        let envelope = self.wrap(Ok(request.encode_to_vec().into()));
        let reply = self.exchange((node, topic), &envelope, wait).await;
        if let Some(Content::Chunked(payload)) = envelope.content {
            self.payloads.lock().remove(&payload.id);
        }
        Ok(self.unwrap(reply?, wait, memory).await?)
    }

    async fn exchange(
        &self,
        (node, topic): (u64, &str),
        request: &Envelope,
        wait: Duration,
    ) -> Result<Bytes, Unanswered> {
        if !self.is_connected() {
            return Err(Unanswered { error: nats_is_away(), may_have_run: false });
        }
        let sent =
            self.client.request(self.node_subject(node, topic), request.encode_to_vec().into());
        let (problem, may_have_run) = match timeout(wait, sent).await {
            Ok(Ok(reply)) => return Ok(reply.payload),
            Ok(Err(error)) if error.kind() == RequestErrorKind::NoResponders => ("has gone", false),
            _ => ("does not answer", true),
        };
        let error = Error::Unreachable(format!("node {node:016x} of the cluster {problem}"));
        Err(Unanswered { error, may_have_run })
    }

    pub fn wrap(&self, outcome: Result<Bytes, Error>) -> Envelope {
        let content = outcome.and_then(|data| match data.len() <= self.chunk_bytes() {
            true => Ok(Content::Data(data)),
            false => self.set_aside(data).map(Content::Chunked),
        });
        Envelope { content: Some(content.unwrap_or_else(|error| Content::Failure(error.into()))) }
    }

    pub async fn unwrap(
        &self,
        envelope: Bytes,
        wait: Duration,
        memory: Option<&mut Reservation>,
    ) -> Result<Bytes, Error> {
        let ChunkedPayload { node, id, size } = match open(envelope)? {
            Ok(data) => return Ok(data),
            Err(payload) => payload,
        };
        if size > PAYLOAD_BYTES {
            return Err(malformed(format_args!(
                "it has {size} bytes; the limit is {PAYLOAD_BYTES}"
            )));
        }
        if let Some(memory) = memory {
            memory.try_grow(size as usize).map_err(|cause| Error::out_of_memory("world", cause))?;
        }
        let mut whole = Vec::new();
        while (whole.len() as u64) < size {
            let pull = Pull { id, offset: whole.len() as u64 }.encode_to_vec().into();
            let reply = self.exchange((node, topic::PULL), &self.wrap(Ok(pull)), wait).await?;
            let chunk = open(reply)?.ok().filter(|chunk| !chunk.is_empty());
            whole.extend_from_slice(&chunk.ok_or_else(|| malformed("a chunk is empty"))?);
        }
        Ok(whole.into())
    }

    fn set_aside(&self, data: Bytes) -> Result<ChunkedPayload, Error> {
        let mut payloads = self.payloads.lock();
        if payloads.len() >= PAYLOADS {
            return Err(Error::Unreachable(format!(
                "a node has {PAYLOADS} large messages under way"
            )));
        }
        let payload = ChunkedPayload { node: self.node, id: random_id(), size: data.len() as u64 };
        payloads.insert(payload.id, (data, now()));
        Ok(payload)
    }

    pub fn chunk(&self, Pull { id, offset }: Pull) -> Result<Bytes, Error> {
        let mut payloads = self.payloads.lock();
        let gone = || Error::Unreachable("a large message was not fetched in time".into());
        let (data, pulled_at) = payloads.get_mut(&id).ok_or_else(gone)?;
        let start = offset.min(data.len() as u64) as usize;
        let end = data.len().min(start + self.chunk_bytes());
        let chunk = data.slice(start..end);
        *pulled_at = now();
        if end == data.len() {
            payloads.remove(&id);
        }
        Ok(chunk)
    }

    pub fn drop_stale_payloads(&self) {
        self.payloads.lock().retain(|_, (_, pulled_at)| now() < *pulled_at + PAYLOAD_LIFE);
    }
}

/// Returns the data, or else where to pull it from.
fn open(envelope: Bytes) -> Result<Result<Bytes, ChunkedPayload>, Error> {
    match Envelope::decode(envelope).map_err(malformed)?.content {
        Some(Content::Data(data)) => Ok(Ok(data)),
        Some(Content::Chunked(payload)) => Ok(Err(payload)),
        Some(Content::Failure(failure)) => Err(failure.into()),
        None => Err(unknown("what an envelope holds")),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Invalid(_) => FailureKind::Invalid,
            Error::OverLimit { .. } => FailureKind::OverLimit,
            Error::NotFound(_) | Error::Deleted | Error::Abandoned => FailureKind::NotFound,
            Error::NoWorld(_) => FailureKind::NoWorld,
            _ => FailureKind::Unspecified,
        };
        let limit = error.limit().map_or("", Limit::key).to_owned();
        let message = if let Error::NoWorld(name) = error { name } else { error.to_string() };
        Self { kind: kind.into(), message, limit }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let limit = Limit::from_key(&failure.limit);
        match (failure.kind(), failure.message) {
            (FailureKind::Invalid, message) => Self::Invalid(message),
            (FailureKind::OverLimit, message) => Self::OverLimit { limit, message },
            (FailureKind::NotFound, message) => Self::NotFound(message),
            (FailureKind::NoWorld, name) => Self::NoWorld(name),
            (FailureKind::Unspecified, message) => Self::Unreachable(message),
        }
    }
}
