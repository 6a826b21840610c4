//! A connection's task: receives messages, queues them for the application and acknowledges them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{future, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc::UnboundedSender, watch};
use tokio::time::{self, Instant};
use viewcast_wire::{ACK_BYTES, ACK_INTERVAL, Frame, RelayMessage};

use super::{Error, pulse::Pulse, transport::Transport};

// The queue to the application is short, because what waits in it goes stale: it holds this many
// messages or bytes, or one larger message.
const QUEUE_MESSAGES: usize = 32;
const QUEUE_BYTES: usize = 256 * 1024;
/// Timers fire late, and the protocol's interval is an upper limit.
const ACK_DELAY: Duration = ACK_INTERVAL.saturating_sub(Duration::from_millis(10));
/// How long the last inputs and the transport's own closing may take.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

/// A message, and the room that it takes in the queue until it is dropped.
#[derive(Debug)]
pub(crate) struct Queued {
    pub message: Bytes,
    pub arrived: Instant,
    _room: OwnedSemaphorePermit,
}

impl Queued {
    /// After the welcome, anything but a frame ends the connection.
    pub fn frame(&self) -> Result<Frame<'_>, Error> {
        match RelayMessage::decode(&self.message)? {
            RelayMessage::Frame(frame) => Ok(frame),
            RelayMessage::Welcome(_) => Err(Error::Unexpected("a second welcome")),
            RelayMessage::Close(close) => Err(Error::Closed(close)),
            RelayMessage::Pong(_) => Err(Error::Unexpected("a pong without a ping")),
        }
    }
}

/// Runs until the transport ends or the application closes the queue.
pub(super) async fn run(
    transport: Transport,
    queue: UnboundedSender<Result<Queued, Error>>,
    acks: watch::Sender<u64>,
    mut pulse: Pulse,
) {
    let Transport { mut incoming, sending } = transport;
    let receiving = async {
        tokio::select! {
            biased;
            () = queue.closed() => {}
            error = receive(&mut incoming, &queue, &acks, &mut pulse) => drop(queue.send(Err(error))),
        }
        drop((acks, pulse));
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
    queue: &UnboundedSender<Result<Queued, Error>>,
    acks: &watch::Sender<u64>,
    pulse: &mut Pulse,
) -> Error {
    let room = Arc::new(Semaphore::new(QUEUE_BYTES));
    let is_full = AtomicBool::new(false);
    // Waiting for room inside the stream keeps the message when the timer interrupts the wait.
    let mut admitted = pin!(incoming.then(|message| admit(message, Arc::clone(&room), &is_full)));
    let mut ack_due = pin!(time::sleep(ACK_DELAY));
    let (mut newest, mut unacked_bytes) = (0, 0);
    loop {
        tokio::select! {
            biased;
            () = &mut ack_due, if unacked_bytes > 0 => {}
            next = admitted.next() => {
                let queued = match next.unwrap_or(Err(Error::Ended)) {
                    Ok(queued) => queued,
                    Err(error) => return error,
                };
                let message = RelayMessage::decode(&queued.message);
                if pulse.hear(message.as_ref().ok()) {
                    continue;
                }
                if let Ok(RelayMessage::Frame(frame)) = message {
                    if unacked_bytes == 0 {
                        ack_due.as_mut().reset(Instant::now() + ACK_DELAY);
                    }
                    newest = frame.header.sequence;
                    unacked_bytes += queued.message.len();
                }
                if queue.send(Ok(queued)).is_err() {
                    return Error::Ended;
                }
                if unacked_bytes < ACK_BYTES {
                    continue;
                }
            }
            // While nothing is read, silence says nothing of the relay.
            () = pulse.due() => match pulse.ping(!is_full.load(Ordering::Relaxed)) {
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
    let room = room.acquire_many_owned(cost as u32).await.map_err(|_| Error::Ended)?;
    is_full.store(false, Ordering::Relaxed);
    Ok(Queued { message, arrived: Instant::now(), _room: room })
}
