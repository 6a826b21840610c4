//! What the world keeps about one entity.

use bitflags::bitflags;
use viewcast_proto as proto;
use viewcast_wire::{PackedRotation, Slot};

use super::Step;
use super::blocks::Blocks;

/// How close a viewer is to an entity. Each level may read what the ones before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Everyone,
    Team,
    Owner,
}

impl Access {
    /// The least access within an `Audience`. `None` is nobody.
    pub fn needed_for(audience: i32) -> Option<Self> {
        match proto::Audience::try_from(audience).ok()? {
            proto::Audience::Unspecified => None,
            proto::Audience::Everyone => Some(Self::Everyone),
            proto::Audience::Team => Some(Self::Team),
            proto::Audience::Owner => Some(Self::Owner),
        }
    }

    /// The inverse of `needed_for`.
    pub fn audience_of(needed: Option<Self>) -> proto::Audience {
        match needed {
            None => proto::Audience::Unspecified,
            Some(Self::Everyone) => proto::Audience::Everyone,
            Some(Self::Team) => proto::Audience::Team,
            Some(Self::Owner) => proto::Audience::Owner,
        }
    }

    pub fn is_within(self, audience: Option<Self>) -> bool {
        audience.is_some_and(|needed| self >= needed)
    }
}

/// The published fields that decide who sees an entity.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)] // `class` first, for the same reason as in `Entity`.
pub(crate) struct Attributes {
    pub class: u32,
    pub audience: Option<Access>,
    pub space: u64,
    pub relations: proto::Relations,
    /// Instead of the class's.
    pub range: Option<f64>,
    pub in_combat: bool,
    pub priority: f32,
}

impl Default for Attributes {
    fn default() -> Self {
        Self {
            class: 0,
            audience: Some(Access::Everyone),
            space: 0,
            relations: proto::Relations::default(),
            range: None,
            in_combat: false,
            priority: 0.0,
        }
    }
}

/// The part of an entity that only changes and catching up read.
#[derive(Debug, Default)]
#[repr(C, align(64))] // What an enter reads comes first, in one cache line.
pub(crate) struct Entity {
    pub id: u64,
    pub blocks: Blocks,
    pub attributes: Attributes,
    /// The entity that `attributes.relations.parent` stands for, if there is one.
    pub parent: Option<Slot>,
    /// When the class or the parent last changed.
    pub traits_changed: Step,
    /// How much of its range the crowd around it takes, from 0 to 1.
    pub shrink: f64,
    /// The world's count of spawns before its own. Unlike a slot, it is the same on every node.
    pub birth: u64,
}

const _: () = assert!(size_of::<Entity>() <= 3 * 64);

/// The part of an entity that every pass reads, in one cache line.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Placement {
    /// As published: a child's is relative to its parent.
    pub position: [f64; 3],
    /// After density.
    pub range: f64,
    pub space: u64,
    /// What combat and priority add to its score.
    pub bonus: f32,
    /// A stable hash of the id.
    pub tie_breaker: u32,
    pub class_index: u16,
    pub nature: Nature,
    pub rotation: Option<PackedRotation>,
}

/// A coarse copy of a [`Placement`], for sifting many at once.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spot {
    pub position: [f32; 3],
    pub range: f32,
    /// One more than its class's index, if distance alone gives its score. Otherwise zero.
    pub group: u32,
}

bitflags! {
    /// Lasting facts that spare a pass from reading the [`Entity`].
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Nature: u8 {
        /// The slot is taken.
        const EXISTS = 1;
        const HAS_POSITION = 1 << 1;
        /// It names a parent, which may be missing.
        const CHILD = 1 << 2;
        /// It has had children, and may still.
        const PARENT = 1 << 3;
        const EVERYWHERE = 1 << 4;
        /// It has an owner or a group, or an audience other than everyone.
        const RELATED = 1 << 5;
        /// It goes at the end of this step.
        const REMOVED = 1 << 6;
    }

    /// What happened to an entity in this step.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Change: u16 {
        /// Named in the tick's `entities`.
        const MENTIONED = 1;
        const SPAWNED = 1 << 1;
        /// Given a position or rotation, perhaps the same as before.
        const POSED = 1 << 2;
        const TELEPORTED = 1 << 3;
        const BLOCKS = 1 << 4;
        const EVENTS = 1 << 5;
        /// Its class or parent changed.
        const TRAITS = 1 << 6;
        /// Who sees it may have changed in a way that cannot wait for the next pass.
        const STIRRED = 1 << 7;
        const CHILD_STIRRED = 1 << 8;
        const REMOVED = 1 << 9;
        /// It was linked to another parent, perhaps only for a moment.
        const RELINKED = 1 << 10;
        /// Another entity had its id in this step too.
        const ID_REUSED = 1 << 11;
    }
}

impl Change {
    /// What earns a removed entity a last update before its leave.
    pub const LAST_WORDS: Self = Self::POSED
        .union(Self::TELEPORTED)
        .union(Self::TRAITS)
        .union(Self::BLOCKS)
        .union(Self::EVENTS);
}

impl Nature {
    /// That of an entity which only range and budgets keep from a viewer in its space.
    pub const PLAIN: Self = Self::EXISTS.union(Self::HAS_POSITION);

    /// Whether the entity is seen by range from a position of its own.
    pub fn is_spatial(self) -> bool {
        self & (Self::HAS_POSITION | Self::CHILD | Self::EVERYWHERE) == Self::HAS_POSITION
    }
}

impl Placement {
    #[inline]
    pub fn distance_squared(&self, from: [f64; 3]) -> f64 {
        let [x, y, z] = [0, 1, 2].map(|axis| self.position[axis] - from[axis]);
        x * x + y * y + z * z
    }
}
