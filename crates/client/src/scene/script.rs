//! The changes that have arrived, waiting in order for their render time.

use std::collections::VecDeque;

use viewcast_wire::LeaveReason;

use super::stage::Key;

/// Twice what a relay sends in one tick at most. A game that is not drawing comes to it in the end.
const MAX_BYTES: usize = 16 << 20;
/// What a cue, an entity, and a point on the track of one that has left count for, beside their data.
const CUE_BYTES: usize = 64;
pub(super) const ENTITY_BYTES: usize = 512;
pub(super) const POINT_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub(super) enum Action {
    Enter { key: Key },
    Traits { key: Key, class: Option<u32>, parent: Option<Option<u64>> },
    Block { key: Key, block: u8, data: Option<Vec<u8>> },
    Event { key: Key, kind: u32, data: Vec<u8> },
    Leave { key: Key, reason: LeaveReason },
    Message { kind: u32, data: Vec<u8> },
    Missed,
}

#[derive(Debug, Clone)]
pub(super) struct Cue {
    pub time: f64,
    pub action: Action,
    bytes: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Script {
    cues: VecDeque<Cue>,
    bytes: usize,
    /// How many at the front are due whatever the time.
    overdue: usize,
    /// How many at the front are of frames that no further frame continues.
    complete: usize,
}

impl Script {
    /// `data_bytes` is the memory that is held until it is played.
    pub fn push(&mut self, time: f64, action: Action, data_bytes: usize) {
        let bytes = CUE_BYTES + data_bytes;
        self.bytes += bytes;
        self.cues.push_back(Cue { time, action, bytes });
    }

    pub fn end_frame(&mut self) {
        self.complete = self.cues.len();
    }

    /// Makes everything so far due.
    pub fn hurry(&mut self) {
        (self.overdue, self.complete) = (self.cues.len(), self.cues.len());
    }

    pub fn next_due(&mut self, time: Option<f64>) -> Option<Cue> {
        let is_reached =
            time.is_some_and(|time| self.cues.front().is_some_and(|cue| cue.time <= time));
        if self.complete == 0 || !(self.overdue > 0 || is_reached) {
            return None;
        }
        let cue = self.cues.pop_front()?;
        self.bytes -= cue.bytes;
        (self.overdue, self.complete) = (self.overdue.saturating_sub(1), self.complete - 1);
        Some(cue)
    }

    pub fn is_overfull(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// Whether it holds anything that cannot be worked out from the replica.
    pub fn has_news(&self) -> bool {
        use Action::{Event, Message, Missed};
        self.cues.iter().any(|cue| matches!(cue.action, Event { .. } | Message { .. } | Missed))
    }
}
