//! Flow control: whether a client should be sent more state. This has no clock and no I/O.
//!
//! TCP and HTTP/2 accept minutes of frames before they push back, all stale on arrival. So the
//! relay goes by the client's acks instead, and keeps about two ack timeouts of data in flight.
//! The *ack timeout* is the longest that a healthy link takes to acknowledge a frame.

use std::{collections::VecDeque, time::Duration};

use viewcast_wire::{ACK_BYTES, ACK_INTERVAL};

use crate::{Limits, Timeouts};

/// A geostationary satellite's round trip, which is assumed until an ack shows a shorter one. No
/// longer sample is believed, because on a slow link every sample includes time spent in queues.
const WORST_ROUND_TRIP: Duration = Duration::from_millis(600);
/// A link that was found slow is held to its window for this long, even if its acks are on time.
/// Otherwise it would be flooded again each time it had caught up.
const CONGESTED_FOR: Duration = Duration::from_secs(2);

/// What an ack meant.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Acked {
    Progress,
    NothingNew,
    NeverSent,
}

struct SentFrame {
    at: Duration,
    bytes: usize,
}

pub(crate) struct Flow {
    margin: Duration,
    max_in_flight_bytes: usize,
    max_in_flight_frames: usize,
    max_unwritten_bytes: usize,

    /// The frames after `acked_sequence`, which count up without gaps.
    in_flight: VecDeque<SentFrame>,
    in_flight_bytes: usize,
    acked_sequence: u64,
    acked_at: Duration,
    pinged_at: Duration,
    unwritten_bytes: usize,
    /// While bytes are unwritten, this is when the transport last made progress.
    unwritten_since: Duration,

    least_round_trip: Duration,
    bytes_per_second: f64,
    sample_start: Duration,
    sample_bytes: usize,
    congested_until: Duration,
}

impl Flow {
    pub fn new(limits: &Limits, timeouts: &Timeouts, now: Duration) -> Self {
        Self {
            margin: timeouts.ack_margin,
            max_in_flight_bytes: limits.in_flight_bytes,
            max_in_flight_frames: limits.in_flight_frames,
            max_unwritten_bytes: limits.unwritten_bytes,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            acked_sequence: 0,
            acked_at: now,
            pinged_at: now,
            unwritten_bytes: 0,
            unwritten_since: now,
            least_round_trip: WORST_ROUND_TRIP,
            bytes_per_second: 0.0,
            sample_start: now,
            sample_bytes: 0,
            congested_until: Duration::ZERO,
        }
    }

    pub fn is_ready(&mut self, now: Duration) -> bool {
        // Acks prove nothing here: a client can acknowledge frames that it never read.
        if self.socket_is_full() {
            return false;
        }
        let Some(oldest) = self.in_flight.front() else { return true };
        if self.in_flight_bytes >= self.max_in_flight_bytes
            || self.in_flight.len() >= self.max_in_flight_frames
        {
            return false;
        }
        // Being over the window is not enough: on a healthy link that is just a burst.
        let slow = self.in_flight_bytes > self.window()
            && (now < self.congested_until || now.saturating_sub(oldest.at) > self.ack_timeout());
        if slow {
            self.congested_until = now + CONGESTED_FOR;
        }
        !slow
    }

    pub fn socket_is_full(&self) -> bool {
        self.unwritten_bytes >= self.max_unwritten_bytes
    }

    fn ack_timeout(&self) -> Duration {
        self.least_round_trip + ACK_INTERVAL + self.margin
    }

    /// The window is twice what the acknowledged rate needs, so that the rate can grow.
    fn window(&self) -> usize {
        let needed = self.bytes_per_second * self.ack_timeout().as_secs_f64();
        ((2.0 * needed) as usize).max(2 * ACK_BYTES)
    }

    /// Records that the next frame in sequence is on its way.
    pub fn on_frame(&mut self, bytes: usize, now: Duration) {
        self.in_flight.push_back(SentFrame { at: now, bytes });
        self.in_flight_bytes += bytes;
    }

    /// Records that a message of any kind waits for the transport.
    pub fn on_queued(&mut self, bytes: usize, now: Duration) {
        if self.unwritten_bytes == 0 {
            self.unwritten_since = now;
        }
        self.unwritten_bytes += bytes;
    }

    /// Records that the transport took a message. `now` is called only if more are waiting.
    pub fn on_written(&mut self, bytes: usize, now: impl FnOnce() -> Duration) {
        self.unwritten_bytes -= bytes;
        if self.unwritten_bytes > 0 {
            self.unwritten_since = now();
        }
    }

    pub fn on_ack(&mut self, sequence: u64, now: Duration) -> Acked {
        let frames = sequence.saturating_sub(self.acked_sequence);
        if frames == 0 {
            return Acked::NothingNew;
        }
        if frames > self.in_flight.len() as u64 {
            return Acked::NeverSent;
        }
        for frame in self.in_flight.drain(..frames as usize) {
            self.in_flight_bytes -= frame.bytes;
            self.sample_bytes += frame.bytes;
            self.least_round_trip = self.least_round_trip.min(now.saturating_sub(frame.at));
        }
        self.acked_sequence = sequence;
        self.acked_at = now;

        let sampled = now.saturating_sub(self.sample_start);
        if sampled >= self.ack_timeout() {
            self.bytes_per_second = self.sample_bytes as f64 / sampled.as_secs_f64();
            self.sample_start = now;
            self.sample_bytes = 0;
        }
        Acked::Progress
    }

    /// Starts the wait for an ack afresh, because the relay is not reading the client's messages.
    pub fn excuse_acks(&mut self, now: Duration) {
        self.acked_at = now;
    }

    /// Since when the client has owed an ack without giving one, or its socket has taken nothing.
    pub fn stalled_since(&self) -> Option<Duration> {
        let unacked = self.in_flight.front().map(|oldest| oldest.at.max(self.acked_at));
        let unwritten = (self.unwritten_bytes > 0).then_some(self.unwritten_since);
        unacked.into_iter().chain(unwritten).min()
    }

    pub fn on_ping(&mut self, now: Duration) {
        self.pinged_at = now;
    }

    /// When the client last acknowledged a frame or pinged, or else when it connected.
    pub fn heard_at(&self) -> Duration {
        self.acked_at.max(self.pinged_at)
    }

    /// When the oldest frame that awaits its ack was sent.
    pub fn oldest_in_flight_at(&self) -> Option<Duration> {
        self.in_flight.front().map(|oldest| oldest.at)
    }

    /// Returns `None` before the first ack.
    pub fn least_round_trip(&self) -> Option<Duration> {
        (self.acked_sequence > 0).then_some(self.least_round_trip)
    }

    pub fn acked_sequence(&self) -> u64 {
        self.acked_sequence
    }

    pub fn in_flight_bytes(&self) -> usize {
        self.in_flight_bytes
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten_bytes
    }
}

#[cfg(test)]
mod tests;
