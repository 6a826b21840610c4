//! An entity's standing within one pass, in 16 bytes.

use bitflags::bitflags;
use viewcast_proto::Rule;
use viewcast_wire::Slot;

use super::rising_bits;
use super::rules::{Measure, Sight, Verdict};
use crate::world::Change;

bitflags! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub(super) struct Standing: u8 {
        const SEEN = 1;
        /// The client has it, which earns it the hysteresis.
        const HELD = 1 << 1;
        /// In range, and so competing for its class's budget.
        const RANKED = 1 << 2;
        /// In range and in the viewer's party.
        const PARTY = 1 << 3;
        const PINNED = 1 << 4;
        /// It goes at the end of this step, so it displaces no other.
        const REMOVED = 1 << 5;
        /// It went through the whole rule table, and may give the viewer more than public access.
        const JUDGED = 1 << 6;
    }
}

impl Standing {
    pub const SCORED: Self = Self::RANKED.union(Self::PARTY);

    /// The flags if `condition` holds, without a branch.
    #[inline]
    pub fn when(self, condition: bool) -> Self {
        Self::from_bits_retain(self.bits() * u8::from(condition))
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Candidate {
    pub slot: Slot,
    pub score: f32,
    pub distance: f32,
    pub class_index: u16,
    pub standing: Standing,
    pub shift: u8,
}

impl Candidate {
    /// Judges by range alone, which is all that a plain entity needs. Any other is only flagged
    /// `JUDGED`, for the caller to replace: with no branch or call, a loop of these is fast.
    #[inline(always)]
    pub fn measured(sight: &Sight<'_>, slot: Slot, held: bool) -> Self {
        let placement = sight.entities.placement(slot);
        let Measure { in_range, distance, score } = sight.measure(placement, held);
        let standing = (Standing::SEEN | Standing::RANKED).when(in_range)
            | Standing::HELD.when(held)
            | Standing::JUDGED.when(!sight.is_plain(placement));
        Self { slot, score, distance, class_index: placement.class_index, standing, shift: 0 }
    }

    /// Judges any entity, but overlooks the viewer's avatar and lists if the entity is plain.
    #[inline]
    pub fn of(sight: &Sight<'_>, slot: Slot, held: bool) -> Self {
        let measured = Self::measured(sight, slot, held);
        if measured.is(Standing::JUDGED) { Self::judged(sight, slot, held) } else { measured }
    }

    /// Finishes what `measured` left.
    pub fn judge_the_rest(candidates: &mut [Self], sight: &Sight<'_>) {
        for candidate in candidates.iter_mut().filter(|candidate| candidate.is(Standing::JUDGED)) {
            *candidate = Self::judged(sight, candidate.slot, candidate.is(Standing::HELD));
        }
    }

    /// A child comes out unseen, until its parent is decided.
    pub fn judged(sight: &Sight<'_>, slot: Slot, held: bool) -> Self {
        let (standing, score, distance) = match sight.judge(slot, held) {
            Verdict::Unseen(_) | Verdict::AsParent => (Standing::empty(), 0.0, 0.0),
            Verdict::Seen(rule) => {
                (Standing::SEEN | Standing::PINNED.when(rule == Rule::Pinned), f32::MAX, 0.0)
            }
            Verdict::InRange { distance, score, same_party } => {
                let kind = if same_party { Standing::PARTY } else { Standing::RANKED };
                (Standing::SEEN | kind, score, distance)
            }
        };
        let removed = Standing::REMOVED.when(sight.entities.has(slot, Change::REMOVED));
        let standing = standing | Standing::JUDGED | Standing::HELD.when(held) | removed;
        let class_index = sight.entities.placement(slot).class_index;
        Self { slot, score, distance, class_index, standing, shift: 0 }
    }

    /// Whether it has any of the flags.
    #[inline]
    pub fn is(&self, standing: Standing) -> bool {
        self.standing.intersects(standing)
    }

    /// Whether it is seen so far, and takes a place in its class's budget.
    #[inline]
    pub fn competes(&self) -> bool {
        let contender = Standing::SEEN | Standing::RANKED;
        self.standing & (contender | Standing::REMOVED) == contender
    }

    /// Lower is better: by score, then by distance.
    #[inline]
    pub fn key(&self) -> u64 {
        u64::from(!rising_bits(self.score)) << 32 | u64::from(self.distance.to_bits())
    }

    /// Orders those with equal keys.
    pub fn tie(&self, sight: &Sight<'_>) -> u64 {
        u64::from(sight.tie_breaker(self.slot)) << 32 | u64::from(self.slot.0)
    }
}
