//! Encodes each step's changes once, for every viewer to copy.
//!
//! A lane is one way of following entities: at one rate, or their team's or owner's blocks. Its
//! arena holds each entity's fragment in order of slot, so neighbouring slots are a single copy.

use std::ops::Range;

use viewcast_wire::{MAX_RATE_SHIFT, Motion, MotionKind, PackedRotation, Record, Slot};

use crate::Stats;
use crate::world::{Access, Change, Nature, Step, World};

/// Lanes up to [`MAX_RATE_SHIFT`] are rates, by their shift.
pub(crate) const LANES: usize = OWNER_LANE + 1;
pub(crate) const TEAM_LANE: usize = MAX_RATE_SHIFT as usize + 1;
pub(crate) const OWNER_LANE: usize = TEAM_LANE + 1;

/// Readable bytes after the last fragment, so that a short one can be copied at a fixed length.
pub(crate) const PADDING: usize = 32;

#[derive(Default)]
pub(crate) struct Arena {
    pub bytes: Vec<u8>,
    /// Where each slot's fragment starts, then where the last ends. Empty if all fragments are.
    pub starts: Vec<u32>,
}

impl Arena {
    #[inline]
    pub fn span(&self, first: Slot, count: u32) -> Range<usize> {
        let start = |slot: u32| self.starts.get(slot as usize).map_or(0, |&at| at as usize);
        start(first.0)..start(first.0 + count)
    }

    #[inline]
    pub fn fragment(&self, slot: Slot) -> &[u8] {
        &self.bytes[self.span(slot, 1)]
    }

    /// Slots must come in rising order.
    #[inline]
    fn begin(&mut self, slot: Slot) -> &mut Vec<u8> {
        while self.starts.len() <= slot.0 as usize {
            self.starts.push(self.bytes.len() as u32);
        }
        &mut self.bytes
    }

    fn finish(&mut self, slot_count: usize) {
        if self.bytes.is_empty() {
            self.starts.clear();
        } else {
            self.starts.resize(slot_count + 1, self.bytes.len() as u32);
            self.bytes.extend([0; PADDING]);
        }
    }
}

/// An entity's motion as clients know it, and when each part of that last changed.
#[derive(Debug, Clone, Copy, Default)]
struct Track {
    position: [i64; 3],
    rotation: Option<PackedRotation>,
    /// It has a position or a rotation.
    posed: bool,
    moved: Step,
    teleported: Step,
    woke: Step,
    rested: Step,
    moved_micros: u64,
    /// When it last stood still before it woke.
    still_micros: u64,
}

impl Track {
    fn is_awake(&self) -> bool {
        self.woke > self.rested
    }

    fn absolute(&self, since: Step) -> Motion {
        let kind =
            if self.teleported > since { MotionKind::Teleport } else { MotionKind::Absolute };
        Motion { kind, position: self.position, rotation: self.rotation }
    }

    /// Whether a viewer that had followed the lane up to `since` lacks some of the motion.
    fn is_owed(&self, slot: Slot, since: Step, shift: u8) -> bool {
        let on_the_move = self.is_awake() || self.rested > since;
        self.moved
            > if on_the_move { since.saturating_sub(phase(slot, since, shift)) } else { since }
    }

    /// Writes what happened after `since`, with `motion` in its place.
    #[inline]
    fn write(
        &self,
        slot: Slot,
        since: Step,
        motion: Option<Motion>,
        now_micros: u64,
        out: &mut Vec<u8>,
    ) {
        if self.woke > since {
            Record::Wake { slot, micros_ago: now_micros.saturating_sub(self.still_micros) }
                .encode(out);
        }
        if let Some(motion) = motion {
            Record::Motion { slot, motion }.encode(out);
        }
        if self.rested > since && !self.is_awake() {
            Record::Rest { slot, micros_ago: now_micros.saturating_sub(self.moved_micros) }
                .encode(out);
        }
    }
}

