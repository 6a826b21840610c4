//! Sorts an entity update's values into those that are taken and those that are refused.
//! A refusal is reported, and never shows anything more widely than was asked.

use std::fmt::Display;

use viewcast_proto::{self as proto, entity_update};
use viewcast_wire::{MAX_COORDINATE, PackedRotation, Precision, Rotation, Slot};

use super::World;
use super::entity::{Access, Attributes, Change};
use super::rejections::Rejections;
use super::tombstones::is_deliberate;
use crate::policy::MAX_DISTANCE;

pub(super) const BAD_ROTATION: &str = "not finite, or a quaternion of no length";
const LEAVING: &str =
    "relations replaces all of them, so repeat parent, or give a position to leave it";

#[derive(Debug, thiserror::Error)]
#[error("{position:?} must be finite and within ±{limit:.3e}")]
pub(super) struct OutOfBounds {
    position: [f64; 3],
    limit: f64,
}

/// Passes on a position that frames can carry.
#[inline]
pub(super) fn check_position(
    position: [f64; 3],
    precision: Precision,
) -> Result<[f64; 3], OutOfBounds> {
    // Two steps short, so that rounding cannot carry it over.
    let limit = (MAX_COORDINATE - 2) as f64 * precision.0;
    let fits = position.iter().all(|at| at.abs() <= limit);
    fits.then_some(position).ok_or(OutOfBounds { position, limit })
}

/// `None` is nobody.
pub(super) fn audience(
    id: u64,
    field: &str,
    audience: i32,
    rejections: &mut Rejections,
) -> Option<Access> {
    let needed = Access::needed_for(audience);
    if needed.is_none() {
        let reason = format_args!("{audience} is not EVERYONE, TEAM or OWNER, so it means nobody");
        rejections.entity(id, field, reason);
    }
    needed
}

/// What becomes of an entity's link to its parent.
#[derive(Clone, Copy)]
pub(super) enum Parent {
    Kept,
    /// It is to whatever now has the id in `relations.parent`.
    Named,
    /// Neither the new parent nor the old one is possible.
    Lost,
}

/// What an update comes to. A position or rotation that is `None` was absent or refused.
pub(super) struct Values {
    pub attributes: Attributes,
    pub parent: Parent,
    pub position: Option<[f64; 3]>,
    pub rotation: Option<PackedRotation>,
    /// The position was refused, and the old one belongs to another space or to a parent.
    pub is_displaced: bool,
}

/// Checks one update.
pub(super) struct Checker<'a> {
    pub world: &'a World,
    pub update: &'a proto::EntityUpdate,
    pub rejections: &'a mut Rejections,
    pub full: bool,
    /// The entity and its attributes, if it exists. A refused value keeps the one here.
    pub slot: Option<Slot>,
    pub previous: Option<Attributes>,
    /// What absent fields take, if the entity is built from nothing.
    pub afresh: Option<Attributes>,
}

