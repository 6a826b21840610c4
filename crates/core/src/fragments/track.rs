//! An entity's motion as clients know it, and when each part of that last changed.

use viewcast_wire::{Motion, MotionKind, PackedRotation, Record, Slot};

use crate::world::{Change, Nature, Step, World};

#[derive(Debug, Clone, Copy, Default)]
#[repr(C)] // So that `touch` reaches every cache line.
pub(super) struct Track {
    position: [i64; 3],
    rotation: Option<PackedRotation>,
    /// It has a position or a rotation.
    posed: bool,
    moved: Step,
    teleported: Step,
    woke: Step,
    rested: Step,
    /// When its blocks, class or parent last changed.
    pub details_changed: Step,
    moved_micros: u64,
    /// When it last stood still before it woke.
    still_micros: u64,
}

/// The present step's time, and what it takes to be at rest in it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    pub micros: u64,
    /// When an entity that wakes now last stood still.
    pub still_micros: u64,
    /// Steps without motion.
    pub rest_after: u64,
}

/// Steps since the entity's turn in a rate's lane. Turns go by slot, so that load is even.
fn phase(slot: Slot, step: Step, shift: u8) -> u64 {
    (step + u64::from(slot.0)) & ((1 << shift) - 1)
}

impl Track {
    /// Takes in the present step. Returns the motion from the step before, if there is any.
    #[inline]
    pub fn advance(
        &mut self,
        slot: Slot,
        change: Change,
        world: &World,
        now: Moment,
    ) -> Option<Motion> {
        let step = world.step;
        let is_posed = change.intersects(Change::POSED | Change::TELEPORTED | Change::SPAWNED);
        let motion = if is_posed { self.follow(slot, change, world) } else { None };
        if change.contains(Change::SPAWNED) {
            // Nobody holds it yet, and it enters at rest.
            let Self { position, rotation, posed, .. } = *self;
            *self = Self { position, rotation, posed, ..Self::default() };
            return None;
        }
        if change.intersects(Change::BLOCKS | Change::TRAITS) {
            self.details_changed = step;
        }
        if let Some(motion) = motion {
            (self.moved, self.moved_micros) = (step, now.micros);
            if motion.kind == MotionKind::Teleport {
                self.teleported = step;
            } else if !self.is_awake() {
                (self.woke, self.still_micros) = (step, now.still_micros);
            }
        } else if self.is_awake() && step - self.moved >= now.rest_after {
            self.rested = step;
        }
        motion
    }

    /// Takes the entity's pose. Deltas are between quantised values, so they cannot drift.
    #[inline]
    fn follow(&mut self, slot: Slot, change: Change, world: &World) -> Option<Motion> {
        let placement = world.entities.placement(slot);
        let position = world.declaration.precision.quantise(placement.position)?;
        let rotation = placement.rotation;
        let posed = placement.nature.contains(Nature::HAS_POSITION) || rotation.is_some();
        let old = *self;
        (self.position, self.rotation, self.posed) = (position, rotation, posed);

        if !posed && !old.posed && position == old.position {
            return None;
        }
        if change.contains(Change::TELEPORTED) {
            return Some(Motion { kind: MotionKind::Teleport, position, rotation });
        }
        // A client that it entered without a pose has nothing to add a delta to.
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
        (self.moved_micros, self.still_micros) = (micros, micros);
    }

    /// Whether a rate's lane sends motion in `step`, having last been written in `since`.
    #[inline]
    pub fn is_due(&self, slot: Slot, shift: u8, since: Step, step: Step) -> bool {
        self.woke.max(self.rested).max(self.teleported) > since
            || phase(slot, step, shift) < step - since
    }

    /// The motion that a viewer lacks if it has followed a rate's lane up to `since`.
    #[inline]
    pub fn owed(&self, slot: Slot, shift: u8, since: Step) -> Option<Motion> {
        let on_the_move = self.is_awake() || self.rested > since;
        let sent =
            if on_the_move { since.saturating_sub(phase(slot, since, shift)) } else { since };
        let kind =
            if self.teleported > since { MotionKind::Teleport } else { MotionKind::Absolute };
        (self.moved > sent).then_some(Motion {
            kind,
            position: self.position,
            rotation: self.rotation,
        })
    }

    /// `motion` for a viewer that may have lost the ones before: never a delta, and never absent
    /// when the entity has come to rest after `since`.
    pub fn restate(&self, motion: Option<Motion>, since: Step) -> Option<Motion> {
        let rests = self.rested > since && !self.is_awake();
        match motion {
            Some(Motion { kind: MotionKind::Delta, .. }) => Some(self.absolute()),
            _ => motion.or(rests.then(|| self.absolute())),
        }
    }

    fn absolute(&self) -> Motion {
        Motion { kind: MotionKind::Absolute, position: self.position, rotation: self.rotation }
    }

    /// The newest step whose motion such a viewer has.
    pub fn last_sent(&self, slot: Slot, shift: u8, since: Step) -> Step {
        let turn = since.saturating_sub(phase(slot, since, shift));
        let sent_at_once = [self.woke, self.rested, self.teleported];
        let last = sent_at_once.into_iter().filter(|&at| at <= since).fold(turn, Step::max);
        if self.moved > last { last } else { since }
    }

    /// Writes `motion`, between any waking and coming to rest after `since`.
    #[inline]
    pub fn write(
        &self,
        slot: Slot,
        motion: Option<Motion>,
        since: Step,
        now_micros: u64,
        out: &mut Vec<u8>,
    ) {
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
    pub fn write_pose(&self, slot: Slot, out: &mut Vec<u8>) {
        if self.is_awake() {
            Record::Wake { slot, micros_ago: 0 }.encode(out);
        }
        self.write_absolute(slot, out);
    }

    pub fn write_absolute(&self, slot: Slot, out: &mut Vec<u8>) {
        if self.posed {
            Record::Motion { slot, motion: self.absolute() }.encode(out);
        }
    }

    /// For [`warm`](crate::cache::warm).
    pub fn touch(&self) -> u32 {
        self.position[0] as u32 ^ self.woke as u32 ^ self.still_micros as u32
    }
}
