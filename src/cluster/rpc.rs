//! Subjects, and requests of any size from one node to another.

use std::collections::HashMap;
use std::time::Duration;

use async_nats::{Client, Request, RequestErrorKind, Subject, Subscriber, connection::State};
use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::time::timeout;
use viewcast_core::Error::{Invalid, NotFound, OverLimit};
use viewcast_proto::cluster::{Envelope, Failure, FailureKind, Parcel, Pull, envelope::Content};

use super::{malformed, random_id, unknown};
use crate::{clock::now, worlds::Error};

/// Room in a NATS message for the fields around a piece.
const WRAPPING_BYTES: usize = 128;
/// A longer piece would keep other worlds' ticks waiting, whatever NATS allows.
const PIECE_BYTES: usize = 256 * 1024;
const PARCEL_BYTES: u64 = 4 << 30;
const PARCELS: usize = 256;
/// A parcel that nobody pulls is dropped after this long.
const PARCEL_LIFE: Duration = Duration::from_secs(10);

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
    /// What is too large to send, with when it was last pulled from. Pulling keeps the receiver's
    /// pace, where pushing would have NATS cut it off as a slow consumer.
    parcels: Mutex<HashMap<u64, (Bytes, Duration)>>,
}

/// Why a request has no answer.
pub(super) struct Unanswered {
    pub error: Error,
    /// False if it is certain that the other node did nothing.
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
    pub fn new(client: Client, prefix: String) -> Self {
        Self { node: random_id(), client, prefix, parcels: Mutex::default() }
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub fn piece_bytes(&self) -> usize {
        self.client.max_payload().saturating_sub(WRAPPING_BYTES).clamp(1, PIECE_BYTES)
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

    /// `patience` is for each message of the exchange.
    pub async fn request(
        &self,
        (node, topic): (u64, &str),
        request: Bytes,
        patience: Duration,
    ) -> Result<Bytes, Unanswered> {
        let envelope = self.wrap(Ok(request));
        let reply = self.exchange((node, topic), &envelope, patience).await;
        if let Some(Content::Parcel(parcel)) = envelope.content {
            self.parcels.lock().remove(&parcel.id);
        }
        Ok(self.unwrap(reply?, patience).await?)
    }

    async fn exchange(
        &self,
        (node, topic): (u64, &str),
        request: &Envelope,
        patience: Duration,
    ) -> Result<Bytes, Unanswered> {
        if !self.is_connected() {
            return Err(Unanswered { error: nats_is_away(), may_have_run: false });
        }
        let sent =
            self.client.request(self.node_subject(node, topic), request.encode_to_vec().into());
        let (problem, may_have_run) = match timeout(patience, sent).await {
            Ok(Ok(reply)) => return Ok(reply.payload),
            Ok(Err(error)) if error.kind() == RequestErrorKind::NoResponders => ("has gone", false),
            _ => ("does not answer", true),
        };
        let error = Error::Unreachable(format!("node {node:016x} of the cluster {problem}"));
        Err(Unanswered { error, may_have_run })
    }

    pub fn wrap(&self, outcome: Result<Bytes, Error>) -> Envelope {
        let content = outcome.and_then(|data| match data.len() <= self.piece_bytes() {
            true => Ok(Content::Data(data)),
            false => self.set_aside(data).map(Content::Parcel),
        });
        Envelope { content: Some(content.unwrap_or_else(|error| Content::Failure(error.into()))) }
    }

    pub async fn unwrap(&self, envelope: Bytes, patience: Duration) -> Result<Bytes, Error> {
        let Parcel { node, id, size } = match open(envelope)? {
            Ok(data) => return Ok(data),
            Err(parcel) => parcel,
        };
        if size > PARCEL_BYTES {
            return Err(malformed(format_args!(
                "it has {size} bytes; the limit is {PARCEL_BYTES}"
            )));
        }
        let mut whole = Vec::new();
        while (whole.len() as u64) < size {
            let pull = Pull { id, offset: whole.len() as u64 }.encode_to_vec().into();
            let reply = self.exchange((node, topic::PULL), &self.wrap(Ok(pull)), patience).await?;
            let piece = open(reply)?.ok().filter(|piece| !piece.is_empty());
            whole.extend_from_slice(&piece.ok_or_else(|| malformed("a piece is empty"))?);
        }
        Ok(whole.into())
    }

    fn set_aside(&self, data: Bytes) -> Result<Parcel, Error> {
        let mut parcels = self.parcels.lock();
        if parcels.len() >= PARCELS {
            return Err(Error::Unreachable(format!(
                "a node has {PARCELS} large messages under way"
            )));
        }
        let parcel = Parcel { node: self.node, id: random_id(), size: data.len() as u64 };
        parcels.insert(parcel.id, (data, now()));
        Ok(parcel)
    }

    pub fn piece(&self, Pull { id, offset }: Pull) -> Result<Bytes, Error> {
        let mut parcels = self.parcels.lock();
        let gone = || Error::Unreachable("a large message was not fetched in time".into());
        let (data, pulled_at) = parcels.get_mut(&id).ok_or_else(gone)?;
        let start = offset.min(data.len() as u64) as usize;
        let end = data.len().min(start + self.piece_bytes());
        let piece = data.slice(start..end);
        *pulled_at = now();
        if end == data.len() {
            parcels.remove(&id);
        }
        Ok(piece)
    }

    pub fn drop_stale_parcels(&self) {
        self.parcels.lock().retain(|_, (_, pulled_at)| now() < *pulled_at + PARCEL_LIFE);
    }
}

/// The data, or else where to pull it from.
fn open(envelope: Bytes) -> Result<Result<Bytes, Parcel>, Error> {
    match Envelope::decode(envelope).map_err(malformed)?.content {
        Some(Content::Data(data)) => Ok(Ok(data)),
        Some(Content::Parcel(parcel)) => Ok(Err(parcel)),
        Some(Content::Failure(failure)) => Err(failure.into()),
        None => Err(unknown("what an envelope holds")),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (kind, message) = match error {
            Error::Refused(Invalid(message)) => (FailureKind::Invalid, message),
            Error::Refused(OverLimit { message, .. }) => (FailureKind::OverLimit, message),
            Error::Refused(NotFound(message)) => (FailureKind::NotFound, message),
            Error::Deleted | Error::Abandoned => (FailureKind::NotFound, error.to_string()),
            Error::NoWorld(name) => (FailureKind::NoWorld, name),
            _ => (FailureKind::Unspecified, error.to_string()),
        };
        Self { kind: kind.into(), message }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match (failure.kind(), failure.message) {
            (FailureKind::Invalid, message) => Invalid(message).into(),
            (FailureKind::OverLimit, message) => OverLimit { limit: None, message }.into(),
            (FailureKind::NotFound, message) => NotFound(message).into(),
            (FailureKind::NoWorld, name) => Self::NoWorld(name),
            (FailureKind::Unspecified, message) => Self::Unreachable(message),
        }
    }
}