impl Checker<'_> {
    /// If the entity cannot be created, the error is the attributes that were asked for it.
    pub fn check(mut self) -> Result<Values, Attributes> {
        let (update, declaration) = (self.update, &self.world.declaration);
        let mut attributes = self.attributes()?;
        let class = declaration.class_index(attributes.class).unwrap_or(0);
        let needs_position = !declaration.classes[class].everywhere;
        if needs_position && self.afresh.is_some() && update.position.is_none() {
            match self.previous {
                Some(_) => self.reject("position", "a full tick needs one; the entity was removed"),
                None => self.refuse_spawn("position", "a new entity needs one"),
            }
            return Err(attributes);
        }
        let (parent, parent_is_refused) = self.parent(&mut attributes).ok_or(attributes)?;
        let given = update.position.filter(|_| !parent_is_refused);
        let position = match given
            .map(|at| check_position([at.x, at.y, at.z], declaration.precision))
        {
            Some(Err(reason)) if needs_position && self.previous.is_none() => {
                self.refuse_spawn("position", reason);
                return Err(attributes);
            }
            checked => checked.and_then(|at| at.map_err(|why| self.reject("position", why)).ok()),
        };
        let was_elsewhere =
            |old: Attributes| old.space != attributes.space || old.relations.parent.is_some();
        let is_displaced = update.position.is_some()
            && position.is_none()
            && attributes.relations.parent.is_none()
            && self.previous.is_some_and(was_elsewhere);
        Ok(Values { attributes, parent, position, rotation: self.rotation(), is_displaced })
    }

    fn attributes(&mut self) -> Result<Attributes, Attributes> {
        let update = self.update;
        let kept = self.previous.or(self.afresh).unwrap_or_default();
        let base = self.afresh.unwrap_or(kept);
        let undeclared =
            update.class_id.filter(|&id| self.world.declaration.class_index(id).is_none());
        if let Some(class) = undeclared {
            let reason = format_args!("class {class} is not declared");
            match self.previous {
                Some(_) => self.reject("class_id", reason),
                None => self.refuse_spawn("class_id", reason),
            }
        }
        let priority = match update.priority {
            Some(priority) if !priority.is_finite() => {
                self.reject("priority", format_args!("{priority} is not finite"));
                kept.priority
            }
            priority => priority.unwrap_or(base.priority),
        };
        let range = match update.range {
            Some(range) if !(0.0..=MAX_DISTANCE).contains(&range) => {
                self.reject("range", format_args!("{range:?} must be from 0 to {MAX_DISTANCE:e}"));
                kept.range
            }
            Some(range) => (range > 0.0).then_some(range),
            None => base.range,
        };
        let checked = |value| audience(update.id, "audience", value, self.rejections);
        let attributes = Attributes {
            class: undeclared.map_or(update.class_id.unwrap_or(base.class), |_| kept.class),
            audience: update.audience.map_or(base.audience, checked),
            space: update.space.unwrap_or(base.space),
            relations: update.relations.unwrap_or(base.relations),
            range,
            in_combat: update.in_combat.unwrap_or(base.in_combat),
            priority,
        };
        if undeclared.is_some() && self.previous.is_none() {
            Err(attributes)
        } else {
            Ok(attributes)
        }
    }

    /// Puts the previous parent back if the new one is refused, and says whether it did.
    /// `None` for a new entity, which has none to go back to: as a root it would show too widely.
    fn parent(&mut self, attributes: &mut Attributes) -> Option<(Parent, bool)> {
        let (update, entities) = (self.update, &self.world.entities);
        let named = attributes.relations.parent;
        let before = self.previous.and_then(|previous| previous.relations.parent);
        // Repeating a parent's id, as any change of relations must, is not about its next holder.
        let names_it_anew = update.relations.is_some() && is_deliberate(update) && !update.remove;
        let is_kept = named == before && (named.is_none() || !names_it_anew);
        if is_kept {
            return Some((self.kept_parent(), false));
        }
        let verdict = match named {
            Some(id) => self.check_parent(id, entities.holder(id)),
            None if update.position.is_none() && self.afresh.is_none() => Err(LEAVING.into()),
            None => {
                attributes.space = self.space_when_leaving().unwrap_or(attributes.space);
                Ok(())
            }
        };
        let Err(reason) = verdict else { return Some((Parent::Named, false)) };
        let Some(previous) = self.previous else {
            self.refuse_spawn("relations.parent", reason);
            return None;
        };
        self.reject(
            "relations.parent",
            format_args!(
                "{reason}; the entity keeps its parent, and any position in this update is skipped"
            ),
        );
        attributes.relations.parent = before;
        // A wider audience was meant for the place that was refused.
        let audiences = previous.audience.zip(attributes.audience);
        attributes.audience = audiences.map(|(old, new)| old.max(new));
        Some((self.kept_parent(), true))
    }

    /// A child's own space meant nothing while it had a parent, so it stays in its root's.
    fn space_when_leaving(&self) -> Option<u64> {
        let entities = &self.world.entities;
        let slot = self.slot.filter(|_| self.afresh.is_none() && self.update.space.is_none())?;
        let mut lineage = entities.lineage(slot).map(|member| &entities[member].attributes);
        lineage.find(|member| member.relations.parent.is_none()).map(|root| root.space)
    }

    /// A full tick builds the hierarchy anew, so there even the old parent may be impossible.
    fn kept_parent(&self) -> Parent {
        let entities = &self.world.entities;
        let Some(slot) = self.slot.filter(|_| self.full) else { return Parent::Kept };
        match entities[slot].attributes.relations.parent {
            Some(id) if self.check_parent(id, entities[slot].parent).is_err() => Parent::Lost,
            _ => Parent::Kept,
        }
    }

    fn check_parent(&self, id: u64, parent: Option<Slot>) -> Result<(), String> {
        let entities = &self.world.entities;
        let counts = |slot| !self.full || entities.has(slot, Change::MENTIONED);
        // Checking a link again would walk all of the entity's descendants for nothing.
        let is_linked = |slot| counts(slot) && parent.is_some() && entities[slot].parent == parent;
        if self.slot.is_some_and(is_linked) {
            return Ok(());
        }
        entities.check_parent(self.update.id, (id, parent), &counts)
    }

    fn rotation(&mut self) -> Option<PackedRotation> {
        let (field, rotation) = match self.update.rotation? {
            entity_update::Rotation::Yaw(yaw) => ("yaw", Rotation::Yaw(yaw)),
            entity_update::Rotation::Orientation(q) => {
                ("orientation", Rotation::Orientation([q.x, q.y, q.z, q.w]))
            }
        };
        let packed = rotation.pack();
        if packed.is_none() {
            self.reject(field, BAD_ROTATION);
        }
        packed
    }

    fn refuse_spawn(&mut self, field: &str, reason: impl Display) {
        self.reject(field, format_args!("{reason}; the entity was not created"));
    }

    fn reject(&mut self, field: &str, reason: impl Display) {
        self.rejections.entity(self.update.id, field, reason);
    }
}
