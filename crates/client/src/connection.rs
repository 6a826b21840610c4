//! One connection to a relay, over any transport.

mod error;
#[cfg(feature = "grpc")]
mod grpc;
mod receive;
mod socket;
mod transport;
#[cfg(feature = "websocket")]
mod websocket;

use std::{pin::Pin, time::Duration};

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::{mpsc, watch};
use viewcast_wire::{ClientMessage, RelayMessage, VERSION, Welcome};

use crate::{Replica, Snapshot};
pub use error::Error;
use receive::Queued;
use transport::Transport;

/// From the start of connecting to the welcome.
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// As many inputs as a relay takes in one burst by default.
const UNSENT_INPUTS: usize = 256;

/// How to connect, beyond what the URL says.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// Certificates, in PEM, to trust instead of the system's: those of a private CA.
    pub ca_pem: Option<Vec<u8>>,
}

/// A viewer's connection to a relay, and the replica that it feeds.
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
    welcome: Welcome,
    replica: Replica,
    queue: mpsc::UnboundedReceiver<Result<Queued, Error>>,
    inputs: mpsc::Sender<Vec<u8>>,
    inputs_sent: u64,
    ended: Option<Error>,
}

impl Connection {
    /// Connects to `ws://HOST:PORT` over WebSocket or `grpc://HOST:PORT` (or `http://`) over gRPC,
    /// and waits up to 10 s for the welcome. A refusal is [`Error::Closed`].
    ///
    /// With the `tls` feature, `wss://` and `grpcs://` are the same over TLS.
    pub async fn connect(url: &str, token: &str) -> Result<Self, Error> {
        Self::connect_with(url, token, &ConnectOptions::default()).await
    }

    /// [`connect`](Self::connect), with options.
    pub async fn connect_with(
        url: &str,
        token: &str,
        options: &ConnectOptions,
    ) -> Result<Self, Error> {
        let connecting =
            tokio::time::timeout(CONNECT_DEADLINE, Self::handshake(url, token, options));
        connecting.await.map_err(|_| Error::Timeout(CONNECT_DEADLINE))?
    }

    async fn handshake(url: &str, token: &str, options: &ConnectOptions) -> Result<Self, Error> {
        let hello = ClientMessage::Hello { version: VERSION, capabilities: 0, token };
        let (acks, acked) = watch::channel(0);
        let (inputs, unsent) = mpsc::channel(UNSENT_INPUTS);
        let transport =
            Transport::open(url, options, outgoing(hello.to_vec(), acked, unsent)).await?;
        let (sender, mut queue) = mpsc::unbounded_channel();
        tokio::spawn(receive::run(transport, sender, acks));

        let first = queue.recv().await.ok_or(Error::Ended)??;
        let welcome = match RelayMessage::decode(&first.message)? {
            RelayMessage::Welcome(welcome) if welcome.version == VERSION => welcome,
            RelayMessage::Welcome(_) => return Err(Error::Unexpected("another version's welcome")),
            RelayMessage::Frame(_) => return Err(Error::Unexpected("a frame before the welcome")),
            RelayMessage::Pong(_) => return Err(Error::Unexpected("a pong before the welcome")),
            RelayMessage::Close(close) => return Err(Error::Closed(close)),
        };
        let replica = Replica::new(&welcome);
        Ok(Self { welcome, replica, queue, inputs, inputs_sent: 0, ended: None })
    }

    /// What the relay said of the world and of this connection.
    pub fn welcome(&self) -> &Welcome {
        &self.welcome
    }

    /// The view as of the last snapshot that [`next`](Self::next) returned.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// Waits for a frame and applies it to the replica. Cancel safe.
    ///
    /// Every error ends the connection, and later calls repeat it.
    pub async fn next(&mut self) -> Result<Snapshot, Error> {
        if let Some(error) = &self.ended {
            return Err(error.clone());
        }
        let queued = self.queue.recv().await.unwrap_or(Err(Error::Ended));
        queued.and_then(|queued| self.apply(&queued.message)).inspect_err(|error| {
            self.queue.close();
            self.ended = Some(error.clone());
        })
    }

    fn apply(&mut self, message: &[u8]) -> Result<Snapshot, Error> {
        match RelayMessage::decode(message)? {
            RelayMessage::Frame(frame) => {
                Ok(Snapshot { bytes: message.len(), ..self.replica.apply(frame)? })
            }
            RelayMessage::Welcome(_) => Err(Error::Unexpected("a second welcome")),
            RelayMessage::Pong(_) => Err(Error::Unexpected("a pong without a ping")),
            RelayMessage::Close(close) => Err(Error::Closed(close)),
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
        if let Some(error) = &self.ended {
            return Err(error.clone());
        }
        let place = self.inputs.try_reserve().map_err(|error| match error {
            mpsc::error::TrySendError::Full(()) => Error::InputsWaiting(UNSENT_INPUTS),
            mpsc::error::TrySendError::Closed(()) => Error::Ended,
        })?;
        self.inputs_sent += 1;
        let sequence = self.inputs_sent;
        place.send(ClientMessage::Input { sequence, render_time_micros, data }.to_vec());
        Ok(sequence)
    }
}

/// Whole messages for the relay.
type Outgoing = Pin<Box<dyn Stream<Item = Vec<u8>> + Send>>;

/// The hello, then acks and inputs in turn, until both have ended. Only the newest ack waits.
fn outgoing(
    hello: Vec<u8>,
    acked: watch::Receiver<u64>,
    mut inputs: mpsc::Receiver<Vec<u8>>,
) -> Outgoing {
    let acks = stream::unfold(acked, async |mut acked| {
        acked.changed().await.ok()?;
        let sequence = *acked.borrow_and_update();
        Some((ClientMessage::Ack { sequence }.to_vec(), acked))
    });
    let inputs = stream::poll_fn(move |context| inputs.poll_recv(context));
    Box::pin(stream::iter([hello]).chain(stream::select(acks, inputs)))
}
