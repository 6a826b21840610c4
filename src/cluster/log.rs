//! A world's changes in order, from its owner to its followers.
//!
//! Neither end ever waits for the other: what does not fit is dropped, and shows as a gap.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use metrics::Counter;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;
use viewcast_proto::cluster::{Entry, LogMessage, entry::Change};

use super::{compute, rpc::Rpc};
use crate::clock::{now, unix_micros};

/// What an entry counts as beside its bytes, so that a bound on bytes is one on entries too.
const OVERHEAD_BYTES: usize = 1024;

/// The owner's end.
pub(crate) struct Log {
    pub term: u64,
    queue_bytes: usize,
    state: Mutex<State>,
    appended: Notify,
}

#[derive(Default)]
struct State {
    epoch: u64,
    sequence: u64,
    has_tick: bool,
    /// Entries are sent only while some follower has been heard from.
    wanted_until: Duration,
    queue: VecDeque<(u64, Entry)>,
    queued_bytes: usize,
}

impl Log {
    pub(super) fn new(term: u64, queue_bytes: usize) -> Self {
        Self { term, queue_bytes, state: Mutex::default(), appended: Notify::new() }
    }

    pub fn append(&self, change: Change) {
        let mut state = self.state.lock();
        state.sequence += 1;
        state.has_tick |= matches!(change, Change::Tick(_));
        if now() < state.wanted_until && state.queued_bytes < self.queue_bytes {
            let entry = Entry { written_unix_micros: unix_micros(), change: Some(change) };
            state.queued_bytes += entry.encoded_len() + OVERHEAD_BYTES;
            let sequence = state.sequence;
            state.queue.push_back((sequence, entry));
            self.appended.notify_one();
        }
    }

    /// The last entry's sequence, and whether any entry was a tick.
    pub fn progress(&self) -> (u64, bool) {
        let state = self.state.lock();
        (state.sequence, state.has_tick)
    }

    pub(super) fn set_epoch(&self, epoch: u64) {
        self.state.lock().epoch = epoch;
    }

    pub(super) fn want_for(&self, time: Duration) {
        self.state.lock().wanted_until = now() + time;
    }

    /// It names the last entry that is not still to be sent.
    pub(super) fn heartbeat(&self) -> LogMessage {
        let state = self.state.lock();
        let sequence = state.queue.front().map_or(state.sequence, |(next, _)| next - 1);
        LogMessage { term: self.term, epoch: state.epoch, sequence, ..Default::default() }
    }

    pub(super) async fn appended(&self) {
        self.appended.notified().await;
    }

    /// Sends all that is queued.
    pub(super) async fn send(&self, bus: &Rpc, subject: &Subject, sent_bytes: &Counter) {
        while let Some((mut message, entry, len)) = self.pop() {
            let Ok(data) = compute(len, move || Bytes::from(entry.encode_to_vec())).await else {
                continue;
            };
            let pieces = data.chunks(bus.piece_bytes());
            message.pieces = pieces.len() as u32;
            for (piece, index) in pieces.zip(0..) {
                (message.piece, message.data) = (index, data.slice_ref(piece));
                if bus.publish(subject.clone(), &message).await {
                    sent_bytes.increment(piece.len() as u64);
                }
            }
        }
    }

    fn pop(&self) -> Option<(LogMessage, Entry, usize)> {
        let mut state = self.state.lock();
        let (sequence, entry) = state.queue.pop_front()?;
        let len = entry.encoded_len();
        state.queued_bytes -= len + OVERHEAD_BYTES;
        Some((
            LogMessage { term: self.term, epoch: state.epoch, sequence, ..Default::default() },
            entry,
            len,
        ))
    }
}

/// A whole entry, or a heartbeat, of any term.
pub(super) struct Received {
    pub term: u64,
    pub epoch: u64,
    pub sequence: u64,
    pub entry: Option<Bytes>,
    pub arrived_at: Duration,
    _memory: OwnedSemaphorePermit,
}

/// The other end. It reads on while its follower fetches the state, which those entries continue.
pub(super) struct Reader {
    received: mpsc::UnboundedReceiver<Received>,
    _task: AbortOnDropHandle<()>,
}

