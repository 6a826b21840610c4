//! What the driver needs of a transport, and the choice of one.

#[cfg(feature = "grpc")]
mod grpc;
mod socket;
#[cfg(feature = "websocket")]
mod websocket;
#[cfg(feature = "webtransport")]
mod webtransport;

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{self, BoxFuture, Fuse};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::mpsc;
use viewcast_client_core::{Dial, Error, Session, Transport};

use super::ClientOptions;

/// How long the last inputs and the transport's own closing may take.
pub(super) const LINGER: Duration = Duration::from_secs(1);
/// A frame can exceed `FRAME_BYTES` by one entity: 4 MiB of blocks at a relay's default limits.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// An open transport: whole messages in each direction, reliably and in order, and perhaps datagrams.
pub(super) struct Opened {
    pub incoming: BoxStream<'static, Result<Bytes, Error>>,
    pub outgoing: mpsc::Sender<Vec<u8>>,
    /// This writes the outgoing messages while it is polled. It reports no failure, because that
    /// would overtake the relay's close; `incoming` fails too, after the close.
    pub sending: Fuse<BoxFuture<'static, ()>>,
    pub datagrams: BoxStream<'static, Bytes>,
    #[cfg(feature = "webtransport")]
    datagram_sender: Option<viewcast_webtransport::Datagrams>,
}

impl Opened {
    fn new(
        incoming: impl Stream<Item = Result<Bytes, Error>> + Send + 'static,
        outgoing: mpsc::Sender<Vec<u8>>,
        sending: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        Self {
            incoming: incoming.boxed(),
            outgoing,
            sending: sending.boxed().fuse(),
            datagrams: stream::empty().boxed(),
            #[cfg(feature = "webtransport")]
            datagram_sender: None,
        }
    }

    /// Takes what can be sent without waiting. Returns whether the session may have more.
    pub fn send_from(&self, session: &mut Session) -> bool {
        #[cfg(feature = "webtransport")]
        if let Some(sender) = &self.datagram_sender {
            while let Some(datagram) = session.poll_datagram(sender.max_bytes().unwrap_or(0)) {
                sender.send(&datagram);
            }
        }
        let Ok(permit) = self.outgoing.try_reserve() else { return true };
        session.poll_transmit().map(|message| permit.send(message)).is_some()
    }

    /// Sends the last messages, ends the outgoing stream, and waits for the relay to end its own.
    pub async fn close(self, unsent: Vec<Vec<u8>>) {
        let Self { mut incoming, outgoing, sending, .. } = self;
        let queueing = async move {
            for message in unsent {
                outgoing.send(message).await.ok();
            }
        };
        // A socket that is closed with data unread is reset, which can lose what it was sending.
        let draining = async { while let Some(Ok(_)) = incoming.next().await {} };
        tokio::time::timeout(LINGER, future::join3(queueing, sending, draining)).await.ok();
    }
}

/// The queue to a transport holds one message. The rest wait in the session, where a newer ack
/// replaces an older one.
fn outgoing_queue() -> (mpsc::Sender<Vec<u8>>, BoxStream<'static, Vec<u8>>) {
    let (sender, mut receiver) = mpsc::channel(1);
    (sender, stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
}

/// Starts to open a transport, unless its feature is off. `url` is for error messages.
pub(super) fn dial(
    url: &str,
    dial: Dial,
    options: ClientOptions,
) -> Result<BoxFuture<'static, Result<Opened, String>>, Error> {
    let is_off =
        |name: &str| Error::url(url, &format!("viewcast-client's `{name}` feature is off"));
    if socket::is_tls(&dial.uri) && !cfg!(feature = "tls") {
        return Err(is_off("tls"));
    }
    match dial.transport {
        #[cfg(feature = "websocket")]
        Transport::WebSocket => Ok(websocket::dial(dial.uri, options).boxed()),
        #[cfg(feature = "grpc")]
        Transport::Grpc => Ok(grpc::dial(url.into(), dial.uri, options).boxed()),
        #[cfg(feature = "webtransport")]
        Transport::WebTransport => Ok(webtransport::dial(dial, options).boxed()),
        // Each transport's feature has the transport's name.
        other => Err(is_off(&format!("{other:?}").to_lowercase())),
    }
}

/// Transport libraries wrap "connection refused" in layers that say only "transport error".
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
