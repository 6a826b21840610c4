//! What a connection needs of a transport, and the choice of one by URL.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use http::Uri;

use super::{ClientOptions, Error, Lead, Outgoing};

/// A frame can exceed `FRAME_BYTES` by one entity: 4 MiB of blocks at a relay's default limits.
pub(super) const MAX_MESSAGE_BYTES: usize = 16 << 20;

const EXPECTED: &str = "expected ws://HOST:PORT, or wss://, https://, grpc:// or grpcs://";

/// What carries a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    WebSocket,
    Grpc,
    WebTransport,
}

/// Sends an input message by a quicker way than the reliable one, which it must take too.
pub(super) type CopyInput = Box<dyn FnMut(&[u8]) + Send + Sync>;

/// Whole messages in each direction, reliably and in order, and perhaps datagrams.
pub(super) struct Opened {
    pub transport: Transport,
    pub incoming: BoxStream<'static, Result<Bytes, Error>>,
    /// Writes the outgoing messages while it is polled. It reports no failure, because that would
    /// overtake the relay's close; `incoming` fails too, after it.
    pub sending: BoxFuture<'static, ()>,
    pub datagrams: BoxStream<'static, Bytes>,
    pub copy_input: Option<CopyInput>,
}

impl Opened {
    pub fn new(
        transport: Transport,
        incoming: BoxStream<'static, Result<Bytes, Error>>,
        sending: BoxFuture<'static, ()>,
    ) -> Self {
        Self {
            transport,
            incoming,
            sending,
            datagrams: Box::pin(stream::empty()),
            copy_input: None,
        }
    }

    #[cfg_attr(not(feature = "webtransport"), expect(unused_variables))]
    pub async fn at(
        url: &str,
        token: &str,
        options: &ClientOptions,
        lead: Lead,
        outgoing: Outgoing,
    ) -> Result<Self, Error> {
        let refuse = |problem| Error::url(url, problem);
        let uri = parse(url)?;
        if super::socket::is_tls(&uri) && !cfg!(feature = "tls") {
            return Err(refuse("viewcast-client's `tls` feature is off"));
        }
        let opened = match uri.scheme_str() {
            #[cfg(feature = "websocket")]
            Some("ws" | "wss") => {
                let dialed = super::websocket::dial(&uri, options).await;
                dialed.map(|socket| super::websocket::attach(socket, outgoing))
            }
            #[cfg(not(feature = "websocket"))]
            Some("ws" | "wss") => {
                return Err(refuse("viewcast-client's `websocket` feature is off"));
            }
            #[cfg(feature = "grpc")]
            Some("grpc" | "grpcs" | "http") => super::grpc::open(uri, options, outgoing).await,
            #[cfg(not(feature = "grpc"))]
            Some("grpc" | "grpcs" | "http") => {
                return Err(refuse("viewcast-client's `grpc` feature is off"));
            }
            // Boxed, or its kilobytes would be in the future of every other transport.
            #[cfg(feature = "webtransport")]
            Some("https") => {
                return Box::pin(super::webtransport::open(
                    url, uri, token, options, lead, outgoing,
                ))
                .await;
            }
            #[cfg(not(feature = "webtransport"))]
            Some("https") => {
                return Err(refuse("viewcast-client's `webtransport` feature is off"));
            }
            _ => return Err(refuse(EXPECTED)),
        };
        opened.map_err(|cause| Error::unreachable(url, cause))
    }
}

/// Whether the token decides which certificates are trusted at this URL.
#[cfg(feature = "webtransport")]
pub(crate) fn relies_on_pins(url: &str, token: &str) -> bool {
    parse(url).is_ok_and(|uri| uri.scheme_str() == Some("https"))
        && viewcast_webtransport::Pins::of_token(token).is_some()
}

#[cfg(not(feature = "webtransport"))]
pub(crate) fn relies_on_pins(_url: &str, _token: &str) -> bool {
    false
}

pub(super) fn parse(url: &str) -> Result<Uri, Error> {
    let refuse = |problem| Error::url(url, problem);
    let uri: Uri = url.parse().map_err(|_| refuse(EXPECTED))?;
    // `Uri` reads a port that is not a 16-bit number as none, which would mean port 80.
    let host_and_port = uri.authority().and_then(|a| a.as_str().rsplit('@').next());
    if uri.port().is_none() && host_and_port != uri.host() {
        return Err(refuse("the port must be a number up to 65535"));
    }
    Ok(uri)
}

/// A path of the caller's own is kept, for a relay behind a proxy.
#[cfg(feature = "websocket")]
pub(super) fn watch_url(uri: &Uri) -> String {
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    match (uri.scheme(), uri.authority(), uri.path()) {
        (Some(scheme), Some(authority), "/") => format!("{scheme}://{authority}/v1/watch{query}"),
        _ => uri.to_string(),
    }
}

#[cfg(all(test, feature = "websocket"))]
mod tests {
    use super::*;

    #[test]
    fn a_url_gets_the_relays_path_and_keeps_its_own_path_and_query() {
        for (url, expected) in [
            ("ws://relay.test", "ws://relay.test/v1/watch"),
            ("ws://relay.test:1?region=eu", "ws://relay.test:1/v1/watch?region=eu"),
            ("wss://relay.test/eu?a=1", "wss://relay.test/eu?a=1"),
        ] {
            assert_eq!(watch_url(&parse(url).unwrap()), expected);
        }
    }
}
