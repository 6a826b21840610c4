//! The little of HTTP/3 that opens a session: settings, a request, and the stream's header.

use quinn::{Connection, RecvStream, SendStream};
use web_transport_proto::http::StatusCode;
use web_transport_proto::{ConnectRequest, ConnectResponse, Frame, Settings, VarInt};

use crate::{Datagrams, Messages};

/// The id of the request's stream, which is the client's first.
pub(crate) const SESSION_ID: u8 = 0;
const H3_NO_ERROR: u32 = 0x100;

/// Why a session could not be opened.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// An open session, in parts that can be moved to different tasks.
#[derive(Debug)]
pub struct Session {
    /// Each message on this stream is written after its length.
    pub send: SendStream,
    pub messages: Messages,
    pub datagrams: Datagrams,
    pub guard: SessionGuard,
}

/// Keeps the session open. Dropping the guard closes the QUIC connection at once.
#[derive(Debug)]
pub struct SessionGuard {
    quic: Connection,
    /// HTTP/3 ends if either control stream does, and the session if either half of the request does.
    _control: (SendStream, RecvStream),
    request: (SendStream, RecvStream),
}

impl Session {
    /// Accepts a session at the relay. This has no timeout of its own.
    pub async fn accept(quic: Connection, path: &str) -> Result<Self, Error> {
        let _control = exchange_settings(&quic).await?;
        let (mut response, mut request) = quic.accept_bi().await?;
        if ConnectRequest::read(&mut request).await?.url.path() != path {
            ConnectResponse::new(StatusCode::NOT_FOUND).write(&mut response).await?;
            response.finish()?;
            quic.closed().await;
            return Err("a request for another path".into());
        }
        ConnectResponse::OK.write(&mut response).await?;
        let guard = SessionGuard { quic, _control, request: (response, request) };
        let (send, mut receive) = guard.quic.accept_bi().await?;
        for expected in stream_header() {
            if VarInt::read(&mut receive).await? != expected {
                return Err("a stream that is not of the session".into());
            }
        }
        Ok(Self::new(send, receive, guard))
    }

    /// Opens a session from the client.
    pub(crate) async fn open(quic: Connection, url: url::Url) -> Result<Self, Error> {
        let _control = exchange_settings(&quic).await?;
        let (mut request, mut response) = quic.open_bi().await?;
        ConnectRequest::new(url).write(&mut request).await?;
        ConnectResponse::read(&mut response).await?;
        let guard = SessionGuard { quic, _control, request: (request, response) };
        let (mut send, receive) = guard.quic.open_bi().await?;
        let mut header = Vec::new();
        stream_header().iter().for_each(|number| number.encode(&mut header));
        send.write_all(&header).await?;
        Ok(Self::new(send, receive, guard))
    }

    fn new(send: SendStream, stream: RecvStream, guard: SessionGuard) -> Self {
        let messages = Messages { stream, unread: Default::default() };
        Self { send, messages, datagrams: Datagrams(guard.quic.clone()), guard }
    }
}

fn stream_header() -> [VarInt; 2] {
    [Frame::WEBTRANSPORT.0, VarInt::from_u32(SESSION_ID.into())]
}

async fn exchange_settings(quic: &Connection) -> Result<(SendStream, RecvStream), Error> {
    let mut settings = Settings::default();
    settings.enable_webtransport(1);
    let mut ours = quic.open_uni().await?;
    settings.write(&mut ours).await?;
    let mut theirs = quic.accept_uni().await?;
    if Settings::read(&mut theirs).await?.supports_webtransport() == 0 {
        return Err("the peer speaks HTTP/3 without WebTransport".into());
    }
    Ok((ours, theirs))
}

impl SessionGuard {
    /// Throws away the next bytes of the request. Returns false once the peer has closed the session.
    pub async fn skip(&mut self) -> bool {
        matches!(self.request.1.read_chunk(usize::MAX, true).await, Ok(Some(_)))
    }
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        self.quic.close(H3_NO_ERROR.into(), b"");
    }
}
