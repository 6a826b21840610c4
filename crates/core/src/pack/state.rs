//! Writes entities' state: shared fragments for current entries, the newest values for the others.

use arrayvec::ArrayVec;
use viewcast_wire::{LeaveReason, Record};

use super::PackInput;
use super::output::Output;
use crate::config::Access;
use crate::encode::{Fragments, write_block_changes, write_blocks};
use crate::ids::{Revision, Slot};
use crate::interest::rising_bits;
use crate::prefetch::prefetch;
use crate::view::{Progress, Run, View, ViewEntry};
use crate::world::{DirtyFlags, MAX_ANCESTRY, Segment, World};

/// Bounds on an entry's claim to bytes, which keep the longest wait within 100 times the shortest.
const MIN_WEIGHT: f32 = 5.0;
const MAX_WEIGHT: f32 = 500.0;
/// How many entities are loaded together before they catch up.
const PREFETCH_BATCH: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// The state is sent only while the allowance lasts.
    Budgeted,
    /// The state is sent now, and paid for from later allowances.
    Urgent,
}

/// What a connection remembers about its view as a whole.
#[derive(Default)]
pub(super) struct StateProgress {
    /// If this is false, every entry is current.
    lagging: bool,
    /// The byte budget cut the last catching up short.
    over_budget: bool,
    /// The avatar that the client has been told.
    pub avatar: Option<Slot>,
}

impl StateProgress {
    pub fn is_lagging(&self) -> bool {
        self.lagging
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    /// (priority, index) for each entry that must catch up.
    queue: Vec<(u64, u32)>,
    runs: Vec<Run>,
}

pub(super) struct StateWriter<'a, 'o> {
    pub input: &'a PackInput<'a>,
    pub view: &'a mut View,
    pub out: &'a mut Output<'o>,
    /// The client has no entity whose id was reused before this segment.
    pub segment: Segment,
    world: &'a World,
    fragments: &'a Fragments,
    progress: &'a mut StateProgress,
    scratch: &'a mut Scratch,
}

impl<'a, 'o> StateWriter<'a, 'o> {
    #[inline]
    pub fn new(
        input: &'a PackInput<'a>,
        view: &'a mut View,
        progress: &'a mut StateProgress,
        out: &'a mut Output<'o>,
        scratch: &'a mut Scratch,
    ) -> Self {
        progress.over_budget &= out.has_budget();
        let (world, fragments) = (input.relevance.world, input.context.fragments);
        Self { input, view, out, segment: 0, world, fragments, progress, scratch }
    }

    pub fn avatar(&self) -> Option<Slot> {
        self.progress.avatar
    }

    /// Copies the fragments of all current entries, or of none. Entries that miss theirs go stale,
    /// and then compete for the budget by priority.
    pub fn copy_fragments(&mut self) {
        let is_done = self.input.context.coalesce || (self.out.sink_is_ready && self.try_copy());
        let any_missed = !is_done && self.skip_fragments();
        self.progress.lagging |= any_missed || self.input.diff.any_to_send;
    }

    fn try_copy(&mut self) -> bool {
        let (fragments, buffer) = (self.fragments, &mut *self.out.buffer);
        let runs = self.view.runs(fragments.declared_lanes, &mut self.scratch.runs);
        let (start, allowance) = (buffer.len(), self.out.allowance.bytes.max(0) as usize);
        for (arena, lane) in fragments.lanes_in_use(self.input.delivery) {
            buffer.gather(arena, &fragments.lanes[arena], runs.in_lane(lane), start + allowance);
        }
        let copied = buffer.len() - start;
        let fits = copied <= allowance && !(self.progress.lagging && self.would_starve(copied));
        if fits {
            self.out.state_bytes += copied;
        } else {
            self.out.buffer.truncate(start);
        }
        fits
    }

    /// Whether the budget is too small to keep every entry current with some to spare. Copying
    /// fragments first would then leave nothing for the other entries.
    fn would_starve(&self, copied: usize) -> bool {
        let others = self.view.entries().iter().filter(|entry| !entry.is_current());
        let size = |entry: &ViewEntry| {
            self.fragments.size(entry.slot, entry.shift, entry.access, self.input.delivery)
        };
        (copied + others.map(size).sum::<usize>()) as i64 > self.out.allowance.income / 8 * 7
    }

    /// Makes stale the entries that have a fragment, and returns whether there were any.
    fn skip_fragments(&mut self) -> bool {
        let (fragments, delivery) = (self.fragments, self.input.delivery);
        self.view.edit(|entries| {
            entries.iter_mut().fold(false, |any, entry| {
                let size = fragments.size(entry.slot, entry.sent_shift, entry.access, delivery);
                any | entry.make_stale_if(size > 0, fragments.since)
            })
        })
    }

    /// An avatar with a reused id waits until the last entity with that id has had its events.
    #[inline]
    pub fn send_avatar_early(&mut self) {
        let avatar = self.input.relevance.viewer.avatar_slot;
        if self.out.takes_state && self.progress.lagging && avatar.is_none_or(|at| self.has_id(at))
        {
            self.send_avatar();
        }
    }