/// Steps since the entity's turn in a rate's lane. Turns go by slot, so that load is even.
fn phase(slot: Slot, step: Step, shift: u8) -> u64 {
    (step + u64::from(slot.0)) & ((1 << shift) - 1)
}

#[derive(Default)]
pub(crate) struct Fragments {
    pub lanes: [Arena; LANES],
    /// By slot.
    tracks: Vec<Track>,
    /// By slot, as in `tracks`: dense, for skipping the entities that are at rest.
    awake: Vec<bool>,
    time_micros: u64,
}

impl Fragments {
    /// Encodes the world's present step. With `settle`, every entity comes to rest.
    pub fn encode(&mut self, world: &World, settle: bool, stats: &mut Stats) {
        let World { entities, declaration, step, .. } = world;
        let policy = &declaration.policy;
        let now_micros = world.clock.map_or(0, |clock| clock.time_micros);
        let one_tick_ago =
            now_micros.saturating_sub(declaration.tick_interval().as_micros() as u64);
        if now_micros < self.time_micros {
            self.restart_clock(one_tick_ago);
        }
        let still_micros = std::mem::replace(&mut self.time_micros, now_micros).max(one_tick_ago);
        let rest_after = if settle { 0 } else { policy.slowest_interval().into() };
        let is_used = |&shift: &u8| policy.rate_bands.iter().any(|band| band.shift == shift);
        let limited: Vec<u8> = (1..=MAX_RATE_SHIFT)
            .filter(|shift| policy.full_rate_cap > 0 && is_used(shift))
            .collect();

        self.tracks.resize(entities.slot_count(), Track::default());
        self.awake.resize(entities.slot_count(), false);
        for lane in &mut self.lanes {
            lane.bytes.clear();
            lane.starts.clear();
        }
        for (index, &change) in entities.changes().iter().enumerate() {
            if change.is_empty() && !self.awake[index] {
                continue;
            }
            if change.contains(Change::REMOVED)
                && !change.intersects(Change::LAST_WORDS | Change::SPAWNED)
            {
                // Motion still owed would pass for a position in a tick that gave it none.
                self.awake[index] = false;
                continue;
            }
            let (slot, track) = (Slot(index as u32), &mut self.tracks[index]);
            let motion = follow(track, slot, change, world);
            if change.contains(Change::SPAWNED) {
                // Nobody holds it yet: it goes out in enters.
                *track = Track { woke: 0, rested: 0, teleported: 0, moved: 0, ..*track };
                self.awake[index] = false;
                continue;
            }
            if motion.is_some() {
                stats.motions_encoded += 1;
                (track.moved, track.moved_micros) = (*step, now_micros);
                if !track.is_awake() && track.teleported != *step {
                    (track.woke, track.still_micros) = (*step, still_micros);
                }
            } else if track.is_awake() && step - track.moved >= rest_after {
                track.rested = *step;
            }
            self.awake[index] = track.is_awake() && !change.contains(Change::REMOVED);

            let since = step - 1;
            track.write(slot, since, motion, now_micros, self.lanes[0].begin(slot));
            let cannot_wait = track.woke.max(track.rested).max(track.teleported) == *step
                || change.contains(Change::REMOVED);
            for &shift in &limited {
                let due = cannot_wait || phase(slot, *step, shift) == 0;
                let motion =
                    (due && track.is_owed(slot, since, shift)).then(|| track.absolute(since));
                track.write(
                    slot,
                    since,
                    motion,
                    now_micros,
                    self.lanes[usize::from(shift)].begin(slot),
                );
            }
            if change.contains(Change::BLOCKS) {
                self.copy_blocks(slot, world, &limited);
            }
        }
        self.lanes.iter_mut().for_each(|lane| lane.finish(entities.slot_count()));
    }

    /// Times on the old clock mean nothing on the new one.
    fn restart_clock(&mut self, micros: u64) {
        self.time_micros = micros;
        for track in &mut self.tracks {
            (track.moved_micros, track.still_micros) = (micros, micros);
        }
    }

