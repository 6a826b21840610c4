//! The third stage: encodes each change once, for every viewer to copy.
//!
//! A fragment is one entity's records for one revision. A lane has the fragments for one way of
//! following entities: at one rate, or their team's or their owner's blocks. Each rate also has an
//! absolute lane for sinks with datagrams, whose motion depends on no earlier record.
//!
//! A coalesced revision writes no lanes. The next revision's lanes then cover both, so that the
//! viewers share their catching up too.

mod arena;
mod baseline;
mod blocks;

use std::ops::Range;

use viewcast_wire::{MAX_RATE_SHIFT, Motion, Record};

pub(crate) use arena::{Arena, PADDING};
pub(crate) use blocks::{write_block_changes, write_blocks};

use crate::apply::{ChangeSet, Event};
use crate::collections::Trim;
use crate::config::Access;
use crate::ids::{Revision, Slot, WireSlot};
use crate::stats::Stats;
use crate::world::{Compaction, DirtyFlags, Entities, World};
use baseline::{MotionBaseline, RevisionTime};

/// Lanes up to [`MAX_RATE_SHIFT`] are rates, by their shift.
pub(crate) const LANES: usize = OWNER_LANE + 1;
pub(crate) const TEAM_LANE: usize = MAX_RATE_SHIFT as usize + 1;
pub(crate) const OWNER_LANE: usize = TEAM_LANE + 1;
/// The absolute lanes follow the other lanes.
const ARENAS: usize = LANES + TEAM_LANE;

/// Whether a viewer is sure to get every motion that it is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    Reliable,
    Lossy,
}

impl Delivery {
    fn lane(self, shift: u8) -> usize {
        usize::from(shift) + if self == Self::Lossy { LANES } else { 0 }
    }
}

#[derive(Default)]
pub(crate) struct Fragments {
    pub lanes: [Arena; ARENAS],
    /// Some sink has datagrams, so the absolute lanes are written.
    pub for_datagrams: bool,
    /// The revision that current entries have, before they copy from the lanes.
    pub since: Revision,
    /// The revision that they have afterwards: the present one, unless that is coalesced.
    pub until: Revision,
    /// A bit for each lane that the declaration calls for.
    pub declared_lanes: u16,
    /// The lanes that are not empty.
    in_use: Vec<usize>,
    /// The shifts of the policy's rates, other than the full one.
    limited: Vec<u8>,
    /// Indexed by slot.
    baselines: Vec<MotionBaseline>,
    /// Whether each slot's entity is awake, or changed in a coalesced revision.
    pending: Vec<bool>,
    /// The revision's event records, and where each event's is by its number.
    events: Vec<u8>,
    event_spans: Vec<Range<usize>>,
    /// Working memory: the slots to encode, and one entity's block records.
    active: Vec<Slot>,
    block_records: Vec<u8>,
    time_micros: u64,
}

impl Fragments {
    /// Encodes the world's present revision. With `flush`, every entity comes to rest.
    pub fn encode(
        &mut self,
        world: &World,
        changes: &ChangeSet,
        coalesce: bool,
        flush: bool,
        stats: &mut Stats,
    ) {
        let now = self.begin(world, coalesce, flush);
        self.encode_events(&changes.events, &world.entities);
        let dirty = world.entities.dirty_flags();
        let active = self.active_slots(dirty);
        for &slot in &active {
            let index = slot.0 as usize;
            let (change, removed) = (dirty[index], dirty[index].contains(DirtyFlags::REMOVED));
            let motion = self.baselines[index].advance(slot, change, world, now);
            stats.motions_encoded += u64::from(motion.is_some());
            self.pending[index] = (coalesce || self.baselines[index].is_awake()) && !removed;
            // A client would take late motion before a leave for the entity's last position.
            let silent = removed && !change.intersects(DirtyFlags::FINAL_UPDATE);
            if !(coalesce || silent || change.contains(DirtyFlags::SPAWNED)) {
                self.write_lanes(slot, motion, removed, world);
            }
        }
        self.active = active;
        self.lanes.iter_mut().for_each(Arena::finish);
        self.in_use.clear();
        self.in_use.extend((0..ARENAS).filter(|&lane| !self.lanes[lane].bytes.is_empty()));
    }

