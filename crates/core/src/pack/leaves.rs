//! Takes entities out of a client's view: children first, each after its last events.

use viewcast_wire::{LeaveReason, Record, Slot};

use super::Packer;
use super::state::Urgency;
use crate::world::{Change, Segment};

impl Packer<'_> {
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
        self.work.news.superseded.clear();
        self.segment = Segment::MAX;
        self.work.pass.leaving.clear();
        any
    }

    /// Frees the ids that pass on up to `segment`, so that their next holders can enter.
    pub(super) fn advance_to(&mut self, segment: Segment) {
        let is_due = |(last, _): &mut (Segment, Slot)| *last < segment;
        while let Some((last, slot)) = self.work.news.superseded.pop_if(is_due) {
            self.segment = last;
            self.send_last_state(slot);
            self.leave_with_descendants(slot);
        }
        self.segment = self.segment.max(segment);
    }

    /// What is removed ends where its last tick put it, unless that would eat into a backlog.
    fn send_last_state(&mut self, slot: Slot) {
        let is_news = self.sight.entities.has(slot, Change::LAST_WORDS) && !self.is_leaving(slot);
        if is_news && self.link_is_ready && self.holds(slot) {
            let has_event = self.sight.events_of(slot).next().is_some();
            self.send_state_early(slot, has_event);
        }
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
        let stays = !self.is_leaving(child) && !self.sight.entities.has(child, Change::REMOVED);
        let is_own = self.sight.is_avatar_or_ancestor(child);
        let urgency = if is_own { Urgency::Urgent } else { Urgency::Budgeted };
        stays && self.bring_up_to_date(child, urgency)
    }

    fn leave(&mut self, slot: Slot) {
        let Some(index) = self.view.find(slot).filter(|&at| self.view.pairs[at].is_held()) else {
            return;
        };
        self.send_last_events(slot);
        let in_sight = self.sight.entities.has(slot, Change::REMOVED) && !self.is_leaving(slot);
        let reason = if in_sight { LeaveReason::Removed } else { LeaveReason::OutOfView };
        self.work.buffer.record(Record::Leave { slot, reason });
        self.view.invalidate_runs();
        self.view.pairs[index].wait(self.sight.world.step);
        self.view.set_parent(slot, None);
        self.stream.avatar.take_if(|avatar| *avatar == slot);
        self.stats.leaves += 1;
    }

    pub(super) fn holds(&self, slot: Slot) -> bool {
        self.view.find(slot).is_some_and(|index| self.view.pairs[index].is_held())
    }

    pub(super) fn is_leaving(&self, slot: Slot) -> bool {
        self.work.pass.leaving.binary_search(&slot).is_ok()
    }
}
