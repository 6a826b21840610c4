//! One client: it reads frames' headers, counts them and acknowledges them.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use anyhow::bail;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use viewcast::clock::now;
use viewcast_wire::{
    ACK_BYTES, ACK_DELAY, ACK_LEEWAY, ClientMessage, DATAGRAMS, DatagramHeader, DecodeError,
    HeaderCoder, RelayMessage, VERSION,
};

use super::{check::Recording, frame_stats::FrameStats, game::MeasuredTicks, socket::Socket};

/// A message that no working relay sends. It counts as a mismatch.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Corrupt(String);

pub(super) struct Client {
    socket: Socket,
    measured: Arc<MeasuredTicks>,
    stats: Arc<Mutex<FrameStats>>,
    /// Only the clients in the sample that is checked have a recording.
    recording: Option<Arc<Mutex<Recording>>>,
    headers: HeaderCoder,
    /// The newest tick that has arrived whole.
    whole_tick: u64,
    /// The bytes of the current tick so far.
    bytes: usize,
    has_datagrams: bool,
    /// The tick whose datagrams are coming in.
    open: Option<OpenTick>,
}

struct OpenTick {
    newest: DatagramHeader,
    arrived: Duration,
    has_gap: bool,
}

impl Client {
    pub fn new(
        socket: Socket,
        measured: Arc<MeasuredTicks>,
        stats: Arc<Mutex<FrameStats>>,
        recording: Option<Arc<Mutex<Recording>>>,
    ) -> Self {
        Self {
            socket,
            measured,
            stats,
            recording,
            headers: HeaderCoder::default(),
            whole_tick: 0,
            bytes: 0,
            has_datagrams: false,
            open: None,
        }
    }

    /// Says hello, and reads until the first view is complete.
    pub async fn join(&mut self, token: &str) -> anyhow::Result<()> {
        let hello = ClientMessage::Hello { version: VERSION, capabilities: DATAGRAMS, token };
        self.socket.send(hello.to_vec()).await?;
        while !self.headers.last().synced {
            if self.receive().await? > 0 {
                self.acknowledge().await?;
            }
        }
        Ok(())
    }

    /// Acknowledges when `viewcast-client` would.
    pub async fn run(mut self) -> anyhow::Result<Infallible> {
        let mut ack_due = pin!(sleep(ACK_DELAY));
        let mut unacked_bytes = 0;
        loop {
            tokio::select! {
                biased;
                () = &mut ack_due, if unacked_bytes > 0 => {}
                bytes = self.receive() => {
                    let (bytes, now) = (bytes?, Instant::now());
                    if unacked_bytes == 0 {
                        ack_due.as_mut().reset(now + ACK_DELAY);
                    }
                    unacked_bytes += bytes;
                    let goes_early = bytes == 0 && now + ACK_LEEWAY >= ack_due.deadline();
                    if unacked_bytes < ACK_BYTES && !goes_early {
                        continue;
                    }
                }
            }
            self.acknowledge().await?;
            unacked_bytes = 0;
        }
    }

    async fn acknowledge(&mut self) -> anyhow::Result<()> {
        self.socket
            .send(ClientMessage::Ack { sequence: self.headers.last().sequence }.to_vec())
            .await
    }

    /// Returns the bytes to acknowledge. This is cancel safe.
    async fn receive(&mut self) -> anyhow::Result<usize> {
        let message = self.socket.receive().await?;
        if let Some(recording) = &self.recording {
            recording.lock().push(&message);
        }
        if let Ok(header) = DatagramHeader::decode(&message) {
            self.take_datagram(header, message.len());
            return Ok(0);
        }
        let corrupt = |error: DecodeError| Corrupt(error.to_string());
        let header = match RelayMessage::decode(&message).map_err(corrupt)? {
            RelayMessage::Welcome(welcome) => {
                self.has_datagrams = welcome.capabilities & DATAGRAMS != 0;
                return Ok(0);
            }
            RelayMessage::Pong(_) => return Ok(0),
            RelayMessage::Frame => self.headers.decode(&message).map_err(corrupt)?,
            RelayMessage::Close(close) => bail!("the relay closed the connection: {close}"),
        };
        self.bytes += message.len();
        if !header.more && !self.has_datagrams {
            self.end_tick(header.tick, header.time_micros, now(), !header.partial);
        }
        Ok(message.len())
    }

    /// No datagram says that it is its tick's last, so a tick is counted when the next begins.
    fn take_datagram(&mut self, header: DatagramHeader, bytes: usize) {
        let mut has_gap = false;
        if let Some(OpenTick { newest, arrived, has_gap: had_gap }) = self.open {
            if header.number <= newest.number {
                return;
            }
            // Each tick between the two had at least one.
            let ticks_between = header.tick.saturating_sub(newest.tick).saturating_sub(1);
            has_gap = had_gap || header.number - newest.number - 1 > ticks_between;
            if header.tick != newest.tick {
                let has_frames = self.headers.last().sequence >= newest.follows_frame
                    && !self.headers.last().partial;
                let is_whole = !std::mem::take(&mut has_gap) && has_frames;
                self.end_tick(newest.tick, newest.time_micros, arrived, is_whole);
            }
        }
        self.bytes += bytes;
        self.open = Some(OpenTick { newest: header, arrived: now(), has_gap });
    }

    fn end_tick(&mut self, tick: u64, sent_micros: u64, arrived: Duration, is_whole: bool) {
        let bytes = std::mem::take(&mut self.bytes);
        if is_whole && tick > self.whole_tick {
            self.whole_tick = tick;
            if self.measured.contains(tick) {
                self.stats
                    .lock()
                    .add(bytes, arrived.saturating_sub(Duration::from_micros(sent_micros)));
            }
        }
    }
}
