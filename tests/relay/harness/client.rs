use std::pin::Pin;

use futures_util::{Sink, SinkExt, StreamExt, sink, stream::BoxStream};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};
use viewcast::rpc::viewer_service_client::ViewerServiceClient;
use viewcast_client::{ClientOptions, Error, Fallback};
use viewcast_webtransport::{Pins, Session, Trust};
use viewcast_wire::{Close, RelayMessage, VERSION, framing};

use super::*;

/// A transport is named by its URL scheme.
pub const TRANSPORTS: [&str; 2] = ["ws", "http"];
/// With WebTransport, for tests that do not expect a tick's motion to be in its frame.
pub const ALL_TRANSPORTS: [&str; 3] = ["ws", "http", "https"];

pub fn no_fallback() -> ClientOptions {
    let mut options = ClientOptions::default();
    options.fallback = Fallback::Off;
    options
}

impl Relay {
    pub async fn connect(&self, transport: &str, token: &str) -> Result<Connection, Error> {
        let url = format!("{transport}://{}", self.clients);
        Connection::connect_with(&url, token, &no_fallback()).await
    }

    pub async fn join(&self, transport: &str, viewer: u64) -> Connection {
        self.connect(transport, &self.token(WORLD, viewer).await).await.unwrap()
    }

    pub async fn refusal(&self, transport: &str, token: &str) -> Close {
        match self.connect(transport, token).await {
            Err(Error::Closed(close)) => close,
            other => panic!("{other:?}"),
        }
    }

    pub async fn websocket(&self) -> WebSocketStream<MaybeTlsStream<TcpStream>> {
        let url = format!("ws://{}/v1/watch", self.clients);
        soon(tokio_tungstenite::connect_async(url)).await.unwrap().0
    }

    pub async fn session(&self) -> Session {
        let pins = Pins::of_token(&self.token(WORLD, 0).await).unwrap();
        let url = format!("https://{}/v1/watch", self.clients);
        soon(Session::dial(&url, Trust::Pins(pins))).await.unwrap()
    }

    /// A transport on which nothing has been sent.
    pub async fn raw(&self, transport: &str) -> Raw {
        if transport == "ws" {
            return Raw::from(self.websocket().await);
        }
        if transport == "https" {
            return Raw::from(self.session().await);
        }
        let mut rpc = ViewerServiceClient::new(endpoint(self.clients).connect_lazy());
        let (sender, receiver) = tokio::sync::mpsc::channel(16);
        let down = soon(rpc.watch(receiver_stream(receiver))).await.unwrap().into_inner();
        let up = sink::unfold(sender, async |sender, data| {
            let _ = sender.send(WatchRequest { data }).await;
            Ok(sender)
        });
        let down = down.filter_map(async |response| Some(response.ok()?.data));
        Raw { up: Box::pin(up), down: down.boxed() }
    }

    pub async fn raw_joined(&self, transport: &str, viewer: u64) -> Raw {
        let mut raw = self.raw(transport).await;
        raw.send(hello(&self.token(WORLD, viewer).await)).await;
        let first = raw.receive().await.unwrap();
        assert!(matches!(RelayMessage::decode(&first), Ok(RelayMessage::Welcome(_))));
        raw
    }
}

/// Reads up to the end of a tick that is whole, and returns the changes on the way.
pub async fn reach(client: &mut Connection, tick: u64) -> Vec<Change> {
    let mut changes = Vec::new();
    loop {
        let snapshot = soon(client.next()).await.unwrap();
        changes.extend(snapshot.changes);
        let header = snapshot.header;
        if header.tick == tick && !header.more && !header.partial {
            return changes;
        }
    }
}

/// Whether it is what [`with_event`] publishes.
pub fn is_event(change: &Change, of: u64, of_kind: u32) -> bool {
    matches!(change, Change::Event { id, kind, data, .. }
        if (*id, *kind) == (of, of_kind) && data.is_empty())
}

pub fn is_message(change: &Change, of_kind: u32, text: &str) -> bool {
    matches!(change, Change::Message { kind, data, .. }
        if *kind == of_kind && data == text.as_bytes())
}

/// Reads up to the close.
pub async fn closed(client: &mut Connection) -> Close {
    loop {
        match soon(client.next()).await {
            Ok(_) => {}
            Err(Error::Closed(close)) => return close,
            Err(error) => panic!("it ended without a close: {error}"),
        }
    }
}

/// The id and x of everything that the client holds, by id.
pub fn view(client: &Connection) -> Vec<(u64, f64)> {
    let x =
        |entity: &viewcast_client::Entity| (entity.position.unwrap()[0] * 100.0).round() / 100.0;
    let mut view: Vec<_> = client.replica().entities().map(|held| (held.id, x(held))).collect();
    view.sort_by_key(|&(id, _)| id);
    view
}

/// The client's input must be the next thing that the game hears.
pub async fn assert_heard(client: &mut Connection, game: &mut Game) {
    let sequence = client.send_input(b"still here", None).unwrap();
    assert_eq!(game.event_of(id(client)).await, format!("input {sequence}"));
}

pub fn id(client: &Connection) -> u64 {
    client.welcome().connection
}

pub fn hello(token: &str) -> Vec<u8> {
    ClientMessage::Hello { version: VERSION, capabilities: 0, token }.to_vec()
}

pub fn ack(sequence: u64) -> Vec<u8> {
    ClientMessage::Ack { sequence }.to_vec()
}

pub fn input(sequence: u64, data: &[u8]) -> Vec<u8> {
    ClientMessage::Input { sequence, render_time_micros: None, data }.to_vec()
}

type Up = Pin<Box<dyn Sink<Bytes, Error = ()> + Send>>;

/// A client that sends what it is told to and nothing else, not even acks.
pub struct Raw {
    up: Up,
    down: BoxStream<'static, Bytes>,
}

impl From<WebSocketStream<MaybeTlsStream<TcpStream>>> for Raw {
    fn from(socket: WebSocketStream<MaybeTlsStream<TcpStream>>) -> Self {
        let (up, down) = socket.split();
        let up = up.sink_map_err(drop).with(async |data| Ok(Message::Binary(data)));
        let down = down.filter_map(async |message| {
            message.ok().filter(Message::is_binary).map(Message::into_data)
        });
        Self { up: Box::pin(up), down: down.boxed() }
    }
}

impl From<Session> for Raw {
    fn from(Session { send, messages, guard, .. }: Session) -> Self {
        let up = sink::unfold(send, async |mut send, data: Bytes| {
            let mut framed = Vec::new();
            framing::put_message(&mut framed, &[&data]);
            let _ = send.write_all(&framed).await;
            Ok(send)
        });
        let down =
            futures_util::stream::unfold((messages, guard), async |(mut messages, guard)| {
                Some((messages.next(usize::MAX).await.ok()??, (messages, guard)))
            });
        Self { up: Box::pin(up), down: down.fuse().boxed() }
    }
}

impl Raw {
    /// It may come too late for the connection, as [`closed`](Self::closed) will then show.
    pub async fn send(&mut self, message: Vec<u8>) {
        let _ = soon(self.up.send(message.into())).await;
    }

    pub async fn receive(&mut self) -> Option<Bytes> {
        soon(self.down.next()).await
    }

    /// Reads up to the close, and checks that the transport then ends.
    pub async fn closed(&mut self) -> Close {
        loop {
            let message = self.receive().await.expect("it ended without a close");
            if let RelayMessage::Close(close) = RelayMessage::decode(&message).unwrap() {
                assert_eq!(self.receive().await, None);
                return close;
            }
        }
    }
}
