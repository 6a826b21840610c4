//! An entity's motion as clients know it, and when each part of that last changed.

use viewcast_wire::{Motion, MotionKind, PackedRotation, Record};

use crate::ids::{Revision, Slot, WireSlot};
use crate::world::{DirtyFlags, EntityFlags, World};

#[derive(Debug, Clone, Copy, Default)]
#[repr(C)] // The order is fixed so that `prefetch_key` reaches every cache line.
pub(crate) struct MotionBaseline {
    position: [i64; 3],
    rotation: Option<PackedRotation>,
    /// The entity has a position or a rotation.
    posed: bool,
    /// A copy of the entity's, so that writing motion reads nothing else.
    pub wire_slot: WireSlot,
    moved: Revision,
    teleported: Revision,
    woke: Revision,
    rested: Revision,
    /// When anything but its motion last changed. Lanes and catching up read the entity only then.
    pub details_changed: Revision,
    moved_micros: u64,
    /// When the entity last stood still before it woke.
    still_micros: u64,
}

/// The present revision's time, and what it takes to be at rest in it.
#[derive(Debug, Clone, Copy)]
pub(super) struct RevisionTime {
    pub micros: u64,
    /// When an entity that wakes now last stood still.
    pub still_micros: u64,
    /// How many revisions without motion bring an entity to rest.
    pub rest_after: u64,
}

impl MotionBaseline {
    /// Takes in the present revision. Returns the motion from the revision before, if there is any.
    #[inline]
    pub(super) fn advance(
        &mut self,
        slot: Slot,
        change: DirtyFlags,
        world: &World,
        now: RevisionTime,
    ) -> Option<Motion> {
        let revision = world.revision;
        let is_posed =
            change.intersects(DirtyFlags::POSED | DirtyFlags::TELEPORTED | DirtyFlags::SPAWNED);
        let motion = if is_posed { self.follow(slot, change, world) } else { None };
        if change.contains(DirtyFlags::SPAWNED) {
            // No client has the entity yet, and it enters at rest.
            let Self { position, rotation, posed, .. } = *self;
            let wire_slot = world.entities[slot].wire_slot;
            *self = Self { position, rotation, posed, wire_slot, ..Self::default() };
            return None;
        }
        if change.intersects(DirtyFlags::BLOCKS | DirtyFlags::CLASS_OR_PARENT) {
            self.details_changed = revision;
        }
        if let Some(motion) = motion {
            self.moved = revision;
            self.moved_micros = now.micros;
            if motion.kind == MotionKind::Teleport {
                self.teleported = revision;
            } else if !self.is_awake() {
                self.woke = revision;
                self.still_micros = now.still_micros;
            }
        } else if self.is_awake() && revision - self.moved >= now.rest_after {
            self.rested = revision;
        }
        motion
    }

    /// Takes the entity's pose. Deltas are between quantised values, so they cannot drift.
    #[inline]
    fn follow(&mut self, slot: Slot, change: DirtyFlags, world: &World) -> Option<Motion> {
        let spatial = world.entities.spatial(slot);
        let position = world.declaration.precision.quantise(spatial.position)?;
        let rotation = spatial.rotation;
        let posed = spatial.flags.contains(EntityFlags::HAS_POSITION) || rotation.is_some();
        let old = *self;
        *self = Self { position, rotation, posed, ..old };

        if !posed && !old.posed && position == old.position {
            return None;
        }
        if change.contains(DirtyFlags::TELEPORTED) {
            return Some(Motion { kind: MotionKind::Teleport, position, rotation });
        }
        // A client that got the entity without a pose has nothing to add a delta to.
        if !posed || !old.posed || (rotation.is_none() && old.rotation.is_some()) {
            return Some(Motion { kind: MotionKind::Absolute, position, rotation });
        }
        let [x, y, z] = [0, 1, 2].map(|axis| position[axis] - old.position[axis]);
        let rotation = rotation.filter(|_| rotation != old.rotation);
        let differs = x | y | z != 0 || rotation.is_some();
        differs.then_some(Motion { kind: MotionKind::Delta, position: [x, y, z], rotation })
    }

