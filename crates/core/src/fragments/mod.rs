//! Encodes the world's changes once, for every viewer to copy.
//!
//! A lane is one way of following entities: at one rate, or their team's or owner's blocks.
//! Each rate has a twin lane for links with datagrams, whose motion depends on no earlier record.
//! A coalesced step writes no lanes. The next step's then cover both, so that the viewers who
//! missed it share their catching up too.

mod arena;
mod track;

use viewcast_wire::{MAX_RATE_SHIFT, Motion, Slot};

pub(crate) use arena::{Arena, PADDING};

use crate::Stats;
use crate::world::{Access, Change, Step, World};
use track::{Moment, Track};

/// Lanes up to [`MAX_RATE_SHIFT`] are rates, by their shift.
pub(crate) const LANES: usize = OWNER_LANE + 1;
pub(crate) const TEAM_LANE: usize = MAX_RATE_SHIFT as usize + 1;
pub(crate) const OWNER_LANE: usize = TEAM_LANE + 1;
/// The rates' twins follow the other lanes.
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
    /// Some link has datagrams, so the twin lanes are written.
    pub for_datagrams: bool,
    /// The step that pairs in step have, before they copy from the lanes.
    pub since: Step,
    /// The step that they have afterwards: the present one, unless that is coalesced.
    pub until: Step,
    /// A bit for each lane that the declaration calls for.
    pub declared_lanes: u16,
    /// The lanes that are not empty.
    in_use: Vec<usize>,
    /// The shifts of the policy's rates, other than the full one.
    limited: Vec<u8>,
    /// By slot.
    tracks: Vec<Track>,
    /// By slot: it is awake, or changed in a coalesced step.
    pending: Vec<bool>,
    /// Working memory: the slots to encode.
    active: Vec<Slot>,
    time_micros: u64,
}

impl Fragments {
    /// Encodes the world's present step. With `settle`, every entity comes to rest.
    pub fn encode(&mut self, world: &World, coalesce: bool, settle: bool, stats: &mut Stats) {
        let now = self.begin(world, coalesce, settle);
        let changes = world.entities.changes();
        let active = self.active_slots(changes);
        for &slot in &active {
            let index = slot.0 as usize;
            let (change, removed) = (changes[index], changes[index].contains(Change::REMOVED));
            let motion = self.tracks[index].advance(slot, change, world, now);
            stats.motions_encoded += u64::from(motion.is_some());
            self.pending[index] = (coalesce || self.tracks[index].is_awake()) && !removed;
            // Motion still owed would pass for a position in a tick that gave it none.
            let silent = removed && !change.intersects(Change::LAST_WORDS);
            if !(coalesce || silent || change.contains(Change::SPAWNED)) {
                self.write_lanes(slot, motion, removed, world);
            }
        }
        self.active = active;
        self.lanes.iter_mut().for_each(Arena::finish);
        self.in_use.clear();
        self.in_use.extend((0..ARENAS).filter(|&lane| !self.lanes[lane].bytes.is_empty()));
    }

