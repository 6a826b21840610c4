//! The sending half of a WebSocket, shared by its task and the compute threads.
//!
//! Every write is of whole WebSocket frames and is always taken, so two writers cannot interleave.
//! Each bounds what is kept by writing no more until it has been flushed.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::{io::AsyncWrite, net::tcp::OwnedWriteHalf};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::link::Shortcut;

thread_local! {
    /// A buffer for each thread stays in the cache, where one for each socket would not.
    static FRAMED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub(super) struct Output(Arc<Mutex<Sending>>);

struct Sending {
    socket: OwnedWriteHalf,
    /// What the socket has not taken. It holds no memory while there is none.
    unsent: BytesMut,
}

impl Output {
    pub fn new(socket: OwnedWriteHalf) -> Self {
        Self(Arc::new(Mutex::new(Sending { socket, unsent: BytesMut::new() })))
    }

    /// Whether the socket took it all.
    fn write(&self, mut frames: &[u8]) -> bool {
        let Sending { socket, unsent } = &mut *self.0.lock();
        if unsent.is_empty() {
            // After an error the bytes are kept, and the flush meets it again.
            frames.advance(socket.try_write(frames).unwrap_or(0));
        }
        unsent.extend_from_slice(frames);
        unsent.is_empty()
    }

    pub fn poll_sent(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Sending { socket, unsent } = &mut *self.0.lock();
        while !unsent.is_empty() {
            match ready!(Pin::new(&mut *socket).poll_write(cx, unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                all if all == unsent.len() => *unsent = BytesMut::new(),
                some => unsent.advance(some),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl Shortcut for Output {
    fn send(&self, pieces: &[&[u8]]) -> bool {
        FRAMED.with_borrow_mut(|framed| {
            let header = FrameHeader { opcode: OpCode::Data(Data::Binary), ..Default::default() };
            framed.clear();
            let len = pieces.iter().map(|piece| piece.len() as u64).sum();
            header.format(len, framed).expect("a vector takes every write");
            pieces.iter().for_each(|piece| framed.extend_from_slice(piece));
            self.write(framed)
        })
    }
}

/// For tungstenite's pongs and closes.
impl AsyncWrite for Output {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        frames: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.write(frames);
        Poll::Ready(Ok(frames.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_sent(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_sent(cx)
    }
}
