//! The changes that have arrived, waiting in order for their render time.

use std::collections::VecDeque;

use viewcast_wire::LeaveReason;

use super::render_state::Key;

/// Twice what a relay sends in one tick at most. A game that is not drawing comes to it in the end.
const MAX_BYTES: usize = 16 << 20;
/// What a cue, an entity, and a point on the track of one that has left count for, beside their data.
const ITEM_BYTES: usize = 64;
pub(super) const ENTITY_BYTES: usize = 512;
pub(super) const KEYFRAME_BYTES: usize = 256;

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
pub(super) struct PlayoutItem {
    pub time: f64,
    pub action: Action,
    bytes: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct PlayoutQueue {
    items: VecDeque<PlayoutItem>,
    bytes: usize,
    /// How many at the front are due whatever the time.
    overdue: usize,
    /// How many at the front are of frames that no further frame continues.
    complete: usize,
}

impl PlayoutQueue {
    /// `data_bytes` is the memory that is held until it is played.
    pub fn push(&mut self, time: f64, action: Action, data_bytes: usize) {
        let bytes = ITEM_BYTES + data_bytes;
        self.bytes += bytes;
        self.items.push_back(PlayoutItem { time, action, bytes });
    }

    pub fn end_frame(&mut self) {
        self.complete = self.items.len();
    }

    /// Makes everything so far due.
    pub fn flush(&mut self) {
        (self.overdue, self.complete) = (self.items.len(), self.items.len());
    }

    pub fn next_due(&mut self, time: Option<f64>) -> Option<PlayoutItem> {
        let is_reached =
            time.is_some_and(|time| self.items.front().is_some_and(|item| item.time <= time));
        if self.complete == 0 || !(self.overdue > 0 || is_reached) {
            return None;
        }
        let item = self.items.pop_front()?;
        self.bytes -= item.bytes;
        (self.overdue, self.complete) = (self.overdue.saturating_sub(1), self.complete - 1);
        Some(item)
    }

    pub fn is_overfull(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// Whether it holds anything that cannot be worked out from the replica.
    pub fn has_events(&self) -> bool {
        use Action::{Event, Message, Missed};
        self.items.iter().any(|item| matches!(item.action, Event { .. } | Message { .. } | Missed))
    }
}
