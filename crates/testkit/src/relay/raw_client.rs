//! Clients without the SDK, for tests that break the protocol or watch its details.

use std::pin::Pin;

use futures_util::{Sink, SinkExt, StreamExt, sink, stream::BoxStream};
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};
use viewcast_webtransport::{Pins, Session, Trust};
use viewcast_wire::{Close, RelayMessage, framing};

use super::*;

impl Relay {
    pub async fn websocket(&self) -> WebSocketStream<MaybeTlsStream<TcpStream>> {
        let url = format!("ws://{}/v1/watch", self.clients);
        soon(tokio_tungstenite::connect_async(url)).await.unwrap().0
    }

    pub async fn session(&self) -> Session {
        let pins = Pins::of_token(&self.token(WORLD, 0).await).unwrap();
        let url = format!("https://{}/v1/watch", self.clients);
        soon(Session::dial(&url, Trust::Pins(pins))).await.unwrap()
    }

    /// Opens a transport, and sends nothing on it.
    pub async fn raw(&self, transport: &str) -> RawClient {
        if transport == "ws" {
            return RawClient::from(self.websocket().await);
        }
        if transport == "https" {
            return RawClient::from(self.session().await);
        }
        let mut rpc = ViewerServiceClient::new(endpoint(self.clients).connect_lazy());
        let (sender, receiver) = tokio::sync::mpsc::channel(16);
        let down = soon(rpc.watch(receiver_stream(receiver))).await.unwrap().into_inner();
        let up = sink::unfold(sender, async |sender, data| {
            let _ = sender.send(WatchRequest { data }).await;
            Ok(sender)
        });
        let down = down.filter_map(async |response| Some(response.ok()?.data));
        RawClient { up: Box::pin(up), down: down.boxed() }
    }

    pub async fn raw_joined(&self, transport: &str, viewer: u64) -> RawClient {
        let mut raw = self.raw(transport).await;
        raw.send(hello(&self.token(WORLD, viewer).await)).await;
        let first = raw.receive().await.unwrap();
        assert!(matches!(RelayMessage::decode(&first), Ok(RelayMessage::Welcome(_))));
        raw
    }
}

type Up = Pin<Box<dyn Sink<Bytes, Error = ()> + Send>>;

/// A client that sends what it is told to and nothing else, not even acks.
pub struct RawClient {
    up: Up,
    down: BoxStream<'static, Bytes>,
}

impl From<WebSocketStream<MaybeTlsStream<TcpStream>>> for RawClient {
    fn from(socket: WebSocketStream<MaybeTlsStream<TcpStream>>) -> Self {
        let (up, down) = socket.split();
        let up = up.sink_map_err(drop).with(async |data| Ok(Message::Binary(data)));
        let down = down.filter_map(async |message| {
            message.ok().filter(Message::is_binary).map(Message::into_data)
        });
        Self { up: Box::pin(up), down: down.boxed() }
    }
}

impl From<Session> for RawClient {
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

impl RawClient {
    /// The message may come too late for the connection, as [`closed`](Self::closed) will then show.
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
