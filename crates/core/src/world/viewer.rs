//! What the game has declared about one viewer.

use viewcast_proto as proto;
use viewcast_wire::Slot;

use super::entity::{Change, Nature};
use super::grant::Grant;
use super::hidden::Hidden;
use super::{Entities, Step};

/// A place in the world.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Standpoint {
    pub space: u64,
    pub position: Option<[f64; 3]>,
}

impl Standpoint {
    /// Where the entity's root is; `None` while an ancestor is missing.
    pub fn of(slot: Slot, entities: &Entities) -> Option<Self> {
        let root = entities.placement(entities.root(slot)?);
        let position = root.nature.contains(Nature::HAS_POSITION).then_some(root.position);
        Some(Self { space: root.space, position })
    }
}

/// What a viewer takes from its avatar, and keeps when it loses it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Body {
    pub standpoint: Standpoint,
    pub team: Option<u64>,
    pub party: Option<u64>,
    pub guild: Option<u64>,
}

#[derive(Debug, Default)]
#[repr(C)] // What every tick reads comes first, to share cache lines.
pub(crate) struct Viewer {
    /// The last step in which it changed in a way that cannot wait for its next pass.
    pub changed: Step,
    /// The avatar's slot, if it exists and its ancestors do.
    pub avatar_slot: Option<Slot>,
    /// Likewise, an avatar that this step removed.
    former_avatar: Option<Slot>,
    /// It looks from its avatar, which is a root with a position.
    is_simple: bool,
    /// Where the viewer looks from.
    pub eye: Standpoint,
    pub settings: proto::ViewerSettings,
    pub body: Body,
    /// The entity that `eye` moves with.
    eye_slot: Option<Slot>,
    pub fixed_camera: Option<Standpoint>,
    /// The id that the camera follows, and where the viewer last saw that entity. The camera stays
    /// there while the entity is secret, and through a removal that the viewer does not see.
    pub last_seen: Option<(u64, Standpoint)>,
    pub avatar: Grant,
    pub followed: Grant,
    pub pinned: Grant,
    pub revealed: Grant,
    pub hidden: Hidden,
}

impl Viewer {
    pub(super) fn new(step: Step) -> Self {
        Self { changed: step, ..Self::default() }
    }

    pub fn team(&self) -> Option<u64> {
        self.settings.team.or(self.body.team)
    }

    /// The avatar, and one removed in this step.
    #[inline]
    pub fn avatars(&self) -> [Option<Slot>; 2] {
        [self.avatar_slot, self.former_avatar]
    }

    pub(super) fn grants_mut(&mut self) -> [&mut Grant; 4] {
        [&mut self.avatar, &mut self.followed, &mut self.pinned, &mut self.revealed]
    }

    pub(super) fn forget_removed(&mut self) {
        self.grants_mut().into_iter().for_each(Grant::forget_removed);
        self.hidden.forget_removed();
    }

    /// Follows the avatar and the camera, and returns whether the view must be ranked at once.
    #[inline]
    pub(super) fn locate(&mut self, id: u64, entities: &Entities, step: Step) -> bool {
        let only_moved = |&slot: &Slot| !entities.has(slot, Change::STIRRED | Change::REMOVED);
        let simple = self.avatar_slot.filter(|_| self.is_simple && self.changed != step);
        let Some(slot) = simple.filter(only_moved) else { return self.locate_afresh(id, entities) };
        // One that stands still is spared reading its placement, and most of itself.
        if entities.has(slot, Change::POSED) {
            self.eye.position = Some(entities.placement(slot).position);
            self.body.standpoint.position = self.eye.position;
        }
        false
    }

    fn locate_afresh(&mut self, id: u64, entities: &Entities) -> bool {
        let bearings = |viewer: &Self| {
            let Body { team, party, guild, .. } = viewer.body;
            (
                [viewer.avatar_slot, viewer.former_avatar, viewer.eye_slot],
                viewer.eye.space,
                [team, party, guild],
            )
        };
        let before = bearings(self);
        let standing = |slot| Some((slot, Standpoint::of(slot, entities)?));

        let avatar = self.avatar.slots(entities).next();
        if let Some(slot) = avatar {
            let related = entities.placement(slot).nature.contains(Nature::RELATED);
            let groups =
                if related { entities[slot].attributes.relations } else { Default::default() };
            (self.body.team, self.body.party, self.body.guild) =
                (groups.team, groups.party, groups.guild);
        }
        let avatar = avatar.and_then(standing);
        self.avatar_slot = avatar.map(|(slot, _)| slot);
        if let Some((_, standpoint)) = avatar {
            self.body.standpoint = standpoint;
        }
        self.former_avatar = self.avatar.removed().find(|&slot| entities.root(slot).is_some());

        let followed = self.followed.slots(entities).next().and_then(standing);
        let followed = followed.filter(|&(slot, _)| self.may_locate(id, slot, entities));
        if let Some((slot, standpoint)) = followed {
            let lasts = !entities.has(slot, Change::REMOVED);
            self.last_seen = lasts.then_some((entities[slot].id, standpoint));
        }
        let still = self.fixed_camera.or(self.last_seen.map(|(_, standpoint)| standpoint));
        (self.eye_slot, self.eye) = match (followed, still) {
            (Some((slot, standpoint)), _) => (Some(slot), standpoint),
            (None, Some(standpoint)) => (None, standpoint),
            (None, None) => (self.avatar_slot, self.body.standpoint),
        };

        let lasts = |slot| {
            entities.placement(slot).nature.is_spatial() && !entities.has(slot, Change::REMOVED)
        };
        self.is_simple = self.avatar_slot.is_some_and(lasts)
            && self.former_avatar.is_none()
            && still.is_none()
            && self.followed.is_empty();

        // The followed entity may still wait to enter, and then nothing else notices it jump.
        let jumped = followed.is_some_and(|(slot, _)| {
            entities.lineage(slot).any(|slot| entities.has(slot, Change::TELEPORTED))
        });
        jumped || bearings(self) != before
    }
}
