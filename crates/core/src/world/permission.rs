//! What a viewer may know of an entity, wherever the two are.

use viewcast_proto::Rule;
use viewcast_wire::Slot;

use super::entity::{Access, Nature};
use super::{Entities, Viewer};

/// `id` is always the viewer's own.
impl Viewer {
    /// Which of the entity's blocks and events the viewer may have.
    #[inline]
    pub fn access(&self, id: u64, slot: Slot, entities: &Entities) -> Access {
        if self.avatars().contains(&Some(slot)) {
            return Access::Owner;
        }
        if !entities.placement(slot).nature.contains(Nature::RELATED) {
            return Access::Everyone;
        }
        match &entities[slot].attributes.relations {
            relations if relations.owner == Some(id) => Access::Owner,
            relations if relations.team.is_some() && relations.team == self.team() => Access::Team,
            _ => Access::Everyone,
        }
    }

    #[inline]
    pub fn is_avatar_or_ancestor(&self, slot: Slot, entities: &Entities) -> bool {
        let is_parent = entities.placement(slot).nature.contains(Nature::PARENT);
        let under = |avatar| entities.lineage(avatar).any(|ancestor| ancestor == slot);
        let avatars = self.avatars();
        avatars.contains(&Some(slot)) || (is_parent && avatars.into_iter().flatten().any(under))
    }

    /// The rule that keeps the entity itself secret from the viewer, if one does.
    #[inline]
    pub fn secrecy(&self, id: u64, slot: Slot, entities: &Entities) -> Option<Rule> {
        if self.hidden.covers(slot, entities) {
            return Some(Rule::Hidden);
        }
        let is_excluded = entities.placement(slot).nature.contains(Nature::RELATED)
            && !self.access(id, slot, entities).is_within(entities[slot].attributes.audience)
            && !self.revealed.covers(slot, entities);
        is_excluded.then_some(Rule::Audience)
    }

    /// Whether neither the entity nor an ancestor is secret from the viewer.
    pub(super) fn may_locate(&self, id: u64, slot: Slot, entities: &Entities) -> bool {
        let mut lineage =
            entities.lineage(slot).take_while(|&slot| !self.is_avatar_or_ancestor(slot, entities));
        lineage.all(|slot| self.secrecy(id, slot, entities).is_none())
    }
}
