//! Reads a call's gRPC messages from its body.
//!
//! tonic's own reader would take in a whole message before its memory could be reserved, and would
//! keep a stream's largest buffer until the stream ended.

use std::sync::Arc;

use axum::body::{Body, BodyDataStream};
use axum::extract::Request;
use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use parking_lot::Mutex;

use super::decode::{decode, weigh};
use crate::Limits;
use crate::memory::Reservation;
use crate::telemetry::Limit;
use crate::worlds::Error;

/// A message follows a flag for compression, and its length in four bytes.
const PREFIX_BYTES: usize = 5;

pub(super) struct Messages {
    body: BodyDataStream,
    /// What is left of the body's latest chunk.
    chunk: Bytes,
    /// The socket or the HTTP/2 stream has failed.
    is_broken: bool,
}

/// A request's extensions must be `Clone` and `Sync`, which a body is not.
#[derive(Clone)]
struct SetAside(Arc<Mutex<Body>>);

/// Keeps the request's body for [`Messages::of`], and leaves tonic one empty message.
pub(super) fn set_body_aside(mut request: Request) -> Request {
    let body = std::mem::replace(request.body_mut(), Body::from(&[0; PREFIX_BYTES][..]));
    request.extensions_mut().insert(SetAside(Arc::new(Mutex::new(body))));
    request
}

impl Messages {
    pub fn of<T>(request: tonic::Request<T>) -> Self {
        let body = request.extensions().get().map(|SetAside(it)| std::mem::take(&mut *it.lock()));
        let body = body.unwrap_or_default().into_data_stream();
        Self { body, chunk: Bytes::new(), is_broken: false }
    }

    /// Reads and decodes one message, and grows `memory` by what that takes.
    pub async fn decode<T: prost::Name + Default + 'static>(
        &mut self,
        limits: &Limits,
        mut memory: Reservation,
    ) -> Result<Option<(T, Reservation)>, Error> {
        let Some(len) = self.next_len(limits.message_bytes).await? else { return Ok(None) };
        let refuse = |cause| Error::out_of_memory("the message", cause);
        memory.try_grow(len).map_err(refuse)?;
        let Some(message) = self.read(len).await? else { return Ok(None) };
        let weight = weigh::<T>(&message, limits.message_entries).await?;
        memory.try_grow(weight.bytes).map_err(refuse)?;
        let (mut decoded, memory) = decode::<T, _>(vec![message], memory, T::decode).await?;
        Ok(decoded.pop().map(|message| (message, memory)))
    }

    /// Returns the next message's length, or `None` once the peer has finished sending or has gone.
    pub async fn next_len(&mut self, limit: usize) -> Result<Option<usize>, Error> {
        if !self.fill().await {
            return Ok(None);
        }
        let Some(mut prefix) = self.read(PREFIX_BYTES).await? else { return Ok(None) };
        if prefix.get_u8() != 0 {
            return Err(Error::Invalid("the relay takes no compressed message".into()));
        }
        let len = prefix.get_u32() as usize;
        if len > limit {
            let cause = format!(
                "the message is over the limit of {limit} bytes; a tick can be split with tick.more"
            );
            return Err(Error::over(Limit::MESSAGE_BYTES, &cause));
        }
        Ok(Some(len))
    }

    /// Returns `None` if the peer has gone.
    pub async fn read(&mut self, len: usize) -> Result<Option<Bytes>, Error> {
        let mut message = Vec::with_capacity(len);
        while message.len() < len {
            if !self.fill().await {
                let unfinished = || Error::Invalid("the stream ended inside a message".into());
                return if self.is_broken { Ok(None) } else { Err(unfinished()) };
            }
            let count = self.chunk.len().min(len - message.len());
            message.extend_from_slice(&self.chunk.split_to(count));
        }
        Ok(Some(message.into()))
    }

    /// Returns false at the body's end.
    async fn fill(&mut self) -> bool {
        while self.chunk.is_empty() && !self.is_broken {
            match self.body.next().await {
                Some(Ok(chunk)) => self.chunk = chunk,
                Some(Err(_)) => self.is_broken = true,
                None => return false,
            }
        }
        !self.is_broken
    }
}
