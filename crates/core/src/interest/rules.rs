//! The rule table: what one viewer may see of one entity, budgets aside.

use std::sync::LazyLock;

use viewcast_proto::Rule;
use viewcast_wire::Slot;

use super::stable_hash;
use crate::policy::Policy;
use crate::world::{Access, Entities, Nature, Placement, Viewer, World};

/// Stands in for a viewer that the game has not declared.
static UNDECLARED: LazyLock<Viewer> = LazyLock::new(Viewer::default);

/// The first rule that applies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Seen(Rule),
    Unseen(Rule),
    /// A child whose ancestors all exist.
    AsParent,
    /// Seen if in the viewer's party, or if its rank is within budget.
    InRange {
        distance: f64,
        score: f64,
        same_party: bool,
    },
}

/// The world from one viewer's side, in the present step.
pub(crate) struct Sight<'a> {
    pub world: &'a World,
    pub entities: &'a Entities,
    pub policy: &'a Policy,
    pub viewer: &'a Viewer,
    pub declared: bool,
    id: u64,
    /// The avatar, and one removed in this step.
    avatars: [Option<Slot>; 2],
    pub range_scale: f64,
    salt: u32,
}

impl<'a> Sight<'a> {
    pub fn new(world: &'a World, id: u64) -> Self {
        let removed = world.news.mail.get(&id).is_some_and(|mail| mail.removed);
        let declared = world.viewers.get(&id).filter(|_| !removed);
        let (viewer, entities) = (declared.unwrap_or_else(|| &UNDECLARED), &world.entities);
        let former = viewer.avatar.removed().find(|&slot| entities.root(slot).is_some());
        Self {
            world,
            entities,
            policy: &world.declaration.policy,
            viewer,
            declared: declared.is_some(),
            id,
            avatars: [viewer.avatar_slot, former],
            range_scale: viewer.settings.range_scale.unwrap_or(1.0),
            salt: stable_hash(!id),
        }
    }

    /// `held` is whether the client has the entity, which earns it the hysteresis.
    #[inline]
    pub fn judge(&self, slot: Slot, held: bool) -> Verdict {
        let (viewer, entities) = (self.viewer, self.entities);
        let placement = entities.placement(slot);
        if self.is_avatar(slot) || self.carries_avatar(slot, placement) {
            return Verdict::Seen(Rule::Avatar);
        }
        if !viewer.hidden.is_empty() && viewer.hidden.binary_search(&entities[slot].id).is_ok() {
            return Verdict::Unseen(Rule::Hidden);
        }
        if placement.nature.contains(Nature::RELATED)
            && !self.access(slot).is_within(entities[slot].attributes.audience)
            && !viewer.revealed.covers(slot, entities)
        {
            return Verdict::Unseen(Rule::Audience);
        }
        if placement.nature.contains(Nature::CHILD) {
            return entities
                .root(slot)
                .map_or(Verdict::Unseen(Rule::Parent), |_| Verdict::AsParent);
        }
        if placement.nature.contains(Nature::EVERYWHERE) {
            return Verdict::Seen(Rule::Everywhere);
        }
        if placement.space != viewer.eye.space {
            return Verdict::Unseen(Rule::Space);
        }
        if viewer.pinned.covers(slot, entities) || viewer.followed.covers(slot, entities) {
            return Verdict::Seen(Rule::Pinned);
        }
        let range = self.range(placement);
        let reach = if held { range * self.policy.range_hysteresis } else { range };
        match self.distance_squared(placement) {
            Some(squared) if squared <= reach * reach => self.score(slot, squared.sqrt(), range),
            _ => Verdict::Unseen(Rule::Range),
        }
    }

    #[inline]
    fn score(&self, slot: Slot, distance: f64, range: f64) -> Verdict {
        let (placement, policy, body) =
            (self.entities.placement(slot), self.policy, &self.viewer.body);
        let mut score = policy.proximity_weight * (1.0 - (distance / range).min(1.0));
        score += f64::from(placement.priority);
        if placement.nature.contains(Nature::IN_COMBAT) {
            score += policy.combat_weight;
        }
        let mut same_party = false;
        if placement.nature.contains(Nature::RELATED) {
            let relations = &self.entities[slot].attributes.relations;
            same_party = shared(relations.party, body.party);
            score += f64::from(same_party) * policy.party_weight;
            score += f64::from(shared(relations.guild, body.guild)) * policy.guild_weight;
        }
        Verdict::InRange { distance, score, same_party }
    }

    /// Which of the entity's blocks and events the viewer may have.
    #[inline]
    pub fn access(&self, slot: Slot) -> Access {
        if self.is_avatar(slot) {
            return Access::Owner;
        }
        if !self.entities.placement(slot).nature.contains(Nature::RELATED) {
            return Access::Everyone;
        }
        match &self.entities[slot].attributes.relations {
            relations if relations.owner == Some(self.id) => Access::Owner,
            relations if shared(relations.team, self.viewer.team()) => Access::Team,
            _ => Access::Everyone,
        }
    }

    /// Whether nothing but range or a budget stands between the viewer and the entity.
    pub fn is_permitted(&self, slot: Slot) -> bool {
        let mut verdicts = self.entities.lineage(slot).map(|slot| self.judge(slot, true));
        match verdicts.find(|&verdict| verdict != Verdict::AsParent) {
            Some(Verdict::Unseen(rule)) => self.declared && rule == Rule::Range,
            verdict => self.declared && verdict.is_some(),
        }
    }

    /// The roots that may be seen whatever their distance, and the avatar's lineage.
    pub fn exempt_from_range(&self) -> impl Iterator<Item = Slot> {
        let (viewer, entities) = (self.viewer, self.entities);
        let own = self.avatars.into_iter().flatten().flat_map(|avatar| entities.lineage(avatar));
        own.chain(viewer.pinned.slots(entities)).chain(viewer.followed.slots(entities))
    }

    #[inline]
    pub fn range(&self, placement: &Placement) -> f64 {
        placement.range * self.range_scale
    }

    #[inline]
    pub fn distance_squared(&self, placement: &Placement) -> Option<f64> {
        let eye = self.viewer.eye.position?;
        placement.nature.contains(Nature::HAS_POSITION).then(|| placement.distance_squared(eye))
    }

    /// Differs between viewers, or most of a crowd on one tile would be seen by no one.
    #[inline]
    pub fn tie_breaker(&self, placement: &Placement) -> u32 {
        let mixed = (placement.tie_breaker ^ self.salt).wrapping_mul(0x85eb_ca6b);
        (mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35)
    }

    #[inline]
    fn is_avatar(&self, slot: Slot) -> bool {
        self.avatars.contains(&Some(slot))
    }

    #[inline]
    fn carries_avatar(&self, slot: Slot, placement: &Placement) -> bool {
        let under = |avatar| self.entities.lineage(avatar).any(|ancestor| ancestor == slot);
        placement.nature.contains(Nature::PARENT) && self.avatars.into_iter().flatten().any(under)
    }
}

fn shared(group: Option<u64>, other: Option<u64>) -> bool {
    group.is_some() && group == other
}
