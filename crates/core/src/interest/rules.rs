//! The rule table: what one viewer may see of one entity, budgets aside.

use std::sync::LazyLock;

use viewcast_proto::Rule;
use viewcast_wire::Slot;

use super::stable_hash;
use crate::policy::Policy;
use crate::world::{Access, Entities, Event, Grid, Nature, Placement, Viewer, World};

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
        distance: f32,
        score: f32,
        same_party: bool,
    },
}

/// An entity against the range rule, and its score without the terms for groups.
pub(super) struct Measure {
    pub in_range: bool,
    pub distance: f32,
    pub score: f32,
}

/// The world from one viewer's side, in the present step.
pub(crate) struct Sight<'a> {
    pub world: &'a World,
    pub entities: &'a Entities,
    pub policy: &'a Policy,
    pub viewer: &'a Viewer,
    pub declared: bool,
    id: u64,
    pub range_scale: f64,
    /// Copies of what `measure` needs, which the compiler can keep in registers.
    eye: [f64; 3],
    space: u64,
    /// What multiplies a range: for entering, and for staying.
    reach_scales: [f64; 2],
    proximity_weight: f32,
}

impl<'a> Sight<'a> {
    /// `hint` is for [`World::viewer`].
    #[inline]
    pub fn new(world: &'a World, id: u64, hint: &mut usize) -> Self {
        let removed = world.news.mail.get(&id).is_some_and(|mail| mail.removed);
        let declared = world.viewer(id, hint).filter(|_| !removed);
        let (viewer, entities) = (declared.unwrap_or_else(|| &UNDECLARED), &world.entities);
        let policy = &world.declaration.policy;
        let range_scale = viewer.settings.range_scale.unwrap_or(1.0);
        Self {
            world,
            entities,
            policy,
            viewer,
            declared: declared.is_some(),
            id,
            range_scale,
            // Nothing is in range of NaN.
            eye: viewer.eye.position.unwrap_or([f64::NAN; 3]),
            space: viewer.eye.space,
            reach_scales: [range_scale, range_scale * policy.range_hysteresis],
            proximity_weight: policy.proximity_weight as f32,
        }
    }

    /// `held` is whether the client has the entity, which earns it the hysteresis.
    #[inline]
    pub fn judge(&self, slot: Slot, held: bool) -> Verdict {
        let (viewer, entities) = (self.viewer, self.entities);
        let placement = entities.placement(slot);
        if self.is_avatar_or_ancestor(slot) {
            return Verdict::Seen(Rule::Avatar);
        }
        if let Some(rule) = viewer.secrecy(self.id, slot, entities) {
            return Verdict::Unseen(rule);
        }
        if placement.nature.contains(Nature::CHILD) {
            return entities
                .root(slot)
                .map_or(Verdict::Unseen(Rule::Parent), |_| Verdict::AsParent);
        }
        if placement.nature.contains(Nature::EVERYWHERE) {
            return if self.declared {
                Verdict::Seen(Rule::Everywhere)
            } else {
                Verdict::Unseen(Rule::Hidden)
            };
        }
        if placement.space != viewer.eye.space {
            return Verdict::Unseen(Rule::Space);
        }
        if viewer.pinned.covers(slot, entities) || viewer.followed.covers(slot, entities) {
            return Verdict::Seen(Rule::Pinned);
        }
        let Measure { in_range, distance, mut score } = self.measure(placement, held);
        if !in_range || !placement.nature.contains(Nature::HAS_POSITION) {
            return Verdict::Unseen(Rule::Range);
        }
        let mut same_party = false;
        if placement.nature.contains(Nature::RELATED) {
            let relations = &entities[slot].attributes.relations;
            same_party = shared(relations.party, viewer.body.party);
            let same_guild = shared(relations.guild, viewer.body.guild);
            score += f32::from(same_party) * self.policy.party_weight as f32;
            score += f32::from(same_guild) * self.policy.guild_weight as f32;
        }
        Verdict::InRange { distance, score, same_party }
    }

    /// Whether `measure` is all there is to judging the entity, unless the viewer's lists name it.
    #[inline]
    pub(super) fn is_plain(&self, placement: &Placement) -> bool {
        (placement.nature == Nature::PLAIN) & (placement.space == self.space)
    }

    #[inline]
    pub(super) fn measure(&self, placement: &Placement, held: bool) -> Measure {
        let squared = placement.distance_squared(self.eye);
        let reach = placement.range * self.reach_scales[usize::from(held)];
        let distance = (squared as f32).sqrt();
        let share = distance / self.range(placement) as f32;
        let nearness = if share < 1.0 { 1.0 - share } else { 0.0 };
        let score = self.proximity_weight * nearness + placement.bonus;
        Measure { in_range: squared <= reach * reach, distance, score }
    }

    /// Which of the entity's blocks and events the viewer may have.
    #[inline]
    pub fn access(&self, slot: Slot) -> Access {
        self.viewer.access(self.id, slot, self.entities)
    }

    /// As `access`, but the least that gives the same blocks.
    #[inline]
    pub fn block_access(&self, slot: Slot) -> Access {
        if self.world.declaration.has_restricted_blocks() {
            self.access(slot)
        } else {
            Access::Everyone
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

    /// The entity's events in this step whose audience includes the viewer.
    pub fn events_of(&self, slot: Slot) -> impl Iterator<Item = &'a Event> {
        let access = self.access(slot);
        self.world.news.events_of(slot).filter(move |event| access.is_within(event.audience))
    }

    /// Visits the grid's entities that may be in range: none for a viewer without a position.
    #[inline]
    pub fn near(&self, grid: &Grid, visit: impl FnMut(&[Slot])) {
        if let Some(position) = self.viewer.eye.position {
            grid.near(self.space, position, self.range_scale, visit);
        }
    }

    /// How many entities a whole pass would have to sift.
    pub fn count_nearby(&self) -> usize {
        let mut count = 0;
        self.near(&self.entities.grid, |slots| count += slots.len());
        count
    }

    /// Whether this step has an event for the viewer from a root in the event grid, or from a
    /// descendant that is seen with it.
    pub fn hears_from(&self, root: Slot) -> bool {
        self.world.news.event_sources(root).any(|source| {
            let mut below = self.entities.lineage(source).take_while(|&slot| slot != root);
            self.events_of(source).next().is_some()
                && below.all(|slot| self.judge(slot, false) == Verdict::AsParent)
        })
    }

    /// The roots that may be seen whatever their distance, and the avatar's lineage.
    pub fn exempt_from_range(&self) -> impl Iterator<Item = Slot> {
        let (viewer, entities) = (self.viewer, self.entities);
        let own =
            viewer.avatars().into_iter().flatten().flat_map(|avatar| entities.lineage(avatar));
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

    /// The viewer's own byte budget, or else the policy's. 0 is unlimited.
    #[inline]
    pub fn bytes_per_second(&self) -> u32 {
        self.viewer.settings.bytes_per_second.unwrap_or(self.policy.bytes_per_second)
    }

    /// Differs between viewers, or most of a crowd on one tile would be seen by no one.
    pub fn tie_breaker(&self, slot: Slot) -> u32 {
        let mixed = self.entities.placement(slot).tie_breaker ^ stable_hash(!self.id);
        let mixed = mixed.wrapping_mul(0x85eb_ca6b);
        (mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35)
    }

    #[inline]
    pub fn is_avatar_or_ancestor(&self, slot: Slot) -> bool {
        self.viewer.is_avatar_or_ancestor(slot, self.entities)
    }
}

fn shared(group: Option<u64>, other: Option<u64>) -> bool {
    group.is_some() && group == other
}
