//! One client: it reads frames' headers, counts them and acknowledges them.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use anyhow::bail;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use viewcast_wire::{ACK_BYTES, ACK_INTERVAL, ClientMessage, FrameHeader, RelayMessage, VERSION};

use super::{check::Recording, game::MeasuredTicks, socket::Socket, tally::Tally};
use crate::link::now;

/// As in `viewcast-client`: timers fire late, and the protocol's interval is an upper limit.
const ACK_DELAY: Duration = ACK_INTERVAL.saturating_sub(Duration::from_millis(10));

/// A message that no working relay sends. It counts as a mismatch.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Corrupt(String);

pub(super) struct Client {
    socket: Socket,
    measured: Arc<MeasuredTicks>,
    tally: Arc<Tally>,
    /// For a client of the sample that is checked.
    recording: Option<Arc<Mutex<Recording>>>,
    last: FrameHeader,
    /// The newest tick that has arrived whole.
    whole_tick: u64,
    /// Of the frames so far that the next one continues.
    bytes: usize,
}

impl Client {
    pub fn new(
        socket: Socket,
        measured: Arc<MeasuredTicks>,
        tally: Arc<Tally>,
        recording: Option<Arc<Mutex<Recording>>>,
    ) -> Self {
        let last = FrameHeader::default();
        Self { socket, measured, tally, recording, last, whole_tick: 0, bytes: 0 }
    }

    /// Says hello, and reads until the first view is complete.
    pub async fn join(&mut self, token: &str) -> anyhow::Result<()> {
        let hello = ClientMessage::Hello { version: VERSION, capabilities: 0, token };
        self.socket.send(hello.to_vec()).await?;
        while !self.last.synced {
            if self.receive().await? > 0 {
                self.acknowledge().await?;
            }
        }
        Ok(())
    }

    pub async fn run(mut self) -> anyhow::Result<Infallible> {
        let mut ack_due = pin!(sleep(ACK_DELAY));
        let mut unacked_bytes = 0;
        loop {
            tokio::select! {
                biased;
                () = &mut ack_due, if unacked_bytes > 0 => {}
                bytes = self.receive() => {
                    if unacked_bytes == 0 {
                        ack_due.as_mut().reset(Instant::now() + ACK_DELAY);
                    }
                    unacked_bytes += bytes?;
                    if unacked_bytes < ACK_BYTES {
                        continue;
                    }
                }
            }
            self.acknowledge().await?;
            unacked_bytes = 0;
        }
    }

    async fn acknowledge(&mut self) -> anyhow::Result<()> {
        self.socket.send(ClientMessage::Ack { sequence: self.last.sequence }.to_vec()).await
    }

    /// Returns the bytes to acknowledge. Cancel safe.
    async fn receive(&mut self) -> anyhow::Result<usize> {
        let message = self.socket.receive().await?;
        if let Some(recording) = &self.recording {
            recording.lock().push(&message);
        }
        let header =
            match RelayMessage::decode(&message).map_err(|error| Corrupt(error.to_string()))? {
                RelayMessage::Welcome(_) | RelayMessage::Pong(_) => return Ok(0),
                RelayMessage::Frame(frame) => frame.header,
                RelayMessage::Close(close) => bail!("the relay closed the connection: {close}"),
            };
        let due = self.last.sequence + 1;
        if header.sequence != due {
            bail!(Corrupt(format!("frame {} came when {due} was due", header.sequence)));
        }
        self.last = header;
        self.bytes += message.len();
        if !header.more {
            let bytes = std::mem::take(&mut self.bytes);
            if !header.partial && header.tick > self.whole_tick {
                self.whole_tick = header.tick;
                if self.measured.contains(header.tick) {
                    let sent = Duration::from_micros(header.time_micros);
                    self.tally.add(bytes, now().saturating_sub(sent));
                }
            }
        }
        Ok(message.len())
    }
}