    fn encode_events(&mut self, events: &[Event], entities: &Entities) {
        self.events.clear();
        self.event_spans.trim();
        self.event_spans.resize(events.len(), 0..0);
        for &Event { slot, number, kind, ref data, .. } in events {
            let start = self.events.len();
            Record::Event { slot: entities[slot].wire_slot, kind, data }.encode(&mut self.events);
            self.event_spans[number as usize] = start..self.events.len();
        }
        self.events.trim();
    }

    fn begin(&mut self, world: &World, coalesce: bool, flush: bool) -> RevisionTime {
        let (declaration, policy) = (&world.declaration, &world.declaration.policy);
        self.since = self.until;
        if !coalesce {
            self.until = world.revision;
        }
        self.lanes.iter_mut().for_each(Arena::clear);
        self.baselines.resize(world.entities.slot_count(), MotionBaseline::default());
        self.pending.resize(world.entities.slot_count(), false);
        let is_used = |&shift: &u8| policy.rate_bands.iter().any(|band| band.shift == shift);
        self.limited.clear();
        if policy.full_rate_cap > 0 {
            self.limited.extend((1..=MAX_RATE_SHIFT).filter(is_used));
        }

        let restricted =
            u16::from(declaration.has_restricted_blocks()) * (1 << TEAM_LANE | 1 << OWNER_LANE);
        self.declared_lanes =
            self.limited.iter().fold(1 | restricted, |lanes, shift| lanes | 1 << shift);

        let micros = world.clock.map_or(0, |clock| clock.time_micros);
        let one_tick_ago = micros.saturating_sub(declaration.tick_interval().as_micros() as u64);
        let mut last_micros = std::mem::replace(&mut self.time_micros, micros);
        if micros < last_micros {
            last_micros = one_tick_ago;
            self.baselines.iter_mut().for_each(|baseline| baseline.restart_clock(one_tick_ago));
        }
        let rest_after = if flush { 0 } else { policy.slowest_interval().into() };
        RevisionTime { micros, still_micros: last_micros.max(one_tick_ago), rest_after }
    }

    /// The slots that changed or are pending. Which they are is too irregular to branch on.
    fn active_slots(&mut self, changes: &[DirtyFlags]) -> Vec<Slot> {
        let (mut active, mut count) = (std::mem::take(&mut self.active), 0);
        active.resize(changes.len(), Slot(0));
        for (index, (change, &pending)) in changes.iter().zip(&self.pending).enumerate() {
            active[count] = Slot(index as u32);
            count += usize::from(!change.is_empty() | pending);
        }
        active.truncate(count);
        active
    }

    /// `motion` is the change since the revision before.
    #[inline]
    fn write_lanes(&mut self, slot: Slot, motion: Option<Motion>, removed: bool, world: &World) {
        let Self { lanes, limited, since, time_micros, for_datagrams, .. } = self;
        let (baseline, since, slots) =
            (&self.baselines[slot.0 as usize], *since, world.entities.slot_count());
        let mut write = |shift: u8, motion| {
            let write = |out: &mut _| baseline.write(motion, since, *time_micros, out);
            lanes[usize::from(shift)].write(slot, slots, write);
            if *for_datagrams {
                let motion = baseline.make_absolute(motion, since);
                let write = |out: &mut _| baseline.write(motion, since, *time_micros, out);
                lanes[Delivery::Lossy.lane(shift)].write(slot, slots, write);
            }
        };
        write(0, if since + 1 == world.revision { motion } else { baseline.pending(0, since) });
        for &shift in limited.iter() {
            let due = removed || baseline.is_due(shift, since, world.revision);
            write(shift, baseline.pending(shift, since).filter(|_| due));
        }
        if baseline.details_changed > since {
            self.write_block_lanes(slot, world);
        }
    }