    fn send_avatar(&mut self) {
        let avatar = self.input.relevance.viewer.avatar_slot;
        let avatar = avatar.filter(|&slot| self.send(slot, Urgency::Urgent));
        if std::mem::replace(&mut self.progress.avatar, avatar) != avatar {
            let slot = avatar.map(|slot| self.fragments.wire_slot(slot));
            self.out.buffer.record(Record::Avatar { slot });
        }
    }

    /// An event needs its entity to have entered, and a removed entity to be where it ended.
    pub fn send_before_event(&mut self, slot: Slot) {
        if !self.view.has_entered(slot) || self.world.entities.has(slot, DirtyFlags::REMOVED) {
            self.send(slot, Urgency::Urgent);
        } else {
            self.send_out_of_turn(slot);
        }
    }

    /// A removed entity ends where its last tick put it, unless that would eat into a backlog.
    pub fn send_last_state(&mut self, slot: Slot) {
        let PackInput { relevance, diff, .. } = self.input;
        let changed = relevance.entities.has(slot, DirtyFlags::FINAL_UPDATE);
        if changed
            && !diff.is_leaving(slot)
            && self.out.sink_is_ready
            && self.view.has_entered(slot)
        {
            match relevance.events_of(slot).next() {
                Some(_) => self.send_before_event(slot),
                None => self.send_out_of_turn(slot),
            }
        }
    }

    /// Over budget nothing jumps the queue, or entities with many events would starve the rest.
    fn send_out_of_turn(&mut self, slot: Slot) {
        if !self.progress.over_budget {
            self.send(slot, Urgency::Budgeted);
        }
    }

    pub fn send_leave(&mut self, index: usize, reason: LeaveReason) {
        let slot = self.view.entries()[index].slot;
        self.out.buffer.record(Record::Leave { slot: self.fragments.wire_slot(slot), reason });
        self.out.stats.leaves += 1;
        self.view.mark_left(index, self.world.revision);
        self.progress.avatar.take_if(|avatar| *avatar == slot);
        self.progress.lagging = true;
    }

    /// Sends what copying fragments did not. Returns whether the client now lacks no state.
    #[inline]
    pub fn catch_up(&mut self) -> bool {
        if !self.out.takes_state {
            return false;
        }
        let mut is_complete = true;
        if self.progress.lagging || self.progress.avatar != self.input.relevance.viewer.avatar_slot
        {
            self.send_avatar();
            is_complete = self.send_by_priority();
            self.progress.lagging = !(is_complete && self.lanes_are_current());
        }
        self.progress.over_budget = !is_complete;
        is_complete
    }

    /// An entry's priority is its score times its wait. Returns whether the allowance reached all.
    fn send_by_priority(&mut self) -> bool {
        let mut queue = std::mem::take(&mut self.scratch.queue);
        queue.clear();
        for (index, entry) in self.view.entries().iter().enumerate() {
            if let Some(lag) = entry.lag(self.world.revision) {
                let priority =
                    (entry.score + MIN_WEIGHT).clamp(MIN_WEIGHT, MAX_WEIGHT) * lag as f32;
                let key = u64::from(priority.to_bits()) << 32 | u64::from(rising_bits(entry.score));
                queue.push((!key, index as u32));
            }
        }
        queue.sort_unstable();
        let mut deferred = 0;
        for batch in queue.chunks(PREFETCH_BATCH) {
            let indexes = batch.iter().map(|&(_, index)| index as usize);
            if self.world.entities.outgrow_cache() && self.out.has_allowance() {
                self.prefetch(indexes.clone());
            }
            deferred += indexes.filter(|&index| !self.send_at(index, Urgency::Budgeted)).count();
        }
        self.scratch.queue = queue;
        self.out.stats.records_deferred += deferred as u64;
        deferred == 0
    }

    fn prefetch(&self, indexes: impl Iterator<Item = usize> + Clone) {
        let entries = indexes.map(|index| &self.view.entries()[index]);
        prefetch(entries.clone().map(|entry| self.fragments.baseline(entry.slot).prefetch_key()));
        let entering = entries.filter(|entry| !entry.has_entered());
        let entering = entering.map(|entry| &self.world.entities[entry.slot]);
        prefetch(entering.clone().map(|entity| entity.attributes.class));
        prefetch(entering.map(|entity| entity.blocks.prefetch_key()));
    }

    /// Returns the avatar that the client has been told.
    #[inline]
    pub fn finish(self) -> Option<Slot> {
        if !self.progress.lagging {
            debug_assert!(self.view.entries().iter().all(ViewEntry::is_current));
            // The next revision's runs are found now, while the entries are in the cache.
            self.view.runs(self.fragments.declared_lanes, &mut self.scratch.runs);
        }
        self.progress.avatar
    }

    /// Sends the entity's ancestors from the root down, then the entity. Returns whether the
    /// client now has them all as they are in this revision.
    pub fn send(&mut self, slot: Slot, urgency: Urgency) -> bool {
        self.view.index_of(slot).is_some_and(|index| self.send_at(index, urgency))
    }

