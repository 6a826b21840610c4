//! The sending half of a WebSocket, shared by its task and the compute threads.
//!
//! Every write is of whole WebSocket frames and is always taken, so two writers cannot interleave.
//! Each writer waits for a flush before it writes more, which bounds the bytes that are kept.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, ReadHalf, WriteHalf};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::either::Either;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::net::Stream;
use crate::outbox::DirectWriter;

thread_local! {
    /// A buffer for each thread stays in the cache, where one for each socket would not.
    static FRAMED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub(super) type Input = Either<OwnedReadHalf, ReadHalf<Stream>>;

#[derive(Clone)]
pub(super) struct Output(Arc<Mutex<Sending>>);

struct Sending {
    /// The halves of a plain socket share no lock. The halves of a TLS stream must.
    socket: Either<OwnedWriteHalf, WriteHalf<Stream>>,
    /// The bytes that the socket has not taken. The buffer holds no memory while it is empty.
    unsent: BytesMut,
    /// Whether nothing waits, either in `unsent` or inside TLS.
    is_flushed: bool,
}

pub(super) fn split(stream: Stream) -> (Input, Output) {
    let (input, socket) = match stream {
        Either::Left(plain) => {
            let (input, output) = plain.into_split();
            (Either::Left(input), Either::Left(output))
        }
        tls => {
            let (input, output) = tokio::io::split(tls);
            (Either::Right(input), Either::Right(output))
        }
    };
    let sending = Sending { socket, unsent: BytesMut::new(), is_flushed: true };
    (input, Output(Arc::new(Mutex::new(sending))))
}

impl Output {
    /// Returns whether the socket took every byte. After an error the bytes are kept, so the next
    /// flush meets the error again and reports it.
    fn write(&self, mut frames: &[u8]) -> bool {
        let Sending { socket, unsent, is_flushed } = &mut *self.0.lock();
        match socket {
            _ if !*is_flushed => {}
            Either::Left(plain) => frames.advance(plain.try_write(frames).unwrap_or(0)),
            Either::Right(tls) => {
                // This displaces no waker: the task waits on the socket only while it is not flushed.
                let cx = &mut Context::from_waker(Waker::noop());
                if let Poll::Ready(Ok(taken)) = Pin::new(&mut *tls).poll_write(cx, frames) {
                    frames.advance(taken);
                }
                *is_flushed = matches!(Pin::new(tls).poll_flush(cx), Poll::Ready(Ok(())));
            }
        }
        unsent.extend_from_slice(frames);
        *is_flushed &= unsent.is_empty();
        *is_flushed
    }

    pub fn poll_sent(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Sending { socket, unsent, is_flushed } = &mut *self.0.lock();
        while !unsent.is_empty() {
            match ready!(Pin::new(&mut *socket).poll_write(cx, unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                all if all == unsent.len() => *unsent = BytesMut::new(),
                some => unsent.advance(some),
            }
        }
        if !*is_flushed {
            ready!(Pin::new(socket).poll_flush(cx))?;
            *is_flushed = true;
        }
        Poll::Ready(Ok(()))
    }
}

impl DirectWriter for Output {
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

/// tungstenite writes its pongs and closes through this.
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

#[cfg(test)]
mod tests {
    use std::{future::poll_fn, time::Duration};

    use rustls::{ClientConfig, RootCertStore, ServerConfig};
    use tokio::io::AsyncReadExt;
    use tokio::net::{TcpListener, TcpStream};
    use tokio_rustls::{TlsAcceptor, TlsConnector, client};
    use viewcast_webtransport::PROVIDER;

    use super::*;

    async fn tls_pair() -> anyhow::Result<(Stream, client::TlsStream<TcpStream>)> {
        let own = rcgen::generate_simple_self_signed(["relay".to_owned()])?;
        let mut roots = RootCertStore::empty();
        roots.add(own.cert.der().clone())?;
        let server = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.into()], own.signing_key.into())?;
        let client = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let dialled = TcpStream::connect(listener.local_addr()?).await?;
        let (server, client) = tokio::try_join!(
            TlsAcceptor::from(Arc::new(server)).accept(listener.accept().await?.0),
            TlsConnector::from(Arc::new(client)).connect("relay".try_into()?, dialled),
        )?;
        Ok((Either::Right(Box::new(server)), client))
    }

    #[tokio::test]
    async fn what_tls_took_but_could_not_send_goes_out_with_no_further_write() {
        let (stream, mut client) = tls_pair().await.unwrap();
        let (_input, output) = split(stream);
        let taken = (0..100_000).take_while(|_| output.write(&[7; 1000])).count();
        assert!(output.0.lock().unsent.is_empty(), "TLS should have taken the last write");

        let mut received = vec![0; (taken + 1) * 1000];
        let both = async {
            tokio::try_join!(poll_fn(|cx| output.poll_sent(cx)), client.read_exact(&mut received))
        };
        tokio::time::timeout(Duration::from_secs(60), both).await.unwrap().unwrap();
        assert!(received.iter().all(|&byte| byte == 7));
    }
}
