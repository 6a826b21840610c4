//! Sends what happens only once: losses of access, events, messages and leaves.

use std::collections::VecDeque;

use foldhash::HashMap;
use viewcast_wire::{LeaveReason, Record, Slot};

use super::Packer;
use super::state::Urgency;
use crate::world::{Change, Event, News};

/// The most that even a ready link is sent on debt in one step: it may have just stalled.
const MAX_URGENT_BYTES: usize = 4 * 1024 * 1024;

/// This step's news for one viewer.
#[derive(Default)]
pub(super) struct Lists {
    /// In order, each with whether it has been dealt with.
    events: Vec<(Event, bool)>,
    /// Pairs whose entities go at the end of the step.
    ending: Vec<Slot>,
    /// For each id that has several holders in view, the one that the client has.
    pub reused_ids: HashMap<u64, Option<Slot>>,
    /// For each such id, the removed holders that must still enter for their events, in order.
    unheard: HashMap<u64, VecDeque<Slot>>,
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
            if entities.has(slot, Change::ENDING) && !leaves {
                lists.ending.push(slot);
            }
            if entities.is_superseded(slot) {
                let held = lists.reused_ids.entry(entities[slot].id).or_default();
                *held = held.or(pair.is_held().then_some(slot));
            }
            if entities.has(slot, Change::EVENTS) && (!leaves || sight.is_permitted(slot)) {
                lists.events.extend(sight.events_of(slot).map(|event| (event.clone(), false)));
            }
        });
        lists.events.sort_unstable_by_key(|(event, _)| event.record.start);
        lists.unheard.clear();
        for (event, _) in lists.events.iter().filter(|(e, _)| entities.is_superseded(e.slot)) {
            let holders = lists.unheard.entry(entities[event.slot].id).or_default();
            if holders.back() != Some(&event.slot) {
                holders.push_back(event.slot);
            }
        }
    }

    /// Each after its entity's enter, and if it can be, after its state.
    pub(super) fn send_events(&mut self) {
        for index in 0..self.work.news.events.len() {
            let (Event { slot, .. }, done) = self.work.news.events[index];
            if !done && !self.is_leaving(slot) {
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
    fn send_state_early(&mut self, slot: Slot, for_event: bool) {
        // That would hurry a predecessor's events.
        if self.has_reused_lineage(slot) {
            return;
        }
        if for_event && self.sight.entities.has(slot, Change::REMOVED) {
            self.bring_up_to_date(slot, Urgency::Urgent);
        } else if !self.stream.over_budget {
            // Over budget, entities with an event in every tick would starve the rest.
            self.bring_up_to_date(slot, Urgency::Budgeted);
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

    /// Drops the pairs that are ending or no longer seen, all alike and in order of slot, so that
    /// hiding looks like leaving range. Returns whether there were any.
    pub(super) fn send_leaves(&mut self) -> bool {
        let mut going = std::mem::take(&mut self.work.news.ending);
        going.iter().for_each(|&slot| self.send_last_state(slot));
        going.extend_from_slice(&self.work.pass.leaving);
        let any = !going.is_empty();
        if any {
            going.sort_unstable();
            going.iter().for_each(|&slot| self.leave_with_descendants(slot));
            self.view.dismiss(&going);
            going.clear();
        }
        self.work.news.ending = going;
        self.work.news.reused_ids.clear();
        self.work.pass.leaving.clear();
        any
    }

    /// What is removed ends where its last tick put it, unless that would eat into a backlog.
    fn send_last_state(&mut self, slot: Slot) {
        let is_news = self.sight.entities.has(slot, Change::LAST_WORDS) && !self.is_leaving(slot);
        if is_news && self.link_is_ready && self.holds(slot) {
            let has_event = self.sight.events_of(slot).next().is_some();
            self.send_state_early(slot, has_event);
        }
    }

    /// Makes way for an entity whose id the client may have for another. Returns whether it can enter.
    pub(super) fn take_over_id(&mut self, slot: Slot) -> bool {
        let entities = self.sight.entities;
        self.enter_predecessors(slot);
        let Some(&held) = self.work.news.reused_ids.get(&entities[slot].id) else { return true };
        if let Some(other) = held.filter(|&other| self.holds(other)) {
            if !entities.is_superseded(other) {
                return false;
            }
            self.send_last_state(other);
            self.leave_with_descendants(other);
        }
        self.work.news.reused_ids.insert(entities[slot].id, Some(slot));
        entities.parent(slot).is_none_or(|parent| self.holds(parent))
    }

    /// A child's event can call for an id's new holder before an earlier one has had its events.
    fn enter_predecessors(&mut self, slot: Slot) {
        let id = self.sight.entities[slot].id;
        let Some(mut holders) = self.work.news.unheard.remove(&id) else { return };
        while let Some(earlier) = holders.pop_front().filter(|&holder| holder != slot) {
            if !self.holds(earlier) && !self.is_leaving(earlier) {
                self.bring_up_to_date(earlier, Urgency::Urgent);
            }
        }
        self.work.news.unheard.insert(id, holders);
    }

    fn leave_with_descendants(&mut self, slot: Slot) {
        let mut descendants: Vec<Slot> = self.view.children_of(slot).collect();
        let mut next = 0;
        while let Some(&child) = descendants.get(next) {
            if self.move_to_new_parent(child) {
                descendants.swap_remove(next);
            } else {
                descendants.extend(self.view.children_of(child));
                next += 1;
            }
        }
        descendants.into_iter().rev().chain([slot]).for_each(|slot| self.leave(slot));
    }

    /// A child that has changed parent need not go with the old one, if the client can be told now.
    fn move_to_new_parent(&mut self, child: Slot) -> bool {
        let stays = !self.is_leaving(child) && !self.sight.entities.has(child, Change::ENDING);
        let is_own = self.sight.is_avatar_or_ancestor(child);
        let urgency = if is_own { Urgency::Urgent } else { Urgency::Budgeted };
        stays && !self.has_reused_lineage(child) && self.bring_up_to_date(child, urgency)
    }

    fn leave(&mut self, slot: Slot) {
        let Some(index) = self.view.find(slot).filter(|&at| self.view.pairs[at].is_held()) else {
            return;
        };
        let entities = self.sight.entities;
        for event in self.sight.world.news.events_of(slot) {
            let events = &self.work.news.events;
            if let Ok(index) =
                events.binary_search_by_key(&event.record.start, |(e, _)| e.record.start)
            {
                self.send_event(index);
            }
        }
        let in_sight = entities.has(slot, Change::REMOVED) && !self.is_leaving(slot);
        let reason = if in_sight { LeaveReason::Removed } else { LeaveReason::OutOfView };
        self.work.buffer.record(Record::Leave { slot, reason });
        self.view.invalidate_runs();
        self.view.pairs[index].wait(self.sight.world.step);
        self.view.set_parent(slot, None);
        self.stream.avatar.take_if(|avatar| *avatar == slot);
        self.stats.leaves += 1;
    }

    fn holds(&self, slot: Slot) -> bool {
        self.view.find(slot).is_some_and(|index| self.view.pairs[index].is_held())
    }

    fn is_leaving(&self, slot: Slot) -> bool {
        self.work.pass.leaving.binary_search(&slot).is_ok()
    }

    /// Whether it or an ancestor must first take its id over from another entity.
    fn has_reused_lineage(&self, slot: Slot) -> bool {
        let (entities, reused_ids) = (self.sight.entities, &self.work.news.reused_ids);
        let must_take_over =
            |slot| reused_ids.contains_key(&entities[slot].id) && !self.holds(slot);
        !reused_ids.is_empty() && entities.lineage(slot).any(must_take_over)
    }
}
