//! Sends entities' state: shared fragments to pairs in step, current values to the others.

use viewcast_wire::{Record, Slot};

use super::Packer;
use crate::cache::warm;
use crate::interest::rising_bits;
use crate::view::{Pair, Progress};
use crate::world::{Access, Change};

/// Bounds on a pair's claim to bytes. They keep the longest wait within 100 times the shortest.
const MIN_WEIGHT: f32 = 5.0;
const MAX_WEIGHT: f32 = 500.0;
/// Pairs whose entities are loaded together, before they catch up.
const WARM_BATCH: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// Sent only while the allowance lasts.
    Budgeted,
    /// Sent on debt.
    Urgent,
}

impl Packer<'_> {
    /// Copies this step's fragments for the pairs in step. If the budget cannot take them all,
    /// it copies none, so that they compete by priority, and returns false.
    pub(super) fn copy_fragments(&mut self) -> bool {
        self.view.refresh_runs(self.round.fragments.declared_lanes, &mut self.work.runs);
        let (fragments, buffer) = (self.round.fragments, &mut self.work.buffer);
        let (start, allowance) = (buffer.len(), self.allowance.bytes.max(0) as usize);
        for (lane, runs) in fragments.lanes_in_use(self.delivery) {
            buffer.gather(lane, &fragments.lanes[lane], self.view.runs(runs), start + allowance);
        }
        let copied = buffer.len() - start;
        if copied <= allowance && !(self.stream.lagging && self.would_starve_the_rest(copied)) {
            self.state_bytes += copied;
            return true;
        }
        self.work.buffer.truncate(start);
        self.hold_fragments_back()
    }

    /// Fragments are smaller than catching up, so pairs in step go first whenever the budget
    /// could keep every pair in step with some to spare.
    fn would_starve_the_rest(&self, copied: usize) -> bool {
        let behind = self.view.pairs.iter().filter(|pair| pair.progress != Progress::InStep);
        let size = |pair: &Pair| {
            self.round.fragments.size(pair.slot, pair.shift, pair.access, self.delivery)
        };
        let demand = copied + behind.map(size).sum::<usize>();
        demand as i64 > self.allowance.income / 8 * 7
    }

    /// Takes the pairs that have a fragment out of step. Returns whether there were none.
    pub(super) fn hold_fragments_back(&mut self) -> bool {
        let (fragments, mut none) = (self.round.fragments, true);
        for pair in &mut self.view.pairs {
            let size = fragments.size(pair.slot, pair.sent_shift, pair.access, self.delivery);
            let misses = (size > 0) & (pair.progress == Progress::InStep);
            pair.fall_behind_if(misses, fragments.since);
            none &= !misses;
        }
        if !none {
            self.view.invalidate_runs();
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
        for batch in queue.chunks(WARM_BATCH) {
            let indexes = batch.iter().map(|&(_, index)| index as usize);
            if self.sight.entities.outgrow_cache() && self.has_allowance() {
                self.warm(indexes.clone());
            }
            deferred +=
                indexes.filter(|&index| !self.update_pair(index, Urgency::Budgeted)).count() as u64;
        }
        self.work.queue = queue;
        self.stats.records_deferred += deferred;
        deferred == 0
    }

    fn warm(&self, indexes: impl Iterator<Item = usize> + Clone) {
        let pairs = indexes.map(|index| &self.view.pairs[index]);
        warm(pairs.clone().map(|pair| self.round.fragments.touch(pair.slot)));
        let entering =
            pairs.filter(|pair| !pair.is_held()).map(|pair| &self.sight.entities[pair.slot]);
        warm(entering.clone().map(|entity| entity.attributes.class));
        warm(entering.map(|entity| entity.blocks.touch()));
    }

    /// Returns whether the client now has the entity and its ancestors as they are in this step.
    pub(super) fn bring_up_to_date(&mut self, slot: Slot, urgency: Urgency) -> bool {
        self.view.find(slot).is_some_and(|index| self.update_pair(index, urgency))
    }

    fn update_pair(&mut self, index: usize, urgency: Urgency) -> bool {
        let (entities, slot) = (self.sight.entities, self.view.pairs[index].slot);
        let affordable = |packer: &Self| {
            !packer.backlog_is_full() && (urgency == Urgency::Urgent || packer.has_allowance())
        };
        if !self.is_up_to_date(index) && !affordable(self) {
            return false;
        }
        let parent = entities.parent(slot);
        if parent.is_some_and(|parent| !self.bring_up_to_date(parent, urgency)) {
            return false;
        }
        if self.is_up_to_date(index) {
            return true;
        }
        let progress = self.view.pairs[index].progress;
        if !affordable(self) || (progress == Progress::Waiting && !self.is_in_segment(slot)) {
            return false;
        }
        self.view.pairs[index].fall_behind(self.round.fragments.until);
        let access = self.sight.block_access(slot);
        let bytes = match progress {
            Progress::Waiting => self.write_enter(index, parent, access),
            _ => self.write_update(index, parent, access),
        };
        if urgency == Urgency::Budgeted {
            self.state_bytes += bytes;
        }
        self.view.invalidate_runs();
        let current = self.lanes_are_current();
        self.view.pairs[index].catch_up(access, self.sight.world.step, current);
        self.stream.lagging |= !current;
        true
    }

    /// Whether the ids of the entity and its ancestors are theirs, as far as the client has got.
    pub(super) fn is_in_segment(&self, slot: Slot) -> bool {
        self.sight.entities.segments(slot).contains(self.segment)
    }

    fn is_up_to_date(&self, index: usize) -> bool {
        let (pair, step) = (&self.view.pairs[index], self.sight.world.step);
        match pair.progress {
            Progress::Waiting => false,
            Progress::Behind => pair.cursor(step) == step,
            Progress::InStep => self.lanes_are_current(),
        }
    }

    /// They are not in a coalesced step, nor for a join that follows one.
    pub(super) fn lanes_are_current(&self) -> bool {
        self.round.fragments.until == self.sight.world.step
    }

    fn has_allowance(&self) -> bool {
        (self.state_bytes as i64) < self.allowance.bytes
    }

    fn write_enter(&mut self, index: usize, parent: Option<Slot>, access: Access) -> usize {
        let Pair { slot, shift, .. } = self.view.pairs[index];
        let entity = &self.sight.entities[slot];
        let readable = self.sight.world.declaration.readable(access);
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

    fn write_update(&mut self, index: usize, parent: Option<Slot>, access: Access) -> usize {
        let (world, fragments, pair) =
            (self.sight.world, self.round.fragments, self.view.pairs[index]);
        let (slot, since) = (pair.slot, pair.cursor(world.step));
        let same_terms = pair.shift == pair.sent_shift && pair.access == access;
        let one_lane_behind =
            (fragments.since, fragments.until) == (since, world.step) && since + 1 == world.step;
        if same_terms && one_lane_behind && !world.entities.has(slot, Change::TRAITS) {
            return self
                .work
                .buffer
                .add(|out| fragments.write(slot, pair.shift, access, self.delivery, out));
        }
        // Mostly only motion is owed, and the entity itself need not be read.
        let owes_more = pair.access != access || fragments.details_changed(slot) > since;
        let entity = owes_more.then(|| &world.entities[slot]);
        self.work.buffer.add(|out| {
            if let Some(entity) = entity.filter(|entity| entity.traits_changed > since) {
                self.view.set_parent(slot, parent);
                Record::Traits { slot, class: entity.attributes.class, parent }.encode(out);
            }
            fragments.write_catch_up(slot, pair.sent_shift, since, self.delivery, out);
            if let Some(entity) = entity {
                let [had, has] =
                    [pair.access, access].map(|access| world.declaration.readable(access));
                entity.blocks.write_changes(slot, had & has, since, out);
                entity.blocks.write_values(has & !had, out);
            }
            if pair.shift != pair.sent_shift {
                Record::Rate { slot, shift: pair.shift }.encode(out);
            }
        })
    }
}
