//! One connection to a relay, over any transport.

mod channel;
mod error;
#[cfg(feature = "grpc")]
mod grpc;
mod heartbeat;
mod inbox;
mod lead;
#[cfg(feature = "webtransport")]
mod race;
mod receive;
mod socket;
mod transport;
#[cfg(feature = "websocket")]
mod websocket;
#[cfg(feature = "webtransport")]
mod webtransport;

use crate::{Replica, Snapshot, Welcome};
use channel::Outgoing;
pub(crate) use channel::{CONNECT_DEADLINE, Channel};
pub use error::Error;
pub(crate) use inbox::State;
pub(crate) use lead::Lead;
pub(crate) use receive::LINGER;
pub use transport::Transport;
pub(crate) use transport::relies_on_pins;

/// How to connect, beyond what the URL says.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ClientOptions {
    /// Certificates, in PEM, to trust instead of the system's: those of a private CA.
    pub ca_pem: Option<Vec<u8>>,
    /// For an `https://` URL.
    pub fallback: Fallback,
}

/// Where to connect when WebTransport fails, or is not ready after 2 s.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// `wss://` at the same host and port. It is `ws://` only if the host is loopback and the token
    /// names the relay's own certificates.
    #[default]
    SamePort,
    /// Another `wss://` URL, or a `ws://` one, where the token and all else travel in clear text.
    Url(String),
    /// Nowhere.
    Off,
}

/// A viewer's connection to a relay, and the replica that it feeds: for bots and tools. A game
/// that draws wants a [`Client`](crate::Client).
///
/// A task of its own receives and acknowledges frames, and holds a few for [`next`](Self::next).
/// When nobody takes them the acknowledgements stop, so the relay skips this client instead of
/// queueing stale state for it. Dropping the connection sends the inputs still waiting, and closes it.
///
/// ```no_run
/// # async fn play(token: &str) -> Result<(), viewcast_client::Error> {
/// use viewcast_client::Connection;
///
/// let mut connection = Connection::connect("ws://127.0.0.1:7401", token).await?;
/// connection.send_input(b"jump", None)?;
/// loop {
///     let snapshot = connection.next().await?;
///     println!("tick {}: {} in view", snapshot.header.tick, connection.replica().len());
/// }
/// # }
/// ```
#[derive(Debug)]
pub struct Connection {
    channel: Channel,
    replica: Replica,
}

impl Connection {
    /// Connects to `ws://HOST:PORT` over WebSocket or `grpc://HOST:PORT` (or `http://`) over gRPC,
    /// and waits up to 10 s for the welcome. A refusal is [`Error::Closed`].
    ///
    /// With the `tls` feature, `wss://` and `grpcs://` are the same over TLS. With `webtransport`,
    /// `https://` is WebTransport, with a [`Fallback`]. If a session opens and brings no welcome, the
    /// fallback gets 10 s of its own.
    pub async fn connect(url: &str, token: &str) -> Result<Self, Error> {
        Self::connect_with(url, token, &ClientOptions::default()).await
    }

    /// [`connect`](Self::connect), with options.
    pub async fn connect_with(
        url: &str,
        token: &str,
        options: &ClientOptions,
    ) -> Result<Self, Error> {
        let channel = Channel::open(url, token, options, Lead::WebTransport).await?;
        Ok(Self { replica: Replica::new(&channel.welcome), channel })
    }

    /// What the relay said of the world and of this connection.
    pub fn welcome(&self) -> &Welcome {
        &self.channel.welcome
    }

    /// Which one it has: for an `https://` URL, that may be the fallback.
    pub fn transport(&self) -> Transport {
        self.channel.transport
    }

    /// The view as of the last snapshot that [`next`](Self::next) returned.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// Waits for a frame or a datagram, and applies it to the replica. Cancel safe.
    ///
    /// Every error ends the connection, and later calls repeat it.
    pub async fn next(&mut self) -> Result<Snapshot, Error> {
        self.apply_next().await.inspect_err(|error| self.channel.end(error))
    }

    async fn apply_next(&mut self) -> Result<Snapshot, Error> {
        loop {
            let queued = self.channel.next().await?;
            let snapshot = match queued.state()? {
                State::Frame(frame) => Some(self.replica.apply(frame)?),
                State::Datagram(datagram) => self.replica.apply_datagram(datagram)?,
            };
            if let Some(snapshot) = snapshot {
                return Ok(snapshot);
            }
        }
    }

    /// Queues an input for the game server, without waiting, and returns its sequence.
    ///
    /// `render_time_micros` is the game time that the player was looking at, for lag compensation.
    /// After [`Error::InputsWaiting`] the connection is still good, and the input was not sent.
    pub fn send_input(
        &mut self,
        data: &[u8],
        render_time_micros: Option<u64>,
    ) -> Result<u64, Error> {
        self.channel.send_input(data, render_time_micros)
    }
}
