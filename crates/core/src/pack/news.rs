//! Sends what happens only once: losses of access, events and messages.

use std::cmp::Reverse;

use viewcast_wire::{Record, Slot};

use super::Packer;
use super::state::Urgency;
use crate::world::{Change, Event, News, Segment, Segments};

/// The most that even a ready link is sent on debt in one step: it may have just stalled.
const MAX_URGENT_BYTES: usize = 4 * 1024 * 1024;

/// This step's news for one viewer.
#[derive(Default)]
pub(super) struct Lists {
    /// In order, each with whether it has been dealt with.
    events: Vec<(Event, bool)>,
    /// Pairs whose entities go at the end of the step.
    pub ending: Vec<Slot>,
    /// Those that must leave before an id passes on, each with its last segment. The next to
    /// leave is at the end.
    pub superseded: Vec<(Segment, Slot)>,
}

impl Packer<'_> {
    /// Clears every block of the lost audiences, set or not: which are set is secret by now.
    pub(super) fn revoke_access(&mut self) {
        for (slot, mask) in self.work.pass.revoked.drain(..).filter(|&(_, mask)| mask != 0) {
            self.work.buffer.record(Record::ClearBlocks { slot, mask });
        }
    }

    pub(super) fn collect_news(&mut self) {
        let (sight, lists, leaving) = (self.sight, &mut self.work.news, &self.work.pass.leaving);
        let (entities, news) = (sight.entities, &sight.world.news);
        self.view.for_each_changed(entities, News::EVENTFUL, &news.eventful, |pair| {
            let (slot, leaves) = (pair.slot, leaving.binary_search(&pair.slot).is_ok());
            if entities.has(slot, Change::REMOVED) {
                lists.ending.extend((!leaves).then_some(slot));
                let last = entities.segments(slot).last;
                lists.superseded.extend((last != Segments::ALL.last).then_some((last, slot)));
            }
            if entities.has(slot, Change::EVENTS) && (!leaves || sight.is_permitted(slot)) {
                lists.events.extend(sight.events_of(slot).map(|event| (event.clone(), false)));
            }
        });
        lists.events.sort_unstable_by_key(|(event, _)| event.order());
        // Children go first, so that they get their last state.
        let depth = |slot| entities.lineage(slot).count();
        lists.superseded.sort_unstable_by_key(|&(last, slot)| (Reverse(last), depth(slot), slot));
    }

    /// Each after its entity's enter, and if it can be, after its state.
    pub(super) fn send_events(&mut self) {
        for index in 0..self.work.news.events.len() {
            let (Event { slot, .. }, done) = self.work.news.events[index];
            if !done && !self.is_leaving(slot) {
                self.advance_to(self.sight.entities.segments(slot).first);
                // It may just have left with its old parent, and sent its events as it went.
                if self.work.news.events[index].1 {
                    continue;
                }
                if self.holds(slot) {
                    self.send_state_early(slot, true);
                } else {
                    self.bring_up_to_date(slot, Urgency::Urgent);
                }
            }
            self.send_event(index);
        }
        self.work.news.events.clear();
    }

    /// Updates a held entity ahead of its turn, so that its event or its end is in the right place.
    pub(super) fn send_state_early(&mut self, slot: Slot, for_event: bool) {
        if for_event && self.sight.entities.has(slot, Change::REMOVED) {
            self.bring_up_to_date(slot, Urgency::Urgent);
        } else if !self.stream.over_budget {
            // Over budget, entities with an event in every tick would starve the rest.
            self.bring_up_to_date(slot, Urgency::Budgeted);
        }
    }

    /// Sends at once what is left of the entity's events, because it is about to leave.
    pub(super) fn send_last_events(&mut self, slot: Slot) {
        for event in self.sight.world.news.events_of(slot) {
            let events = &self.work.news.events;
            let found = events.binary_search_by_key(&event.order(), |(other, _)| other.order());
            if let Ok(index) = found {
                self.send_event(index);
            }
        }
    }

    fn send_event(&mut self, index: usize) {
        let (event, done) = &mut self.work.news.events[index];
        if std::mem::replace(done, true) {
            return;
        }
        let (slot, record) = (event.slot, self.sight.world.news.record(event));
        if self.holds(slot) || (self.backlog_is_full() && !self.is_leaving(slot)) {
            self.send_once(|out| out.extend_from_slice(record));
        }
    }

    /// Sends an event or a message, or tells the client once that it is missing some.
    pub(super) fn send_once(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.backlog_is_full() {
            self.stats.events_missed += 1;
            if !std::mem::replace(&mut self.stream.overflowed, true) {
                self.work.buffer.record(Record::Missed);
            }
        } else {
            self.stats.events_sent += 1;
            self.work.buffer.add(write);
        }
    }

    pub(super) fn backlog_is_full(&self) -> bool {
        let bytes = self.work.buffer.len();
        match self.link_is_ready {
            true => bytes - self.state_bytes >= MAX_URGENT_BYTES,
            false => self.stream.backlog_bytes + bytes >= self.round.backlog_bytes,
        }
    }
}