impl Reader {
    /// `tick_bytes` bounds what waits, and about what one entry holds.
    pub fn new(mut messages: Subscriber, tick_bytes: usize, received_bytes: Counter) -> Self {
        let (sender, received) = mpsc::unbounded_channel();
        let room = tick_bytes.clamp(64 * OVERHEAD_BYTES, u32::MAX as usize);
        let memory = Arc::new(Semaphore::new(room));
        let mut pieces = Pieces { limit: room.saturating_mul(2), ..Pieces::default() };
        let task = tokio::spawn(async move {
            while let Some(message) = messages.next().await {
                received_bytes.increment(message.payload.len() as u64);
                let Ok(message) = LogMessage::decode(message.payload) else { continue };
                let LogMessage { term, epoch, sequence, .. } = message;
                let entry = match message.pieces {
                    0 => None,
                    _ => match pieces.add(message) {
                        None => continue,
                        whole => whole,
                    },
                };
                let weight = room.min(entry.as_ref().map_or(0, Bytes::len) + OVERHEAD_BYTES);
                if let Ok(_memory) = memory.clone().try_acquire_many_owned(weight as u32) {
                    let arrived_at = now();
                    let _ =
                        sender.send(Received { term, epoch, sequence, entry, arrived_at, _memory });
                }
            }
        });
        Self { received, _task: AbortOnDropHandle::new(task) }
    }

    pub async fn next(&mut self) -> Received {
        match self.received.recv().await {
            Some(received) => received,
            None => std::future::pending().await,
        }
    }
}

/// The entry that is being put together.
#[derive(Default)]
struct Pieces {
    limit: usize,
    /// The term, sequence and index of the piece that is due.
    due: Option<(u64, u64, u32)>,
    data: Vec<u8>,
}

impl Pieces {
    /// Returns the entry that this piece completes. One with a piece missing is dropped.
    fn add(&mut self, message: LogMessage) -> Option<Bytes> {
        let LogMessage { term, sequence, piece, pieces, data: more, .. } = message;
        let (due, mut data) = (self.due.take(), std::mem::take(&mut self.data));
        match (piece, pieces) {
            (0, 1) => return Some(more),
            (0, _) => data.clear(),
            _ if due == Some((term, sequence, piece)) && data.len() < self.limit => {}
            _ => return None,
        }
        data.extend_from_slice(&more);
        if piece + 1 == pieces {
            return Some(data.into());
        }
        (self.due, self.data) = (Some((term, sequence, piece + 1)), data);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a term, a sequence and an index, of an entry in three pieces.
    fn entries(messages: &[(u64, u64, u32)]) -> Vec<Bytes> {
        let mut pieces = Pieces { limit: 100, ..Pieces::default() };
        let add = |&(term, sequence, piece): &(u64, u64, u32)| {
            let data = format!("{term}{sequence}{piece} ").into();
            pieces.add(LogMessage { term, sequence, piece, pieces: 3, data, epoch: 0 })
        };
        messages.iter().filter_map(add).collect()
    }

    #[test]
    fn an_entry_is_whole_or_absent() {
        let whole = [(1, 9, 0), (1, 9, 1), (1, 9, 2)];
        for spoilt in [
            &[(1, 7, 0), (1, 7, 2)][..],
            &[(1, 7, 1), (1, 7, 2)],
            &[(1, 7, 0), (1, 7, 1)],
            &[(1, 7, 0), (1, 8, 1), (1, 8, 2)],
            &[(1, 7, 0), (2, 7, 1), (1, 7, 2)],
            &[(1, 7, u32::MAX)],
        ] {
            assert_eq!(entries(&[spoilt, &whole].concat()), ["190 191 192 "], "{spoilt:?}");
        }
    }

    #[test]
    fn a_log_that_nobody_takes_from_stays_bounded_and_its_heartbeat_shows_the_gap() {
        let log = Log::new(1, 10 * OVERHEAD_BYTES);
        log.want_for(Duration::from_secs(3600));
        (0..100).for_each(|_| log.append(Change::Deleted(Default::default())));
        assert_eq!(log.heartbeat().sequence, 0);
        assert_eq!(std::iter::from_fn(|| log.pop()).count(), 10);
        assert_eq!(log.heartbeat().sequence, 100);
    }
}