    fn write_block_lanes(&mut self, slot: Slot, world: &World) {
        let Self { lanes, limited, since, for_datagrams, block_records, .. } = self;
        let levels = [Access::Everyone, Access::Team, Access::Owner];
        let [public, team, owner] = levels.map(|access| world.declaration.readable(access));
        let (entity, slots) = (&world.entities[slot], world.entities.slot_count());
        let (blocks, wire_slot) = (&entity.blocks, entity.wire_slot);
        block_records.clear();
        write_block_changes(blocks, wire_slot, public, *since, block_records);
        let copy = |out: &mut Vec<u8>| out.extend_from_slice(block_records);
        for &shift in [0].iter().chain(&*limited) {
            lanes[Delivery::Reliable.lane(shift)].write(slot, slots, copy);
            if *for_datagrams {
                lanes[Delivery::Lossy.lane(shift)].write(slot, slots, copy);
            }
        }
        for (lane, mask) in [(TEAM_LANE, team & !public), (OWNER_LANE, owner & !team)] {
            if mask != 0 {
                let write = |out: &mut _| write_block_changes(blocks, wire_slot, mask, *since, out);
                lanes[lane].write(slot, slots, write);
            }
        }
    }

    /// Follows a compaction. Every viewer must have been served from the present lanes.
    pub fn compact(&mut self, compaction: &Compaction) {
        compaction.shrink(&mut self.baselines);
        compaction.shrink(&mut self.pending);
        self.lanes = Default::default();
        self.in_use.clear();
        self.active = Vec::new();
    }

    /// The size of the revision's records, in all lanes.
    pub fn record_bytes(&self) -> usize {
        self.events.len() + self.lanes.iter().map(|lane| lane.bytes.len()).sum::<usize>()
    }

    /// The number of lanes that the latest revision would have written a public block to.
    pub fn block_copies(&self) -> usize {
        (1 + self.limited.len()) * (1 + usize::from(self.for_datagrams))
    }

    /// The record of the event with this number.
    pub fn event(&self, number: u32) -> &[u8] {
        &self.events[self.event_spans[number as usize].clone()]
    }

    /// The arenas that a viewer copies from, each with the lane under which a view has its runs.
    pub fn lanes_in_use(&self, delivery: Delivery) -> impl Iterator<Item = (usize, usize)> {
        let followed = if delivery == Delivery::Lossy { TEAM_LANE..ARENAS } else { 0..LANES };
        let lanes = self.in_use.iter().filter(move |lane| followed.contains(lane));
        lanes.map(|&lane| (lane, lane % LANES))
    }

    /// The size of the fragments for a viewer that follows the entity at this rate and access.
    #[inline]
    pub fn size(&self, slot: Slot, shift: u8, access: Access, delivery: Delivery) -> usize {
        let size = |lane: &Arena| lane.span(slot, 1).len();
        let restricted: usize = self.restricted(access).iter().map(size).sum();
        size(&self.lanes[delivery.lane(shift)]) + restricted
    }

    /// Writes the fragments that [`size`](Self::size) measures.
    pub fn write(
        &self,
        slot: Slot,
        shift: u8,
        access: Access,
        delivery: Delivery,
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(self.lanes[delivery.lane(shift)].fragment(slot));
        self.restricted(access).iter().for_each(|lane| out.extend_from_slice(lane.fragment(slot)));
    }

    fn restricted(&self, access: Access) -> &[Arena] {
        &self.lanes[TEAM_LANE..TEAM_LANE + access as usize]
    }

    /// Writes the motion that a viewer lacks if it followed the lane of `shift` up to `since`.
    pub fn write_catch_up(
        &self,
        slot: Slot,
        shift: u8,
        since: Revision,
        delivery: Delivery,
        out: &mut Vec<u8>,
    ) {
        let baseline = self.baseline(slot);
        let mut motion = baseline.pending(shift, since);
        if delivery == Delivery::Lossy {
            motion = baseline.make_absolute(motion, since);
        }
        baseline.write(motion, since, self.time_micros, out);
    }

    #[inline]
    pub fn wire_slot(&self, slot: Slot) -> WireSlot {
        self.baseline(slot).wire_slot
    }

    #[inline]
    pub fn baseline(&self, slot: Slot) -> &MotionBaseline {
        &self.baselines[slot.0 as usize]
    }
}
