//! The inputs that wait to be sent: reliably, and also in datagrams where there are any.

use std::collections::VecDeque;

use viewcast_wire::{ClientMessage, framing};

use crate::Error;

/// By default a relay takes this many inputs in one burst.
const MAX_UNSENT: usize = 256;
/// An input is in this many datagrams, so it is late only if all of them are lost.
const COPIES: usize = 8;

#[derive(Default)]
pub(super) struct Inputs {
    has_datagrams: bool,
    last_sequence: u64,
    pub unsent: VecDeque<Vec<u8>>,
    /// The inputs that have not been in a datagram yet, and the newest that have. Both are framed.
    uncopied: VecDeque<Vec<u8>>,
    copied: VecDeque<Vec<u8>>,
}

impl Inputs {
    pub fn new(has_datagrams: bool) -> Self {
        Self { has_datagrams, ..Self::default() }
    }

    pub fn push(&mut self, data: &[u8], render_time_micros: Option<u64>) -> Result<u64, Error> {
        if self.unsent.len().max(self.uncopied.len()) >= MAX_UNSENT {
            return Err(Error::InputsWaiting);
        }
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
