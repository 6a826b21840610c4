//! The rule table, for one viewer, as far as it does not depend on distance.

use viewcast_proto::Rule;

use super::{Audience, Entity, Place, Viewer, World};

/// Removals are last, so a tick's events are decided as if they had not happened yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    BeforeRemovals,
    Final,
}

#[derive(Debug, Clone, Copy)]
pub enum Verdict<'a> {
    Denied,
    /// The entity is out of any range, since it or the viewer has no position.
    Unmeasurable,
    Granted,
    /// The range and rank of this root decide.
    Ranged(&'a Entity),
}

impl Verdict<'_> {
    pub fn is_denied(self) -> bool {
        matches!(self, Self::Denied)
    }
}

pub struct Scene<'a> {
    pub world: &'a World,
    pub viewer: &'a Viewer,
    pub place: Place,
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
        let mut scene = Self {
            world,
            viewer,
            place: viewer.place,
            team: viewer.settings.team.or(viewer.last_groups.team),
            party: viewer.last_groups.party,
            guild: viewer.last_groups.guild,
            id,
            phase,
            avatar_line: Vec::new(),
        };
        let avatars = world.all_entities().filter(|entity| scene.is_avatar(entity));
        let whole = avatars.filter(|avatar| world.root(avatar).is_some());
        scene.avatar_line = whole.flat_map(|avatar| world.lineage(avatar)).collect();
        scene
    }

    pub fn in_phase(&self, phase: Phase) -> Self {
        Self::new(self.world, self.id, self.viewer, phase)
    }

    pub fn is_avatar(&self, entity: &Entity) -> bool {
        let exists = !entity.removed || self.phase != Phase::Final;
        exists && self.viewer.avatar.covers(entity)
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

    fn is_in_avatar_line(&self, entity: &Entity) -> bool {
        self.avatar_line.iter().any(|member| member.life == entity.life)
    }

    fn is_hidden(&self, entity: &Entity) -> bool {
        let list = if entity.removed { &self.viewer.ever_hidden } else { &self.viewer.hidden };
        list.contains(&entity.id)
    }

    fn is_out_of_audience(&self, entity: &Entity) -> bool {
        entity.state.audience > self.access(entity) && !self.viewer.revealed.covers(entity)
    }

    /// Whether the viewer may not know of the entity or of an ancestor, wherever they are.
    pub fn is_secret(&self, entity: &Entity) -> bool {
        let mut lineage = self.world.lineage(entity).filter(|it| !self.is_in_avatar_line(it));
        lineage.any(|member| self.is_hidden(member) || self.is_out_of_audience(member))
    }

    /// The first rule that applies. `Rule::Range` also stands for the party and budget rules.
    pub fn judge(&self, entity: &'a Entity) -> (Rule, Verdict<'a>) {
        let (state, viewer) = (&entity.state, self.viewer);
        if self.is_in_avatar_line(entity) {
            (Rule::Avatar, Verdict::Granted)
        } else if self.is_hidden(entity) {
            (Rule::Hidden, Verdict::Denied)
        } else if self.is_out_of_audience(entity) {
            (Rule::Audience, Verdict::Denied)
        } else if state.relations.parent.is_some() {
            let parent = self.world.parent(entity);
            (Rule::Parent, parent.map_or(Verdict::Denied, |parent| self.judge(parent).1))
        } else if self.world.rules.class(state.class).everywhere {
            (Rule::Everywhere, Verdict::Granted)
        } else if state.space != self.place.space {
            (Rule::Space, Verdict::Denied)
        } else if viewer.follow.covers(entity) || viewer.pinned.covers(entity) {
            (Rule::Pinned, Verdict::Granted)
        } else if self.place.position.is_none() || state.standing_position().is_none() {
            (Rule::Range, Verdict::Unmeasurable)
        } else {
            (Rule::Range, Verdict::Ranged(entity))
        }
    }

    /// Returns `None` unless the viewer and the entity have a position in one space.
    pub fn distance(&self, entity: &Entity) -> Option<f64> {
        self.place.distance_to(self.world.place(entity)?)
    }
}