    #[inline]
    fn send_at(&mut self, index: usize, urgency: Urgency) -> bool {
        let mut chain = ArrayVec::<usize, MAX_ANCESTRY>::new();
        let mut top = index;
        loop {
            let entry = &self.view.entries()[top];
            if !self.is_up_to_date(entry) && !self.can_afford(urgency) {
                return false;
            }
            let Some(parent) = self.world.entities.parent(entry.slot) else { break };
            let Some(parent) = self.view.index_of(parent) else { return false };
            chain.push(top);
            top = parent;
        }
        chain.push(top);
        chain.iter().rev().all(|&index| self.send_one(index, urgency))
    }

    fn send_one(&mut self, index: usize, urgency: Urgency) -> bool {
        let (entry, present) = (self.view.entries()[index], self.world.revision);
        if self.is_up_to_date(&entry) {
            return true;
        }
        if !self.can_afford(urgency) || !(entry.has_entered() || self.has_id(entry.slot)) {
            return false;
        }
        let access = self.input.relevance.block_access(entry.slot);
        let bytes = match entry.progress {
            Progress::PendingEnter { .. } => self.write_enter(&entry, access),
            Progress::Stale { has } => self.write_update(&entry, has.before(present), access),
            Progress::Current { .. } => self.write_update(&entry, self.fragments.until, access),
        };
        if urgency == Urgency::Budgeted {
            self.out.state_bytes += bytes;
        }
        let lanes_are_current = self.lanes_are_current();
        self.view.mark_sent(index, access, present, lanes_are_current);
        self.progress.lagging |= !lanes_are_current;
        true
    }

    fn can_afford(&self, urgency: Urgency) -> bool {
        !self.out.backlog_is_full() && (urgency == Urgency::Urgent || self.out.has_allowance())
    }

    /// Whether the entity and its ancestors have their ids in the segment that the client is in.
    fn has_id(&self, slot: Slot) -> bool {
        self.world.entities.segments(slot).contains(self.segment)
    }

    fn is_up_to_date(&self, entry: &ViewEntry) -> bool {
        match entry.lag(self.world.revision) {
            Some(lag) => lag == 0,
            None => self.lanes_are_current(),
        }
    }

    /// The lanes lag after a coalesced revision, which writes none.
    fn lanes_are_current(&self) -> bool {
        self.fragments.until == self.world.revision
    }

    fn write_enter(&mut self, &ViewEntry { slot, shift, .. }: &ViewEntry, access: Access) -> usize {
        let (entity, parent) = (&self.world.entities[slot], self.world.entities.parent(slot));
        self.view.set_parent(slot, parent);
        self.out.stats.enters += 1;
        let baseline = self.fragments.baseline(slot);
        let (slot, parent) = (baseline.wire_slot, parent.map(|at| self.fragments.wire_slot(at)));
        self.out.buffer.add(|out| {
            let (id, class) = (entity.id.0, entity.attributes.class);
            Record::Enter { slot, id, class, parent }.encode(out);
            baseline.write_pose(out);
            write_blocks(&entity.blocks, slot, self.world.declaration.readable(access), out);
            if shift != 0 {
                Record::Rate { slot, shift }.encode(out);
            }
        })
    }

    /// Writes what has changed after the revision `since`.
    fn write_update(&mut self, entry: &ViewEntry, since: Revision, access: Access) -> usize {
        let Self { world, fragments, .. } = *self;
        let (slot, delivery) = (entry.slot, self.input.delivery);
        let lacks_only_fragments = since + 1 == world.revision
            && (fragments.since, fragments.until) == (since, world.revision)
            && (entry.shift, entry.access) == (entry.sent_shift, access)
            && !world.entities.has(slot, DirtyFlags::CLASS_OR_PARENT);
        if lacks_only_fragments {
            let write = |out: &mut _| fragments.write(slot, entry.shift, access, delivery, out);
            return self.out.buffer.add(write);
        }
        // Mostly the client lacks only motion, and then the entity itself need not be read.
        let lacks_more = entry.access != access || fragments.baseline(slot).details_changed > since;
        let entity = lacks_more.then(|| &world.entities[slot]);
        let wire_slot = fragments.wire_slot(slot);
        self.out.buffer.add(|out| {
            if let Some(entity) = entity.filter(|entity| entity.class_or_parent_changed > since) {
                let parent = world.entities.parent(slot);
                self.view.set_parent(slot, parent);
                let parent = parent.map(|parent| fragments.wire_slot(parent));
                Record::Traits { slot: wire_slot, class: entity.attributes.class, parent }
                    .encode(out);
            }
            fragments.write_catch_up(slot, entry.sent_shift, since, delivery, out);
            if let Some(entity) = entity {
                let [had, has] = [entry.access, access].map(|at| world.declaration.readable(at));
                write_block_changes(&entity.blocks, wire_slot, had & has, since, out);
                write_blocks(&entity.blocks, wire_slot, has & !had, out);
            }
            if entry.shift != entry.sent_shift {
                Record::Rate { slot: wire_slot, shift: entry.shift }.encode(out);
            }
        })
    }
}
