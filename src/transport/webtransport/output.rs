//! The sending side of a session, which compute threads write to directly. A write wakes only QUIC's
//! own task, and a tick's frame and datagram can share a packet.

use std::task::{Context, Poll, Waker, ready};
use std::{pin::Pin, sync::Arc, time::Duration};

use futures_util::StreamExt;
use parking_lot::Mutex;
use quinn::{SendStream, WriteError};
use viewcast_webtransport::Datagrams;
use viewcast_wire::framing;

use crate::outbox::{DatagramSink, DirectWriter, OutboxReader};

/// A buffer that one large frame has grown beyond this is given back.
const KEPT_BYTES: usize = 4096;
/// Datagrams that have waited this long mean that the path is full. Sooner, the cause may only be
/// pacing, or two ticks close together.
const STALE_AFTER: Duration = Duration::from_millis(40);

/// The sending half of the stream.
#[derive(Clone)]
pub(super) struct Output(Arc<Mutex<Writer>>);

struct Writer {
    stream: SendStream,
    /// One message, of which QUIC has taken `taken` bytes.
    message: Vec<u8>,
    taken: usize,
}

impl Writer {
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), WriteError>> {
        while self.taken < self.message.len() {
            let rest = &self.message[self.taken..];
            self.taken += ready!(Pin::new(&mut self.stream).poll_write(cx, rest))?;
        }
        self.taken = 0;
        self.message.clear();
        self.message.shrink_to(KEPT_BYTES);
        Poll::Ready(Ok(()))
    }
}

impl Output {
    pub fn new(stream: SendStream) -> Self {
        Self(Arc::new(Mutex::new(Writer { stream, message: Vec::new(), taken: 0 })))
    }

    /// Writes whatever was not written directly, and finishes the stream after the outbox.
    pub fn poll_write(
        &self,
        cx: &mut Context<'_>,
        outbox: &mut OutboxReader,
    ) -> Poll<Result<(), WriteError>> {
        // The lock is not held across the outbox's, which a direct write takes first.
        loop {
            ready!(self.0.lock().poll_flush(cx))?;
            let Some(message) = ready!(outbox.poll_next_unpin(cx)) else { break };
            framing::put_message(&mut self.0.lock().message, &[&message]);
        }
        // A direct write may have left part of a message just before the end.
        let mut writer = self.0.lock();
        ready!(writer.poll_flush(cx))?;
        Poll::Ready(Ok(writer.stream.finish()?))
    }
}

impl DirectWriter for Output {
    fn send(&self, pieces: &[&[u8]]) -> bool {
        let mut writer = self.0.lock();
        framing::put_message(&mut writer.message, pieces);
        // If the stream is blocked, the session's task is woken, and puts its own waker in place.
        matches!(writer.poll_flush(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(())))
    }
}

/// Keeps QUIC's queue of datagrams to about one tick's. While those wait, newer state is skipped
/// rather than queued behind them, which also gives the stream its turn: QUIC sends datagrams first.
pub(super) struct DatagramOutput {
    datagrams: Datagrams,
    room_when_empty: usize,
    /// The time of the first send since the queue was last found empty.
    waiting_since: Option<Duration>,
}

impl DatagramOutput {
    /// Returns `None` if the client takes no datagrams.
    pub fn new(datagrams: Datagrams) -> Option<Self> {
        datagrams.max_bytes()?;
        Some(Self { room_when_empty: datagrams.room(), datagrams, waiting_since: None })
    }
}

impl DatagramSink for DatagramOutput {
    fn is_ready(&mut self, now: Duration) -> bool {
        self.waiting_since.take_if(|_| self.datagrams.room() == self.room_when_empty);
        self.waiting_since.is_none_or(|since| now.saturating_sub(since) < STALE_AFTER)
    }

    fn max_bytes(&self) -> usize {
        self.datagrams.max_bytes().unwrap_or(0)
    }

    fn bytes_per_second(&self) -> u32 {
        self.datagrams.bytes_per_second()
    }

    fn send(&mut self, datagram: &[u8], now: Duration) {
        self.waiting_since.get_or_insert(now);
        self.datagrams.send(datagram);
    }
}
