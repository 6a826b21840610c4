//! Sends entities' state: shared fragments to pairs in step, current values to the others.

use viewcast_wire::{Record, Slot};

use super::Packer;
use crate::interest::rising_bits;
use crate::view::{Pair, Progress};
use crate::world::{Access, Change};

/// Bounds on a pair's claim to bytes. They keep the longest wait within 100 times the shortest.
const MIN_WEIGHT: f32 = 5.0;
const MAX_WEIGHT: f32 = 500.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// Sent only while the allowance lasts.
    Budgeted,
    Urgent,
}

impl Packer<'_> {
    /// Copies this step's fragments for the pairs in step. If the budget cannot take them all,
    /// it copies none, so that they compete by priority, and returns false.
    pub(super) fn copy_fragments(&mut self) -> bool {
        self.refresh_runs();
        let (fragments, buffer) = (self.round.fragments, &mut self.work.buffer);
        let (start, allowance) = (buffer.len(), self.allowance.bytes.max(0) as usize);
        for (arena, runs) in fragments.lanes.iter().zip(self.view.runs()) {
            buffer.gather(arena, runs, start + allowance);
        }
        let copied = buffer.len() - start;
        if copied <= allowance && !(self.stream.partial && self.would_starve_the_rest(copied)) {
            self.state_bytes += copied;
            return true;
        }
        self.work.buffer.truncate(start);
        self.hold_fragments_back()
    }

    pub(super) fn refresh_runs(&mut self) {
        let readable = |access| self.sight.world.declaration.readable(access);
        let restricted = readable(Access::Everyone) != readable(Access::Owner);
        self.view.refresh_runs(restricted, &mut self.work.runs);
    }

    /// Fragments are smaller than catching up, so pairs in step go first whenever the budget
    /// could keep every pair in step with some to spare.
    fn would_starve_the_rest(&self, copied: usize) -> bool {
        let behind = self.view.pairs.iter().filter(|pair| pair.progress != Progress::InStep);
        let of = |pair: &Pair| self.round.fragments.of(pair.slot, pair.shift, pair.access);
        let demand = copied + behind.flat_map(of).map(<[u8]>::len).sum::<usize>();
        demand as i64 > self.allowance.income / 8 * 7
    }

    /// Takes the pairs that have a fragment out of step. Returns whether there were none.
    pub(super) fn hold_fragments_back(&mut self) -> bool {
        let mut none = true;
        self.view.invalidate_runs();
        for pair in self.view.pairs.iter_mut().filter(|pair| pair.progress == Progress::InStep) {
            if self
                .round
                .fragments
                .of(pair.slot, pair.sent_shift, pair.access)
                .any(|f| !f.is_empty())
            {
                pair.fall_behind(self.sight.world.step);
                none = false;
            }
        }
        none
    }

    pub(super) fn send_avatar(&mut self) {
        let avatar = self
            .sight
            .viewer
            .avatar_slot
            .filter(|&slot| self.bring_up_to_date(slot, Urgency::Urgent));
        if std::mem::replace(&mut self.stream.avatar, avatar) != avatar {
            self.work.buffer.record(Record::Avatar { slot: avatar });
        }
    }

    /// Sends what the pairs out of step lack, by their score times their wait, while the
    /// allowance lasts. Returns whether it reached them all.
    pub(super) fn catch_up(&mut self) -> bool {
        let step = self.sight.world.step;
        let mut queue = std::mem::take(&mut self.work.queue);
        queue.clear();
        for (index, pair) in self.view.pairs.iter().enumerate() {
            if pair.progress != Progress::InStep {
                let weight = (pair.score + MIN_WEIGHT).clamp(MIN_WEIGHT, MAX_WEIGHT);
                let priority = weight * (step - pair.cursor(step)) as f32;
                let key = u64::from(priority.to_bits()) << 32 | u64::from(rising_bits(pair.score));
                queue.push((!key, index as u32));
            }
        }
        queue.sort_unstable();
        let mut deferred = 0;
        for &(_, index) in &queue {
            deferred += u64::from(!self.update_pair(index as usize, Urgency::Budgeted));
        }
        self.work.queue = queue;
        self.stats.records_deferred += deferred;
        deferred == 0
    }

    /// Returns whether the client now has the entity and its ancestors as they are in this step.
    pub(super) fn bring_up_to_date(&mut self, slot: Slot, urgency: Urgency) -> bool {
        self.view.find(slot).is_some_and(|index| self.update_pair(index, urgency))
    }

    fn update_pair(&mut self, index: usize, urgency: Urgency) -> bool {
        let (entities, Pair { slot, progress, .. }) = (self.sight.entities, self.view.pairs[index]);
        let affordable = |packer: &Self| urgency == Urgency::Urgent || packer.has_allowance();
        if progress != Progress::InStep && !affordable(self) {
            return false;
        }
        let parent = entities.parent(slot);
        if parent.is_some_and(|parent| !self.bring_up_to_date(parent, urgency)) {
            return false;
        }
        // Entering a parent may have sent the children of its predecessor away.
        let progress = self.view.pairs[index].progress;
        if progress == Progress::InStep {
            return true;
        }
        let reused = progress == Progress::Waiting && entities.has(slot, Change::ID_REUSED);
        if !affordable(self) || (reused && !self.take_over_id(slot)) {
            return false;
        }
        let bytes = match progress {
            Progress::Waiting => self.write_enter(index, parent),
            _ => self.write_update(index, parent),
        };
        if urgency == Urgency::Budgeted {
            self.state_bytes += bytes;
        }
        self.view.invalidate_runs();
        self.view.pairs[index].catch_up(self.sight.access(slot), self.sight.world.step);
        true
    }

    fn has_allowance(&self) -> bool {
        (self.state_bytes as i64) < self.allowance.bytes && !self.backlog_is_full()
    }

    fn write_enter(&mut self, index: usize, parent: Option<Slot>) -> usize {
        let Pair { slot, shift, .. } = self.view.pairs[index];
        let entity = &self.sight.entities[slot];
        let readable = self.sight.world.declaration.readable(self.sight.access(slot));
        self.view.set_parent(slot, parent);
        self.stats.enters += 1;
        self.work.buffer.add(|out| {
            Record::Enter { slot, id: entity.id, class: entity.attributes.class, parent }
                .encode(out);
            self.round.fragments.write_pose(slot, out);
            entity.blocks.write_values(readable, out);
            if shift != 0 {
                Record::Rate { slot, shift }.encode(out);
            }
        })
    }

    fn write_update(&mut self, index: usize, parent: Option<Slot>) -> usize {
        let (world, fragments, pair) =
            (self.sight.world, self.round.fragments, self.view.pairs[index]);
        let (slot, since, access) =
            (pair.slot, pair.cursor(world.step), self.sight.access(pair.slot));
        let same_terms = pair.shift == pair.sent_shift && pair.access == access;
        if same_terms && since + 1 == world.step && !world.entities.has(slot, Change::TRAITS) {
            let shared = fragments.of(slot, pair.shift, access);
            return self
                .work
                .buffer
                .add(|out| shared.for_each(|fragment| out.extend_from_slice(fragment)));
        }
        let entity = &world.entities[slot];
        let [had, has] = [pair.access, access].map(|access| world.declaration.readable(access));
        self.work.buffer.add(|out| {
            if entity.traits_changed > since {
                self.view.set_parent(slot, parent);
                Record::Traits { slot, class: entity.attributes.class, parent }.encode(out);
            }
            fragments.write_catch_up(slot, since, pair.sent_shift, out);
            entity.blocks.write_changes(slot, had & has, since, out);
            entity.blocks.write_values(has & !had, out);
            if pair.shift != pair.sent_shift {
                Record::Rate { slot, shift: pair.shift }.encode(out);
            }
        })
    }
}
