//! `/v1/watch`: the protocol's messages, one per binary WebSocket message.

use std::error::Error;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::{Extension, extract::State, response::Response};
use futures_util::{SinkExt, StreamExt, future::poll_fn, stream};
use parking_lot::Mutex;
use tungstenite::error::{Error as WebSocketError, ProtocolError};

use crate::connection::{Connections, Inbound};
use crate::link::Outbox;
use crate::listener::Socket;

/// The default of 128 KiB is zeroed on every read, which triples the cost of a frame.
const READ_BUFFER_BYTES: usize = 4 * 1024;
/// Frames that are ready together share a write, up to about this.
const WRITE_BUFFER_BYTES: usize = 16 * 1024;

pub(super) async fn upgrade(
    State(connections): State<Connections>,
    Extension(socket): Extension<Arc<Socket>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let hold = socket.hold();
    upgrade
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(WRITE_BUFFER_BYTES)
        .max_message_size(connections.message_bytes())
        .max_frame_size(connections.message_bytes())
        .on_upgrade(async move |socket| {
            let _hold = hold;
            serve(socket, &connections).await;
        })
}

/// Reads and writes in one task, so that a frame costs one wake-up.
async fn serve(socket: WebSocket, connections: &Connections) {
    let (connection, mut outbox) = connections.accept();
    // Never contended: it only lets the two halves of this task share the socket.
    let duplex = Mutex::new(Duplex { socket, owes_pong: false, reading: Reading::Open });
    let inbound = stream::poll_fn(|cx| duplex.lock().poll_read(cx, connections));
    let write = async {
        poll_fn(|cx| duplex.lock().poll_write(cx, &mut outbox)).await?;
        let goodbye = CloseFrame { code: close_code::NORMAL, reason: "".into() };
        // It fails if the client said goodbye first. The flush then sends the answer.
        let _ = duplex.lock().socket.start_send_unpin(Message::Close(Some(goodbye)));
        poll_fn(|cx| duplex.lock().socket.poll_flush_unpin(cx)).await?;
        // The reader, which is polled first, wakes this task.
        let gone = |_: &mut Context<'_>| match duplex.lock().reading {
            Reading::Gone => Poll::Ready(Ok::<(), axum::Error>(())),
            Reading::Open | Reading::Refused => Poll::Pending,
        };
        poll_fn(gone).await
    };
    tokio::select! {
        biased;
        () = connection.run(inbound) => {}
        _ = write => {}
    }
}

struct Duplex {
    socket: WebSocket,
    owes_pong: bool,
    reading: Reading,
}

#[derive(PartialEq)]
enum Reading {
    Open,
    /// Nothing more can be parsed, but the client is there to be told why.
    Refused,
    Gone,
}

impl Duplex {
    fn poll_read(&mut self, cx: &mut Context<'_>, shared: &Connections) -> Poll<Option<Inbound>> {
        if self.reading != Reading::Open {
            return Poll::Ready(None);
        }
        // Pongs would pile up without bound for a client that pings and does not read.
        if self.owes_pong {
            let _ = ready!(self.socket.poll_flush_unpin(cx));
            self.owes_pong = false;
        }
        let inbound = match ready!(self.socket.poll_next_unpin(cx)) {
            Some(Ok(Message::Binary(message))) => Some(Inbound::Message(message)),
            Some(Ok(Message::Text(_))) => {
                Some(Inbound::Violation("a text message; the protocol is binary".into()))
            }
            Some(Ok(message @ (Message::Ping(_) | Message::Pong(_)))) => {
                self.owes_pong = matches!(message, Message::Ping(_));
                Some(Inbound::Chatter)
            }
            Some(Ok(Message::Close(_))) | None => None,
            Some(Err(error)) => {
                self.reading = Reading::Refused;
                violation(&error, shared)
            }
        };
        if inbound.is_none() {
            self.reading = Reading::Gone;
        }
        Poll::Ready(inbound)
    }

    /// Ready once the outbox has ended, with room in the socket for one more message.
    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        outbox: &mut Outbox,
    ) -> Poll<Result<(), axum::Error>> {
        loop {
            ready!(self.socket.poll_ready_unpin(cx))?;
            match outbox.poll_next_unpin(cx) {
                Poll::Ready(Some(message)) if self.reading != Reading::Gone => {
                    self.socket.start_send_unpin(Message::Binary(message))?;
                }
                Poll::Ready(_) => return Poll::Ready(Ok(())),
                Poll::Pending => {
                    ready!(self.socket.poll_flush_unpin(cx))?;
                    return Poll::Pending;
                }
            }
        }
    }
}

/// `None` when the error only means that the client has gone.
fn violation(error: &axum::Error, connections: &Connections) -> Option<Inbound> {
    match error.source()?.downcast_ref()? {
        WebSocketError::Capacity(_) => Some(connections.oversized()),
        WebSocketError::Protocol(ProtocolError::ResetWithoutClosingHandshake) => None,
        WebSocketError::Protocol(error) => Some(Inbound::Violation(error.to_string())),
        WebSocketError::Utf8(_) => Some(Inbound::Violation("text that is not UTF-8".into())),
        _ => None,
    }
}
