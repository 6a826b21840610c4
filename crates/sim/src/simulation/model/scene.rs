//! The rule table, for one viewer, as far as it does not depend on distance.

use viewcast_proto::Rule;

use super::{Audience, Entity, Grants, Place, Viewer, World};

/// Removals are last, so a tick's events are decided as if they had not happened yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    BeforeRemovals,
    /// The same, but a reused id is its new holder's. Viewers stand by this.
    LatestHolder,
    Final,
}

#[derive(Debug, Clone, Copy)]
pub enum Verdict<'a> {
    Denied,
    /// Out of range at any range, since one of the two has no position.
    Unmeasurable,
    Granted,
    /// Up to the range and rank of this root.
    Ranged(&'a Entity),
}

impl Verdict<'_> {
    pub fn is_denied(self) -> bool {
        matches!(self, Self::Denied)
    }
}

impl Viewer {
    /// The holder of a grant: one that this tick removed, only if no other has taken it.
    pub(super) fn granted<'a>(
        &self,
        grant: fn(&Grants) -> Option<u64>,
        world: &'a World,
    ) -> Option<&'a Entity> {
        let lasting = grant(&self.grants).and_then(|id| world.entities.get(&id));
        lasting.or_else(|| {
            world.find(grant(&self.parting_grants)?, Phase::BeforeRemovals).filter(|e| e.removed)
        })
    }
}

pub struct Scene<'a> {
    pub world: &'a World,
    pub viewer: &'a Viewer,
    pub place: Place,
    /// The entity that the viewer looks from.
    pub carrier: Option<&'a Entity>,
    pub team: Option<u64>,
    pub party: Option<u64>,
    pub guild: Option<u64>,
    id: u64,
    phase: Phase,
    /// The avatar and its ancestors, unless one of those is missing.
    avatar_line: Vec<&'a Entity>,
}

impl<'a> Scene<'a> {
    pub fn new(world: &'a World, id: u64, viewer: &'a Viewer, phase: Phase) -> Self {
        let placed = |grant: fn(&Grants) -> Option<u64>| {
            let entity = viewer.granted(grant, world)?;
            Some((entity, world.place(entity, Phase::LatestHolder)?))
        };
        let at_avatar = placed(|grants| grants.avatar).filter(|_| viewer.camera.is_none());
        let carried = placed(|grants| grants.follow).or(at_avatar);
        let mut scene = Self {
            world,
            viewer,
            place: carried.map(|(_, place)| place).or(viewer.camera).unwrap_or(viewer.last_place),
            carrier: carried.map(|(entity, _)| entity),
            team: viewer.settings.team.or(viewer.last_groups.team),
            party: viewer.last_groups.party,
            guild: viewer.last_groups.guild,
            id,
            phase,
            avatar_line: Vec::new(),
        };
        let avatars = world.all_entities().filter(|entity| scene.is_avatar(entity));
        let whole = avatars.filter(|avatar| world.root(avatar, phase).is_some());
        scene.avatar_line = whole.flat_map(|avatar| world.lineage(avatar, phase)).collect();
        scene
    }

    pub fn in_phase(&self, phase: Phase) -> Self {
        Self::new(self.world, self.id, self.viewer, phase)
    }

    fn grants_for(&self, entity: &Entity) -> &Grants {
        if entity.removed { &self.viewer.parting_grants } else { &self.viewer.grants }
    }

    pub fn is_avatar(&self, entity: &Entity) -> bool {
        let exists = !entity.removed || self.phase != Phase::Final;
        exists && self.grants_for(entity).avatar == Some(entity.id)
    }

    /// The narrowest of the entity's audiences that includes the viewer.
    pub fn access(&self, entity: &Entity) -> Audience {
        let relations = entity.state.relations;
        if relations.owner == Some(self.id) || self.is_avatar(entity) {
            Audience::Owner
        } else if relations.team.is_some() && relations.team == self.team {
            Audience::Team
        } else {
            Audience::Everyone
        }
    }

    /// The first rule that applies. `Rule::Range` stands for the last three.
    pub fn judge(&self, entity: &'a Entity) -> (Rule, Verdict<'a>) {
        let (state, grants) = (&entity.state, self.grants_for(entity));
        let followed = grants.follow == Some(entity.id);
        if self.avatar_line.iter().any(|member| member.life == entity.life) {
            (Rule::Avatar, Verdict::Granted)
        } else if self.viewer.hidden.contains(&entity.id) {
            (Rule::Hidden, Verdict::Denied)
        } else if state.audience > self.access(entity) && !grants.revealed.contains(&entity.id) {
            (Rule::Audience, Verdict::Denied)
        } else if state.relations.parent.is_some() {
            let parent = self.world.parent(entity, self.phase);
            (Rule::Parent, parent.map_or(Verdict::Denied, |parent| self.judge(parent).1))
        } else if self.world.rules.class(state.class).everywhere {
            (Rule::Everywhere, Verdict::Granted)
        } else if state.space != self.place.space {
            (Rule::Space, Verdict::Denied)
        } else if followed || grants.pinned.contains(&entity.id) {
            (Rule::Pinned, Verdict::Granted)
        } else if self.place.position.is_none() || state.standing_position().is_none() {
            (Rule::Range, Verdict::Unmeasurable)
        } else {
            (Rule::Range, Verdict::Ranged(entity))
        }
    }

    /// `None` unless both have a position in one space.
    pub fn distance(&self, entity: &Entity) -> Option<f64> {
        self.place.distance_to(self.world.place(entity, self.phase)?)
    }
}