    fn copy_blocks(&mut self, slot: Slot, world: &World, limited: &[u8]) {
        let [public, team, owner] =
            [Access::Everyone, Access::Team, Access::Owner].map(|a| world.declaration.readable(a));
        let rates = [0].iter().chain(limited).map(|&shift| (usize::from(shift), public));
        for (lane, mask) in rates.chain([(TEAM_LANE, team & !public), (OWNER_LANE, owner & !team)])
        {
            if mask != 0 {
                let out = self.lanes[lane].begin(slot);
                world.entities[slot].blocks.write_changes(slot, mask, world.step - 1, out);
            }
        }
    }

    /// This step's fragments for a viewer that follows the entity at this rate and access.
    #[inline]
    pub fn of(&self, slot: Slot, shift: u8, access: Access) -> impl Iterator<Item = &[u8]> {
        let restricted = &self.lanes[TEAM_LANE..TEAM_LANE + access as usize];
        [&self.lanes[usize::from(shift)]]
            .into_iter()
            .chain(restricted)
            .map(move |lane| lane.fragment(slot))
    }

    /// The newest step whose motion is had by a viewer that followed a lane up to `since`.
    pub fn last_motion_sent(&self, slot: Slot, since: Step, shift: u8) -> Step {
        let track = &self.tracks[slot.0 as usize];
        let turn = since.saturating_sub(phase(slot, since, shift));
        let sent_at_once =
            [track.woke, track.rested, track.teleported].into_iter().filter(|&at| at <= since);
        let last = sent_at_once.fold(turn, Step::max);
        if track.moved > last { last } else { since }
    }

    /// Writes the motion that follows an enter.
    pub fn write_pose(&self, slot: Slot, out: &mut Vec<u8>) {
        let track = &self.tracks[slot.0 as usize];
        if track.is_awake() {
            Record::Wake { slot, micros_ago: 0 }.encode(out);
        }
        if track.posed {
            Record::Motion { slot, motion: track.absolute(Step::MAX) }.encode(out);
        }
    }

    /// Writes the motion owed to a viewer that followed the lane of `shift` up to `since`.
    pub fn write_catch_up(&self, slot: Slot, since: Step, shift: u8, out: &mut Vec<u8>) {
        let track = &self.tracks[slot.0 as usize];
        let motion = track.is_owed(slot, since, shift).then(|| track.absolute(since));
        track.write(slot, since, motion, self.time_micros, out);
    }
}

/// Brings the track to the entity's pose, and returns the motion that does so, if it differs.
/// Deltas are between quantised values, so they cannot drift.
#[inline]
fn follow(track: &mut Track, slot: Slot, change: Change, world: &World) -> Option<Motion> {
    if !change.intersects(Change::POSED | Change::TELEPORTED | Change::SPAWNED) {
        return None;
    }
    let placement = world.entities.placement(slot);
    let position = world.declaration.precision.quantise(placement.position)?;
    let rotation = placement.rotation;
    let posed = placement.nature.contains(Nature::HAS_POSITION) || rotation.is_some();
    let (delta, old_rotation) =
        ([0, 1, 2].map(|axis| position[axis] - track.position[axis]), track.rotation);
    let was_posed = std::mem::replace(&mut track.posed, posed);
    (track.position, track.rotation) = (position, rotation);

    if change.contains(Change::TELEPORTED) && (posed || was_posed) {
        track.teleported = world.step;
        return Some(Motion { kind: MotionKind::Teleport, position, rotation });
    }
    if posed != was_posed || (rotation.is_none() && old_rotation.is_some()) {
        return Some(Motion { kind: MotionKind::Absolute, position, rotation });
    }
    let rotation = rotation.filter(|_| rotation != old_rotation);
    let differs = delta != [0; 3] || rotation.is_some();
    differs.then_some(Motion { kind: MotionKind::Delta, position: delta, rotation })
}
