//! The WebSocket transport: one binary message per protocol message.

use std::future::ready;

use futures_util::{FutureExt, StreamExt};
use http::{StatusCode, Uri};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{self, Message, protocol::WebSocketConfig};

use super::transport::{MAX_MESSAGE_BYTES, Opened, Transport, watch_url};
use super::{ClientOptions, Error, Outgoing, error::root_cause, socket};

/// The default of 128 KiB is zeroed before every read, and is most of a connection's memory.
const BUFFER_BYTES: usize = 4096;

type WebSocket = WebSocketStream<socket::Socket>;

pub(super) async fn dial(uri: &Uri, options: &ClientOptions) -> Result<WebSocket, String> {
    let url = watch_url(uri);
    let config = WebSocketConfig::default()
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(BUFFER_BYTES)
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES));
    let socket = socket::dial(uri, "http/1.1", options).await?;
    let connected = tokio_tungstenite::client_async_with_config(url, socket, Some(config)).await;
    let (socket, _) = connected.map_err(|error| match error {
        tungstenite::Error::Http(response) if response.status() == StatusCode::UPGRADE_REQUIRED => {
            "the port speaks TLS; use wss://".into()
        }
        tungstenite::Error::Http(response) => {
            format!("it answered HTTP {}; is this a relay's client port?", response.status())
        }
        other => root_cause(&other),
    })?;
    Ok(socket)
}

pub(super) fn attach(socket: WebSocket, outgoing: Outgoing) -> Opened {
    let (sink, stream) = socket.split();
    let incoming = stream.filter_map(|message| {
        ready(match message {
            Ok(Message::Binary(data)) => Some(Ok(data)),
            Ok(Message::Text(_)) => Some(Err(Error::unexpected("a text message"))),
            Ok(Message::Close(_)) => Some(Err(Error::ended())),
            Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_)) => None,
            Err(error) => Some(Err(Error::lost(root_cause(&error)))),
        })
    });
    let sending = outgoing.map(Message::binary).map(Ok).forward(sink).map(drop);
    Opened::new(Transport::WebSocket, Box::pin(incoming), Box::pin(sending))
}
