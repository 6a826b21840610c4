//! Pings: they measure the round trip, and tell a dead link from a world that does not tick.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{self, Instant};
use viewcast_wire::RelayMessage;

use super::Error;

const INTERVAL: Duration = Duration::from_secs(1);
/// Pings are counted rather than seconds, so that a suspended app does not wake to a false alarm.
const MAX_UNANSWERED: u32 = 10;
/// The weight of a new sample in the round trip, as in TCP.
const GAIN: f64 = 1.0 / 8.0;

pub(super) struct Heartbeat {
    /// A ping's number is the microseconds since this.
    origin: Instant,
    /// There is none before the welcome.
    next_ping: Option<Instant>,
    unanswered: u32,
    pings: watch::Sender<u64>,
    round_trip: watch::Sender<Option<f64>>,
}

impl Heartbeat {
    pub fn new(pings: watch::Sender<u64>, round_trip: watch::Sender<Option<f64>>) -> Self {
        Self { origin: Instant::now(), next_ping: None, unanswered: 0, pings, round_trip }
    }

    /// Takes note of any message. Returns whether it was a pong, which needs nothing more.
    pub fn hear(&mut self, message: Option<&RelayMessage<'_>>) -> bool {
        self.unanswered = 0;
        let is_first = self.next_ping.is_none();
        self.next_ping.get_or_insert_with(Instant::now);
        let Some(RelayMessage::Pong(pong)) = message.filter(|_| !is_first) else { return false };
        let sample = self.origin.elapsed().checked_sub(Duration::from_micros(pong.number));
        if let Some(sample) = sample.filter(|&sample| sample < INTERVAL * MAX_UNANSWERED) {
            let sample = sample.as_secs_f64();
            self.round_trip.send_modify(|mean| {
                *mean = Some(mean.map_or(sample, |mean| mean + (sample - mean) * GAIN));
            });
        }
        true
    }

    pub fn has_heard(&self) -> bool {
        self.next_ping.is_some()
    }

    pub async fn due(&self) {
        match self.next_ping {
            Some(at) => time::sleep_until(at).await,
            None => std::future::pending().await,
        }
    }

    pub fn ping(&mut self, is_listening: bool) -> Result<(), Error> {
        self.next_ping = Some(Instant::now() + INTERVAL);
        if is_listening {
            if self.unanswered == MAX_UNANSWERED {
                let detail = format!(
                    "the connection was lost: {MAX_UNANSWERED} pings in a row went unanswered"
                );
                return Err(Error::Timeout { detail });
            }
            self.unanswered += 1;
            self.pings.send_replace(self.origin.elapsed().as_micros() as u64);
        }
        Ok(())
    }
}
