//! The WebTransport transport: one stream, and datagrams.

use futures_util::{StreamExt, stream};
use viewcast_webtransport::{Pins, ReadError, Session, Trust};
use viewcast_wire::framing;

use super::{ClientOptions, Dial, Error, MAX_MESSAGE_BYTES, Opened};
use super::{outgoing_queue, root_cause, socket};

pub(super) async fn dial(dial: Dial, options: ClientOptions) -> Result<Opened, String> {
    let trust = match Pins::of_token(&dial.token) {
        Some(pins) => Trust::Pins(pins),
        None => Trust::Roots(socket::roots(&options)?),
    };
    let session = Session::dial(&dial.uri.to_string(), trust).await;
    let session = session.map_err(|error| root_cause(&*error))?;
    let Session { mut send, messages, datagrams, guard } = session;
    let incoming = stream::unfold((messages, guard), |(mut messages, guard)| async move {
        let message = match messages.next(MAX_MESSAGE_BYTES).await {
            Ok(message) => message.ok_or_else(Error::ended),
            Err(ReadError::TooLarge) => Err(Error::unexpected("a message that is too large")),
            Err(ReadError::Lost(error)) => Err(Error::lost(root_cause(&error))),
        };
        Some((message, (messages, guard)))
    });
    let received = stream::unfold(datagrams.clone(), |datagrams| async move {
        Some((stream::iter(datagrams.receive().await.ok()?), datagrams))
    });
    let (sender, mut outgoing) = outgoing_queue();
    // Dropping the stream finishes it, which tells the relay that the client has left.
    let sending = async move {
        let mut framed = Vec::new();
        while let Some(message) = outgoing.next().await {
            framed.clear();
            framing::put_message(&mut framed, &[&message]);
            if send.write_all(&framed).await.is_err() {
                return;
            }
        }
    };
    Ok(Opened {
        datagrams: received.flatten().fuse().boxed(),
        datagram_sender: Some(datagrams),
        ..Opened::new(incoming, sender, sending)
    })
}
