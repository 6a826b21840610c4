//! The receiving half of a session's stream.

use bytes::{Buf, Bytes, BytesMut};
use viewcast_wire::framing;

/// Why no more messages can be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// A message's length is over the limit. None of it was kept.
    #[error("a message is too large")]
    TooLarge,
    #[error(transparent)]
    Lost(#[from] quinn::ReadError),
}

/// Cuts a stream into messages, each of which comes after its length.
#[derive(Debug)]
pub struct Messages {
    pub(crate) stream: quinn::RecvStream,
    pub(crate) unread: BytesMut,
}

impl Messages {
    /// Returns `None` once the peer has finished the stream. This is cancel safe.
    pub async fn next(&mut self, max_bytes: usize) -> Result<Option<Bytes>, ReadError> {
        loop {
            let found = framing::first_message(&self.unread, max_bytes);
            if let Some(range) = found.map_err(|_| ReadError::TooLarge)? {
                self.unread.advance(range.start);
                return Ok(Some(self.unread.split_to(range.len()).freeze()));
            }
            let Some(chunk) = self.stream.read_chunk(max_bytes, true).await? else {
                return Ok(None);
            };
            self.unread.extend_from_slice(&chunk.bytes);
        }
    }

    /// Throws away the next bytes that come. Returns false once the stream has ended.
    pub async fn skip(&mut self) -> bool {
        matches!(self.stream.read_chunk(usize::MAX, true).await, Ok(Some(_)))
    }
}
