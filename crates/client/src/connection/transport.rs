//! What a connection needs of a transport, and the choice of one by URL.

use bytes::Bytes;
use futures_util::{future::BoxFuture, stream::BoxStream};
use http::Uri;

use super::{ConnectOptions, Error, Outgoing};

/// A frame can exceed `FRAME_BYTES` by one entity: 4 MiB of blocks at a relay's default limits.
pub(super) const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Whole messages in each direction, reliably and in order.
pub(super) struct Transport {
    pub incoming: BoxStream<'static, Result<Bytes, Error>>,
    /// Writes the outgoing messages while it is polled. It reports no failure, because that would
    /// overtake the relay's close; `incoming` fails too, after it.
    pub sending: BoxFuture<'static, ()>,
}

impl Transport {
    pub async fn open(
        url: &str,
        options: &ConnectOptions,
        outgoing: Outgoing,
    ) -> Result<Self, Error> {
        const EXPECTED: &str = "expected ws://HOST:PORT, or wss://, grpc:// or grpcs://";
        let refuse = |problem| Error::Url { url: url.to_owned(), problem };
        let uri: Uri = url.parse().map_err(|_| refuse(EXPECTED))?;
        // `Uri` reads a port that is not a 16-bit number as none, which would mean port 80.
        let host_and_port = uri.authority().and_then(|a| a.as_str().rsplit('@').next());
        if uri.port().is_none() && host_and_port != uri.host() {
            return Err(refuse("the port must be a number up to 65535"));
        }
        if super::socket::is_tls(&uri) && !cfg!(feature = "tls") {
            return Err(refuse("viewcast-client's `tls` feature is off"));
        }
        let opened = match uri.scheme_str() {
            #[cfg(feature = "websocket")]
            Some("ws" | "wss") => super::websocket::open(uri, options, outgoing).await,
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
            Some("https") => return Err(refuse("for TLS use wss://, or grpcs:// for gRPC")),
            _ => return Err(refuse(EXPECTED)),
        };
        opened.map_err(|cause| Error::Connect { url: url.to_owned(), cause })
    }
}
