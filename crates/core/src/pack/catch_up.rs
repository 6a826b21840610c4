//! Writes what a client lacks of one entity, from the newest values.

use viewcast_wire::Record;

use super::pieces::Transfer;
use super::samples::SampleCode;
use super::shared::rank;
use super::state::{StateWriter, Urgency};
use crate::config::Access;
use crate::encode::{BlockChanges, Delivery, MotionRecords};
use crate::ids::Revision;
use crate::view::{Progress, ViewEntry};

/// Blocks that overdraw the budget by no more than this go whole, whatever the income.
const ALWAYS_WHOLE_BYTES: usize = 256;

/// What a client gets of an entity's blocks in this revision.
struct BlockUpdate<'a> {
    /// A transfer that has become whole.
    installs: Option<Box<Transfer>>,
    /// What has changed besides, unless that is nothing or must wait.
    changes: Option<BlockChanges<'a>>,
    /// The revision and the access that the client then has.
    revision: Revision,
    access: Access,
}

impl<'a> StateWriter<'a, '_> {
    /// Returns whether the client now has the entity, with its present parent and motion. Large
    /// blocks may still be on their way, and an enter waits for them.
    pub(super) fn write_entity(&mut self, index: usize, urgency: Urgency) -> bool {
        let (entry, present) = (self.view.entries()[index], self.world.revision);
        let has = |part| entry.has(part, self.fragments.until, present);
        let [motion_since, blocks_since] = [Progress::MOTION, Progress::BLOCKS].map(has);
        let blocks =
            (blocks_since < present).then(|| self.plan_blocks(&entry, blocks_since, urgency));
        let blocks = blocks.flatten();
        if !entry.has_entered() && blocks.is_none() {
            return false;
        }

        let (start, lanes_are_current) = (self.out.buffer.len(), self.lanes_are_current());
        let follows = lanes_are_current
            && (rank(&entry) < self.follow_below
                || !self.fragments.baseline(entry.slot).has_samples());
        let lacks_motion = motion_since < present;
        let placing = lacks_motion.then(|| self.plan_motion(&entry, motion_since, follows));
        let handle = entry.handle;
        self.out.buffer.add(|cursor, out| {
            if let Some((placing, motion)) = placing {
                placing.inspect(|record| record.encode(cursor, out));
                motion.write(handle, cursor, out);
                if entry.has_entered() && entry.shift != entry.sent_shift {
                    Record::Rate { handle, shift: entry.shift }.encode(cursor, out);
                }
            }
            if let Some(BlockUpdate { installs, changes, .. }) = &blocks {
                installs.iter().for_each(|transfer| transfer.install(handle, cursor, out));
                changes.inspect(|changes| changes.write(handle, cursor, out));
            }
        });
        if urgency == Urgency::Budgeted {
            self.out.spend(self.out.buffer.len() - start);
        }
        self.view.edit(index, |entry| {
            if lacks_motion {
                entry.mark_motion_sent(present, follows);
            }
            if let Some(BlockUpdate { revision, access, .. }) = blocks {
                entry.mark_blocks_sent(revision, access, lanes_are_current && revision == present);
            }
        });
        true
    }

    /// Gives any enter or new traits, and the motion that follows them.
    #[inline]
    fn plan_motion(
        &mut self,
        entry: &ViewEntry,
        since: Revision,
        follows: bool,
    ) -> (Option<Record<'static>>, MotionRecords<'a>) {
        let (&ViewEntry { slot, handle, shift, .. }, fragments) = (entry, self.fragments);
        let (baseline, entity) = (fragments.baseline(slot), &self.world.entities[slot]);
        // Mostly the client lacks only motion, and then the entity itself need not be read.
        let is_reshaped =
            || baseline.details_changed > since && entity.class_or_parent_changed > since;
        let placing = (!entry.has_entered() || is_reshaped()).then(|| {
            let (parent, class) = (self.world.entities.parent(slot), entity.attributes.class);
            self.view.set_parent(slot, parent);
            let parent = parent.and_then(|parent| Some(self.view.get(parent)?.handle));
            if entry.has_entered() {
                return Record::Traits { handle, class, parent };
            }
            self.out.stats.enters += 1;
            Record::Enter {
                handle,
                id: entity.id.0,
                class,
                parent,
                is_awake: baseline.is_awake(),
                shift,
            }
        });

        let (since, has_pose) = match entry.has_entered() {
            true => (since, baseline.may_be_unsent(since)),
            false => (self.world.revision, baseline.is_posed),
        };
        let mut motion = MotionRecords { has_pose, ..fragments.motion_records(slot, since) };
        if self.input.delivery == Delivery::Reliable {
            motion.extrapolator = fragments.extrapolator(slot, shift).filter(|_| follows);
        } else if placing.is_some()
            || (has_pose && !(baseline.has_only_stepped(since) && fragments.keyframe <= since))
        {
            self.out.samples.fenced.push(handle);
        } else if has_pose && self.is_catching_up {
            motion.has_pose = false;
            self.out.add_sample(handle, SampleCode::Own(baseline.sample()));
        }
        (placing, motion)
    }

    /// Returns `None` if the blocks must wait for their pieces.
    #[inline]
    fn plan_blocks(
        &mut self,
        entry: &ViewEntry,
        since: Revision,
        urgency: Urgency,
    ) -> Option<BlockUpdate<'a>> {
        let (slot, world) = (entry.slot, self.world);
        let (revision, access) = (world.revision, self.input.relevance.block_access(slot));
        let mut update = BlockUpdate { installs: None, changes: None, revision, access };
        let is_transferring = self.progress.transfer.as_ref().is_some_and(|it| it.slot == slot);
        let is_unchanged =
            access == entry.access && self.fragments.baseline(slot).details_changed <= since;
        if entry.has_entered() && is_unchanged && !is_transferring {
            return Some(update);
        }

        let readable = |access| world.declaration.readable(access);
        let known = if entry.has_entered() { readable(entry.access) } else { 0 };
        let mut changes = BlockChanges {
            blocks: &world.entities[slot].blocks,
            readable: readable(access),
            known,
            since,
        };
        if is_transferring {
            update.installs = self.progress.transfer.take_if(|transfer| transfer.is_whole());
            match &update.installs {
                Some(whole) => {
                    (changes.known, changes.since) = (readable(whole.access), whole.revision)
                }
                None if urgency == Urgency::Urgent => self.discard_transfer(slot),
                None => return None,
            }
        }
        let whole_bytes = self.out.allowance_left().max(self.out.allowance.income / 4);
        if urgency == Urgency::Urgent
            || changes.value_bytes() <= whole_bytes.max(ALWAYS_WHOLE_BYTES)
        {
            return Some(BlockUpdate { changes: Some(changes), ..update });
        }
        if let Some(whole) = &update.installs {
            return Some(BlockUpdate { revision: whole.revision, access: whole.access, ..update });
        }
        if self.is_catching_up && self.progress.transfer.is_none() {
            self.progress.transfer = Some(Box::new(Transfer::new(slot, revision, access, changes)));
        }
        None
    }
}
