//! Decodes control requests, after counting their entries and reserving their memory.

use bytes::Bytes;
use prost::{DecodeError, Name};

use crate::memory::{self, Reservation, Weight};
use crate::telemetry::Limit;
use crate::worlds::Error;

/// Less than this much decoding takes less time than handing it to another thread.
const INLINE_BYTES: usize = 16 * 1024;
/// Weighing allocates nothing, and so is this many times as fast as decoding.
const WEIGHING_SPEED: usize = 8;

/// Broken protobuf is refused here, because prost would allocate for all that precedes the fault.
pub(super) async fn weigh<T: Name>(message: &Bytes, max_entries: usize) -> Result<Weight, Error> {
    let (message, work) = (message.clone(), message.len() / WEIGHING_SPEED);
    let weight = compute(work, move || memory::weigh::<T>(&message)).await?;
    let weight = weight.ok_or_else(|| malformed::<T>(&"broken protobuf"))?;
    if weight.entries() > max_entries {
        let cause = format!(
            "the message has {} list and map entries, and the limit is {max_entries}; \
             a tick can be split with tick.more",
            weight.entries()
        );
        return Err(Error::over(Limit::MESSAGE_ENTRIES, &cause));
    }
    Ok(weight)
}

/// The reservation must cover the messages' weight. It goes along with the work, which runs on
/// even if its caller has gone. Each message is a `T`, of which `decode_one` makes a `D`.
pub(super) async fn decode<T: Name, D: Send + 'static>(
    messages: Vec<Bytes>,
    memory: Reservation,
    decode_one: fn(Bytes) -> Result<D, DecodeError>,
) -> Result<(Vec<D>, Reservation), Error> {
    let work = messages.iter().map(Bytes::len).sum();
    let decode_all = move || {
        let decoded: Result<_, _> = messages.into_iter().map(decode_one).collect();
        Ok((decoded.map_err(|error| malformed::<T>(&error))?, memory))
    };
    compute(work, decode_all).await?
}

/// Decodes only what a `Head` declares of a message that is a `T`. The `Head` must have no lists.
pub(super) async fn peek<T: Name, Head: prost::Message + Default + 'static>(
    message: &Bytes,
) -> Result<Head, Error> {
    let (message, work) = (message.clone(), message.len() / WEIGHING_SPEED);
    compute(work, move || Head::decode(message)).await?.map_err(|error| malformed::<T>(&error))
}

async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    match bytes {
        ..=INLINE_BYTES => Ok(work()),
        _ => tokio::task::spawn_blocking(work).await.map_err(|_| Error::Internal),
    }
}

fn malformed<T: Name>(why: &dyn std::fmt::Display) -> Error {
    Error::Invalid(format!("the message is not a {}: {why}", T::full_name()))
}
