//! The WebSocket transport: one binary message per protocol message.

use std::future::ready;

use futures_util::{FutureExt, StreamExt};
use http::{StatusCode, Uri};
use tokio_tungstenite::tungstenite::{self, Message, protocol::WebSocketConfig};

use super::{ClientOptions, Error, MAX_MESSAGE_BYTES, Opened, outgoing_queue, root_cause, socket};

/// The default of 128 KiB is zeroed before every read, and is most of a connection's memory.
const BUFFER_BYTES: usize = 4096;

pub(super) async fn dial(uri: Uri, options: ClientOptions) -> Result<Opened, String> {
    let config = WebSocketConfig::default()
        .read_buffer_size(BUFFER_BYTES)
        .write_buffer_size(BUFFER_BYTES)
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES));
    let socket = socket::dial(&uri, "http/1.1", &options).await?;
    let connected = tokio_tungstenite::client_async_with_config(uri, socket, Some(config)).await;
    let (socket, _) = connected.map_err(|error| match error {
        tungstenite::Error::Http(response) if response.status() == StatusCode::UPGRADE_REQUIRED => {
            "the port speaks TLS; use wss://".into()
        }
        tungstenite::Error::Http(response) => {
            format!("it answered HTTP {}; is this a relay's client port?", response.status())
        }
        other => root_cause(&other),
    })?;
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
    let (sender, outgoing) = outgoing_queue();
    let sending = outgoing.map(Message::binary).map(Ok).forward(sink).map(drop);
    Ok(Opened::new(incoming, sender, sending))
}
