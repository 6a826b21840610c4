//! What waits for the application: messages, none of which is lost, and the newest datagrams.

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, broadcast, mpsc};
use tokio::time::Instant;
use viewcast_wire::RelayMessage;

use super::Error;

/// Room for a tick of a large view. Beyond it the oldest are dropped.
const DATAGRAMS: usize = 256;

#[derive(Debug)]
pub(crate) struct Queued {
    pub message: Bytes,
    pub arrived: Instant,
    /// What a message takes of its queue until it is dropped. A datagram has none.
    pub(super) room: Option<OwnedSemaphorePermit>,
}

pub(crate) enum State<'a> {
    Frame(&'a [u8]),
    Datagram(&'a [u8]),
}

impl Queued {
    /// After the welcome, anything else ends the connection.
    pub fn state(&self) -> Result<State<'_>, Error> {
        if self.room.is_none() {
            return Ok(State::Datagram(&self.message));
        }
        match RelayMessage::decode(&self.message) {
            // The replica says what is wrong with one that does not decode.
            Ok(RelayMessage::Frame(_)) | Err(_) => Ok(State::Frame(&self.message)),
            Ok(RelayMessage::Welcome(_)) => Err(Error::unexpected("a second welcome")),
            Ok(RelayMessage::Close(close)) => Err(Error::Closed(close)),
            Ok(RelayMessage::Pong(_)) => Err(Error::unexpected("a pong without a ping")),
        }
    }
}

/// The connection's task fills the inbox through this.
pub(super) struct InboxSender {
    pub messages: mpsc::UnboundedSender<Result<Queued, Error>>,
    pub datagrams: broadcast::Sender<(Bytes, Instant)>,
}

/// Gives both kinds in the order that they arrived.
#[derive(Debug)]
pub(super) struct Inbox {
    messages: mpsc::UnboundedReceiver<Result<Queued, Error>>,
    datagrams: broadcast::Receiver<(Bytes, Instant)>,
    next_message: Option<Result<Queued, Error>>,
    next_datagram: Option<(Bytes, Instant)>,
}

impl Inbox {
    pub fn new(has_datagrams: bool) -> (InboxSender, Self) {
        let (message_sender, messages) = mpsc::unbounded_channel();
        let (sender, datagrams) = broadcast::channel(if has_datagrams { DATAGRAMS } else { 1 });
        let inbox_sender = InboxSender { messages: message_sender, datagrams: sender };
        (inbox_sender, Self { messages, datagrams, next_message: None, next_datagram: None })
    }

    /// Cancel safe.
    pub async fn next(&mut self) -> Result<Queued, Error> {
        loop {
            if let Some(next) = self.try_next() {
                return next;
            }
            tokio::select! {
                message = self.messages.recv() => {
                    self.next_message = Some(message.unwrap_or_else(|| Err(Error::ended())));
                }
                Some(datagram) = next_kept(&mut self.datagrams) => self.next_datagram = Some(datagram),
            }
        }
    }

    pub fn try_next(&mut self) -> Option<Result<Queued, Error>> {
        // Datagrams first: any message that came before one is then sure to be seen.
        while self.next_datagram.is_none() {
            match self.datagrams.try_recv() {
                Ok(datagram) => self.next_datagram = Some(datagram),
                Err(broadcast::error::TryRecvError::Lagged(_)) => {}
                Err(_) => break,
            }
        }
        if self.next_message.is_none() {
            self.next_message = match self.messages.try_recv() {
                Ok(message) => Some(message),
                Err(mpsc::error::TryRecvError::Empty) => None,
                Err(mpsc::error::TryRecvError::Disconnected) => Some(Err(Error::ended())),
            };
        }
        let rival = self.next_message.as_ref().and_then(|message| message.as_ref().ok());
        match self.next_datagram.take_if(|(_, at)| rival.is_none_or(|rival| *at < rival.arrived)) {
            Some((message, arrived)) => Some(Ok(Queued { message, arrived, room: None })),
            None => self.next_message.take(),
        }
    }

    /// Ends the connection's task.
    pub fn close(&mut self) {
        self.messages.close();
    }
}

/// `None` once no more can come.
async fn next_kept<T: Clone>(receiver: &mut broadcast::Receiver<T>) -> Option<T> {
    loop {
        match receiver.recv().await {
            Err(broadcast::error::RecvError::Lagged(_)) => {}
            outcome => return outcome.ok(),
        }
    }
}
