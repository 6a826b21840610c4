//! The inputs that wait to be sent: reliably, and also in datagrams where there are any.

use std::{collections::VecDeque, time::Duration};

use viewcast_wire::{ClientMessage, framing};

use crate::{Error, Welcome};

/// At a relay's default rate, this is more than a stalled link holds up before it counts as lost.
const MAX_UNSENT: usize = 8192;
/// An input is in this many datagrams, so it is late only if all of them are lost.
const COPIES: usize = 8;

#[derive(Default)]
pub(super) struct Inputs {
    has_datagrams: bool,
    max_bytes: u64,
    per_second: f64,
    /// The relay's limit on inputs is a token bucket, which was last filled at `filled_at`.
    tokens: f64,
    filled_at: Duration,
    last_sequence: u64,
    pub unsent: VecDeque<Vec<u8>>,
    /// The inputs that have not been in a datagram yet, and the newest that have. Both are framed.
    uncopied: VecDeque<Vec<u8>>,
    copied: VecDeque<Vec<u8>>,
}

impl Inputs {
    pub fn new(now: Duration, welcome: &Welcome, has_datagrams: bool) -> Self {
        Self {
            has_datagrams,
            max_bytes: welcome.max_input_bytes,
            per_second: welcome.inputs_per_second as f64,
            tokens: welcome.inputs_at_once as f64,
            filled_at: now,
            ..Self::default()
        }
    }

    pub fn push(
        &mut self,
        now: Duration,
        data: &[u8],
        render_time_micros: Option<u64>,
    ) -> Result<u64, Error> {
        if data.len() as u64 > self.max_bytes {
            return Err(Error::InputTooLarge { bytes: data.len(), limit: self.max_bytes });
        }
        let earned = now.saturating_sub(self.filled_at).as_secs_f64() * self.per_second;
        self.tokens = (self.tokens + earned).min(self.per_second);
        self.filled_at = self.filled_at.max(now);
        if self.tokens < 1.0 || self.unsent.len().max(self.uncopied.len()) >= MAX_UNSENT {
            return Err(Error::InputsWaiting);
        }
        self.tokens -= 1.0;
        self.last_sequence += 1;
        let sequence = self.last_sequence;
        let input = ClientMessage::Input { sequence, render_time_micros, data }.to_vec();
        if self.has_datagrams {
            let mut framed = Vec::new();
            framing::put_message(&mut framed, &[&input]);
            self.uncopied.push_back(framed);
        }
        self.unsent.push_back(input);
        Ok(sequence)
    }

    /// Each input gets a datagram, which repeats as many of the inputs before it as fit.
    pub fn poll_datagram(&mut self, max_bytes: usize) -> Option<Vec<u8>> {
        loop {
            self.copied.push_back(self.uncopied.pop_front()?);
            while self.copied.len() > COPIES
                || self.copied.iter().map(Vec::len).sum::<usize>() > max_bytes
            {
                self.copied.pop_front();
            }
            if !self.copied.is_empty() {
                return Some(self.copied.make_contiguous().concat());
            }
        }
    }
}