    pub fn is_awake(&self) -> bool {
        self.woke > self.rested
    }

    /// Times on the old clock mean nothing on a new one.
    pub fn restart_clock(&mut self, micros: u64) {
        self.moved_micros = micros;
        self.still_micros = micros;
    }

    /// The revisions since the entity's turn in a rate's lane. Turns are spread to even out load.
    #[inline]
    fn phase(&self, revision: Revision, shift: u8) -> u64 {
        (revision.0 + u64::from(self.wire_slot.0)) & ((1 << shift) - 1)
    }

    /// Whether a rate's lane sends motion in `revision`, having last been written in `since`.
    #[inline]
    pub fn is_due(&self, shift: u8, since: Revision, revision: Revision) -> bool {
        self.woke.max(self.rested).max(self.teleported) > since
            || self.phase(revision, shift) < revision - since
    }

    /// The motion that a viewer lacks if it has followed a rate's lane up to `since`.
    #[inline]
    pub fn pending(&self, shift: u8, since: Revision) -> Option<Motion> {
        let on_the_move = self.is_awake() || self.rested > since;
        let sent = if on_the_move { since - self.phase(since, shift) } else { since };
        let kind =
            if self.teleported > since { MotionKind::Teleport } else { MotionKind::Absolute };
        (self.moved > sent).then_some(Motion {
            kind,
            position: self.position,
            rotation: self.rotation,
        })
    }

    /// Adapts `motion` to a viewer that may have lost earlier ones. The result is never a delta,
    /// and never absent if the entity has come to rest after `since`.
    pub fn make_absolute(&self, motion: Option<Motion>, since: Revision) -> Option<Motion> {
        let rests = self.rested > since && !self.is_awake();
        match motion {
            Some(Motion { kind: MotionKind::Delta, .. }) => Some(self.absolute()),
            _ => motion.or(rests.then(|| self.absolute())),
        }
    }

    fn absolute(&self) -> Motion {
        Motion { kind: MotionKind::Absolute, position: self.position, rotation: self.rotation }
    }

    /// The newest revision whose motion a viewer has if it followed a rate's lane up to `since`.
    pub fn last_sent(&self, shift: u8, since: Revision) -> Revision {
        let turn = since - self.phase(since, shift);
        let sent_at_once = [self.woke, self.rested, self.teleported];
        let last = sent_at_once.into_iter().filter(|&at| at <= since).fold(turn, Revision::max);
        if self.moved > last { last } else { since }
    }

    /// Writes `motion`, between any waking and coming to rest after `since`.
    #[inline]
    pub fn write(
        &self,
        motion: Option<Motion>,
        since: Revision,
        now_micros: u64,
        out: &mut Vec<u8>,
    ) {
        let slot = self.wire_slot;
        let ago = |micros| now_micros.saturating_sub(micros);
        if self.woke > since {
            Record::Wake { slot, micros_ago: ago(self.still_micros) }.encode(out);
        }
        if let Some(motion) = motion {
            Record::Motion { slot, motion }.encode(out);
        }
        if self.rested > since && !self.is_awake() {
            Record::Rest { slot, micros_ago: ago(self.moved_micros) }.encode(out);
        }
    }

    /// Writes what follows an enter.
    pub fn write_pose(&self, out: &mut Vec<u8>) {
        if self.is_awake() {
            Record::Wake { slot: self.wire_slot, micros_ago: 0 }.encode(out);
        }
        self.write_absolute(out);
    }

    pub fn write_absolute(&self, out: &mut Vec<u8>) {
        if self.posed {
            Record::Motion { slot: self.wire_slot, motion: self.absolute() }.encode(out);
        }
    }

    /// Reads each cache line, for [`prefetch`](crate::prefetch::prefetch).
    pub fn prefetch_key(&self) -> u32 {
        self.position[0] as u32 ^ self.woke.0 as u32 ^ self.still_micros as u32
    }
}
