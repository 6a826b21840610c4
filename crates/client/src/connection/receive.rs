//! A connection's task: receives messages, queues them for the application and acknowledges them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{future, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::{Semaphore, watch};
use tokio::time::{self, Instant};
use viewcast_wire::{ACK_BYTES, ACK_DELAY, ACK_LEEWAY, RelayMessage};

use super::inbox::{InboxSender, Queued};
use super::{Error, heartbeat::Heartbeat, transport::Opened};

// The queue to the application is short, because what waits in it goes stale: it holds this many
// messages or bytes, or one larger message.
const QUEUE_MESSAGES: usize = 32;
const QUEUE_BYTES: usize = 256 * 1024;
/// How long the last inputs and the transport's own closing may take.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

/// Runs until the transport ends or the application closes the queue.
pub(super) async fn run(
    opened: Opened,
    inbox_sender: InboxSender,
    acks: watch::Sender<u64>,
    mut heartbeat: Heartbeat,
) {
    let Opened { mut incoming, datagrams, sending, .. } = opened;
    let receiving = async {
        tokio::select! {
            biased;
            () = inbox_sender.messages.closed() => {}
            error = receive(&mut incoming, datagrams, &inbox_sender, &acks, &mut heartbeat) => {
                drop(inbox_sender.messages.send(Err(error)));
            }
        }
        // No input comes before the welcome, and a hello that got through late would replace the next.
        if !heartbeat.has_heard() {
            return;
        }
        drop((acks, heartbeat));
        // A socket that is closed with data unread is reset, which can lose what it was sending.
        let draining = async { while let Some(Ok(_)) = incoming.next().await {} };
        time::timeout(LINGER, draining).await.ok();
    };
    tokio::select! {
        biased;
        () = receiving => {}
        () = sending.then(|()| future::pending()) => {}
    }
}

async fn receive(
    incoming: impl Stream<Item = Result<Bytes, Error>>,
    datagrams: impl Stream<Item = Bytes>,
    inbox_sender: &InboxSender,
    acks: &watch::Sender<u64>,
    heartbeat: &mut Heartbeat,
) -> Error {
    let room = Arc::new(Semaphore::new(QUEUE_BYTES));
    let is_full = AtomicBool::new(false);
    // Waiting for room inside the stream keeps the message when the timer interrupts the wait.
    let mut admitted = pin!(incoming.then(|message| admit(message, Arc::clone(&room), &is_full)));
    let mut datagrams = pin!(datagrams.fuse());
    let mut is_welcomed = false;
    let mut ack_due = pin!(time::sleep(ACK_DELAY));
    let (mut newest, mut unacked_bytes) = (0, 0);
    loop {
        tokio::select! {
            biased;
            () = &mut ack_due, if unacked_bytes > 0 => {}
            next = admitted.next() => {
                let queued = match next.unwrap_or_else(|| Err(Error::ended())) {
                    Ok(queued) => queued,
                    Err(error) => return error,
                };
                let message = RelayMessage::decode(&queued.message);
                if heartbeat.hear(message.as_ref().ok()) {
                    continue;
                }
                if let Ok(RelayMessage::Frame(frame)) = message {
                    if unacked_bytes == 0 {
                        ack_due.as_mut().reset(Instant::now() + ACK_DELAY);
                    }
                    newest = frame.header.sequence;
                    unacked_bytes += queued.message.len();
                }
                is_welcomed = true;
                if inbox_sender.messages.send(Ok(queued)).is_err() {
                    return Error::ended();
                }
                if unacked_bytes < ACK_BYTES {
                    continue;
                }
            }
            Some(datagram) = datagrams.next() => {
                let now = Instant::now();
                if is_welcomed {
                    heartbeat.hear(None);
                    drop(inbox_sender.datagrams.send((datagram, now)));
                }
                if unacked_bytes == 0 || now + ACK_LEEWAY < ack_due.deadline() {
                    continue;
                }
            }
            // While nothing is read, silence says nothing of the relay.
            () = heartbeat.due() => match heartbeat.ping(!is_full.load(Ordering::Relaxed)) {
                Ok(()) => continue,
                Err(error) => return error,
            },
        }
        acks.send_replace(newest);
        unacked_bytes = 0;
    }
}

async fn admit(
    message: Result<Bytes, Error>,
    room: Arc<Semaphore>,
    is_full: &AtomicBool,
) -> Result<Queued, Error> {
    let message = message?;
    let cost = message.len().clamp(QUEUE_BYTES / QUEUE_MESSAGES, QUEUE_BYTES);
    is_full.store(true, Ordering::Relaxed);
    let room = room.acquire_many_owned(cost as u32).await.map_err(|_| Error::ended())?;
    is_full.store(false, Ordering::Relaxed);
    Ok(Queued { message, arrived: Instant::now(), room: Some(room) })
}

#[cfg(test)]
mod tests {
    use futures_util::stream;
    use viewcast_wire::FrameHeader;

    use super::*;
    use crate::connection::{Transport, inbox::Inbox};

    /// How long after a frame its ack goes, if a datagram arrives at each of these times.
    async fn ack_delay(datagram_millis: &[u64]) -> Duration {
        let start = Instant::now();
        let mut frame = Vec::new();
        FrameHeader { sequence: 1, ..FrameHeader::default() }.encode(&mut frame);
        let incoming = stream::iter([Ok(frame.into())]).chain(stream::pending());
        let datagrams = stream::iter(datagram_millis).then(|&millis| {
            time::sleep_until(start + Duration::from_millis(millis)).map(|()| Bytes::new())
        });
        let (inbox_sender, _inbox) = Inbox::new(true);
        let (acks, mut acked) = watch::channel(0);
        let mut heartbeat = Heartbeat::new(watch::Sender::new(0), watch::Sender::new(None));
        tokio::select! {
            error = receive(incoming, datagrams, &inbox_sender, &acks, &mut heartbeat) => panic!("{error}"),
            _ = acked.wait_for(|&sequence| sequence == 1) => start.elapsed(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_ack_that_is_nearly_due_goes_when_a_datagram_arrives() {
        assert_eq!(ack_delay(&[0, 50, 100, 150, 200]).await, Duration::from_millis(150));
        assert_eq!(ack_delay(&[0, 50, 100]).await, ACK_DELAY);
    }

    #[tokio::test(start_paused = true)]
    async fn a_transport_that_brought_nothing_does_not_linger() {
        let (silence, sending) = (Box::pin(stream::pending()), Box::pin(future::pending()));
        let opened = Opened::new(Transport::WebTransport, silence, sending);
        let (inbox_sender, mut inbox) = Inbox::new(true);
        let heartbeat = Heartbeat::new(watch::Sender::new(0), watch::Sender::new(None));
        inbox.close();
        let start = Instant::now();
        run(opened, inbox_sender, watch::Sender::new(0), heartbeat).await;
        assert_eq!(start.elapsed(), Duration::ZERO);
    }
}
