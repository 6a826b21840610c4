//! Ids that pass from one entity to another within a step.
//!
//! A client can have only one entity with an id. So the holders take turns, oldest first: each
//! enters, has its events and leaves before the next can enter. In other steps all this is empty.

use std::collections::VecDeque;

use foldhash::HashMap;
use viewcast_wire::Slot;

use super::Packer;
use super::state::Urgency;
use crate::view::Pair;

/// One viewer's reused ids, from when its news is collected until its leaves are sent.
#[derive(Default)]
pub(super) struct Reuse {
    /// For each id that has a superseded holder in view, the holder that the client has.
    held: HashMap<u64, Option<Slot>>,
    /// For each such id, the removed holders that must still enter for their events, in order.
    unheard: HashMap<u64, VecDeque<Slot>>,
}

impl Reuse {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn note_predecessor(&mut self, id: u64, pair: &Pair) {
        let held = self.held.entry(id).or_default();
        *held = held.or(pair.is_held().then_some(pair.slot));
    }

    /// A predecessor's events must be noted in their order.
    pub fn note_event(&mut self, id: u64, slot: Slot) {
        let holders = self.unheard.entry(id).or_default();
        if holders.back() != Some(&slot) {
            holders.push_back(slot);
        }
    }

    pub fn clear(&mut self) {
        self.held.clear();
        self.unheard.clear();
    }
}

impl Packer<'_> {
    /// Makes way for an entity whose id the client may have for another. Returns whether it can enter.
    pub(super) fn take_over_id(&mut self, slot: Slot) -> bool {
        let entities = self.sight.entities;
        self.enter_predecessors(slot);
        let Some(&held) = self.work.reuse.held.get(&entities[slot].id) else { return true };
        if let Some(other) = held.filter(|&other| self.holds(other)) {
            if !entities.is_superseded(other) {
                return false;
            }
            self.send_last_state(other);
            self.leave_with_descendants(other);
        }
        self.work.reuse.held.insert(entities[slot].id, Some(slot));
        entities.parent(slot).is_none_or(|parent| self.holds(parent))
    }

    /// A child's event can call for an id's new holder before an earlier one has had its events.
    fn enter_predecessors(&mut self, slot: Slot) {
        let id = self.sight.entities[slot].id;
        let Some(mut holders) = self.work.reuse.unheard.remove(&id) else { return };
        while let Some(earlier) = holders.pop_front().filter(|&holder| holder != slot) {
            if !self.holds(earlier) && !self.is_leaving(earlier) {
                self.bring_up_to_date(earlier, Urgency::Urgent);
            }
        }
        self.work.reuse.unheard.insert(id, holders);
    }

    /// Whether it or an ancestor must first take its id over from another entity.
    pub(super) fn has_reused_lineage(&self, slot: Slot) -> bool {
        let (entities, reused_ids) = (self.sight.entities, &self.work.reuse.held);
        let must_take_over =
            |slot| reused_ids.contains_key(&entities[slot].id) && !self.holds(slot);
        !reused_ids.is_empty() && entities.lineage(slot).any(must_take_over)
    }
}