    fn begin(&mut self, world: &World, coalesce: bool, settle: bool) -> Moment {
        let (declaration, policy) = (&world.declaration, &world.declaration.policy);
        self.since = self.until;
        if !coalesce {
            self.until = world.step;
        }
        self.lanes.iter_mut().for_each(Arena::clear);
        self.tracks.resize(world.entities.slot_count(), Track::default());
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
            self.tracks.iter_mut().for_each(|track| track.restart_clock(one_tick_ago));
        }
        let rest_after = if settle { 0 } else { policy.slowest_interval().into() };
        Moment { micros, still_micros: last_micros.max(one_tick_ago), rest_after }
    }

    /// The slots that changed or are pending. Which they are is too irregular to branch on.
    fn active_slots(&mut self, changes: &[Change]) -> Vec<Slot> {
        let (mut active, mut count) = (std::mem::take(&mut self.active), 0);
        active.resize(changes.len(), Slot(0));
        for (index, (change, &pending)) in changes.iter().zip(&self.pending).enumerate() {
            active[count] = Slot(index as u32);
            count += usize::from(!change.is_empty() | pending);
        }
        active.truncate(count);
        active
    }

    /// `motion` is from the step before.
    #[inline]
    fn write_lanes(&mut self, slot: Slot, motion: Option<Motion>, removed: bool, world: &World) {
        let Self { lanes, limited, since, time_micros, for_datagrams, .. } = self;
        let (track, since, slots) =
            (&self.tracks[slot.0 as usize], *since, world.entities.slot_count());
        let mut write = |shift: u8, motion| {
            let write = |out: &mut _| track.write(slot, motion, since, *time_micros, out);
            lanes[usize::from(shift)].write(slot, slots, write);
            if *for_datagrams {
                let motion = track.restate(motion, since);
                let write = |out: &mut _| track.write(slot, motion, since, *time_micros, out);
                lanes[Delivery::Lossy.lane(shift)].write(slot, slots, write);
            }
        };
        write(0, if since + 1 == world.step { motion } else { track.owed(slot, 0, since) });
        for &shift in limited.iter() {
            let due = removed || track.is_due(slot, shift, since, world.step);
            write(shift, track.owed(slot, shift, since).filter(|_| due));
        }
        if track.details_changed > since {
            self.copy_blocks(slot, world);
        }
    }

    fn copy_blocks(&mut self, slot: Slot, world: &World) {
        let levels = [Access::Everyone, Access::Team, Access::Owner];
        let [public, team, owner] = levels.map(|access| world.declaration.readable(access));
        let shifts = [0].iter().chain(&self.limited);
        let twins = shifts.clone().filter(|_| self.for_datagrams);
        let rates = shifts.map(|&shift| Delivery::Reliable.lane(shift));
        let rates = rates.chain(twins.map(|&shift| Delivery::Lossy.lane(shift)));
        let rates = rates.map(|lane| (lane, public));
        let restricted = [(TEAM_LANE, team & !public), (OWNER_LANE, owner & !team)];
        for (lane, mask) in rates.chain(restricted).filter(|&(_, mask)| mask != 0) {
            self.lanes[lane].write(slot, world.entities.slot_count(), |out| {
                world.entities[slot].blocks.write_changes(slot, mask, self.since, out);
            });
        }
    }

    /// The lanes that such a viewer copies from, each with the lane that its runs are under.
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

    /// Writes those fragments.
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

    /// Writes the motion that follows an enter.
    pub fn write_pose(&self, slot: Slot, out: &mut Vec<u8>) {
        self.track(slot).write_pose(slot, out);
    }

    /// Writes the motion owed to a viewer that followed the lane of `shift` up to `since`.
    pub fn write_catch_up(
        &self,
        slot: Slot,
        shift: u8,
        since: Step,
        delivery: Delivery,
        out: &mut Vec<u8>,
    ) {
        let track = self.track(slot);
        let mut motion = track.owed(slot, shift, since);
        if delivery == Delivery::Lossy {
            motion = track.restate(motion, since);
        }
        track.write(slot, motion, since, self.time_micros, out);
    }

    /// Writes where the entity is, if it is anywhere.
    pub fn write_absolute(&self, slot: Slot, out: &mut Vec<u8>) {
        self.track(slot).write_absolute(slot, out);
    }

    /// The newest step whose motion such a viewer has.
    pub fn last_motion_sent(&self, slot: Slot, shift: u8, since: Step) -> Step {
        self.track(slot).last_sent(slot, shift, since)
    }

    /// When the entity's blocks, class or parent last changed.
    pub fn details_changed(&self, slot: Slot) -> Step {
        self.track(slot).details_changed
    }

    /// For [`warm`](crate::cache::warm).
    pub fn touch(&self, slot: Slot) -> u32 {
        self.track(slot).touch()
    }

    fn track(&self, slot: Slot) -> &Track {
        &self.tracks[slot.0 as usize]
    }
}
