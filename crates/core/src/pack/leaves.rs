//! Takes entities from a client, and orders those leaves with the events around them.

use std::cmp::Reverse;

use viewcast_wire::{Handle, LeaveReason};

use super::PackInput;
use super::events::EventQueue;
use super::state::{StateWriter, Urgency};
use crate::ids::Slot;
use crate::view::View;
use crate::world::{DirtyFlags, Segment, Segments};

/// The entities in one view that this revision removes.
#[derive(Default)]
pub(super) struct LeaveQueue {
    /// Those whose removal the viewer sees. The `ViewDiff` has the others.
    removed: Vec<Slot>,
    /// Those that must leave before an id is reused, each with its last segment.
    replaced: Vec<(Segment, Slot)>,
    /// Working memory.
    by_handle: Vec<(Option<Handle>, Slot)>,
    indexes: [Vec<usize>; 2],
}

impl LeaveQueue {
    #[inline]
    pub fn add(&mut self, slot: Slot, &PackInput { relevance, diff, .. }: &PackInput<'_>) {
        if relevance.entities.has(slot, DirtyFlags::REMOVED) {
            self.removed.extend((!diff.is_leaving(slot)).then_some(slot));
            let last = relevance.entities.segments(slot).last;
            self.replaced.extend((last != Segments::ALL.last).then_some((last, slot)));
        }
    }

    /// Sends each event after its entity's enter and, if the budget allows, after its state.
    #[inline]
    pub fn send_events(&mut self, events: &mut EventQueue, state: &mut StateWriter<'_, '_>) {
        let (entities, diff) = (state.input.relevance.entities, state.input.diff);
        // The next to leave goes last. Children leave first, so that they get their last state.
        let depth = |slot| entities.ancestry(slot).count();
        let order = |&(last, slot): &_| (Reverse(last), depth(slot), handle(slot, state.view));
        self.replaced.sort_unstable_by_key(order);
        for index in 0..events.sort() {
            if let Some(slot) = events.source(index).filter(|&slot| !diff.is_leaving(slot)) {
                self.advance_to(entities.segments(slot).first, events, state);
                // The entity may just have left with its old parent, and sent its events then.
                if events.source(index).is_some() {
                    state.send_before_event(slot);
                }
            }
            events.send(index, state);
        }
    }

    /// Frees the ids that are reused up to `segment`, so that the new entities can enter.
    fn advance_to(&mut self, segment: Segment, events: &mut EventQueue, state: &mut StateWriter) {
        while let Some((last, slot)) = self.replaced.pop_if(|(last, _)| *last < segment) {
            state.segment = last;
            state.send_last_state(slot);
            leave_with_descendants(slot, events, state);
        }
        state.segment = state.segment.max(segment);
    }

    /// Removed and unseen entities leave together in order of handle, so that the order does not
    /// tell hiding from leaving range.
    #[inline]
    pub fn send_all(&mut self, events: &mut EventQueue, state: &mut StateWriter<'_, '_>) {
        let going = &mut self.removed;
        going.extend_from_slice(&state.input.diff.leaving);
        if !going.is_empty() {
            self.by_handle.clear();
            self.by_handle.extend(going.iter().map(|&slot| (handle(slot, state.view), slot)));
            self.by_handle.sort_unstable();
            self.by_handle.iter().for_each(|&(_, slot)| state.send_last_state(slot));
            self.by_handle
                .iter()
                .for_each(|&(_, slot)| leave_with_descendants(slot, events, state));
            going.sort_unstable();
            state.view.dismiss(going, &mut self.indexes);
            going.clear();
        }
        self.replaced.clear();
        events.clear();
        state.segment = Segment::MAX;
    }
}

/// Whatever the client gets in some order goes by handle, as slots depend on what it may not see.
fn handle(slot: Slot, view: &View) -> Option<Handle> {
    view.get(slot).map(|entry| entry.handle)
}

fn add_children(parent: Slot, view: &View, list: &mut Vec<Slot>) {
    let first = list.len();
    list.extend(view.children_of(parent));
    list[first..].sort_by_cached_key(|&child| handle(child, view));
}

/// A descendant that has changed parent stays, if the client can be told its new parent now.
fn leave_with_descendants(slot: Slot, events: &mut EventQueue, state: &mut StateWriter<'_, '_>) {
    let &PackInput { relevance, diff, .. } = state.input;
    let is_removed = |slot| relevance.entities.has(slot, DirtyFlags::REMOVED);
    let mut descendants: Vec<Slot> = Vec::new();
    add_children(slot, state.view, &mut descendants);
    let mut next = 0;
    while let Some(&child) = descendants.get(next) {
        let is_own = relevance.is_avatar_or_ancestor(child);
        let urgency = if is_own { Urgency::Urgent } else { Urgency::Budgeted };
        if !diff.is_leaving(child) && !is_removed(child) && state.send(child, urgency) {
            descendants.swap_remove(next);
        } else {
            add_children(child, state.view, &mut descendants);
            next += 1;
        }
    }
    for slot in descendants.into_iter().rev().chain([slot]) {
        let entered =
            state.view.index_of(slot).filter(|&at| state.view.entries()[at].has_entered());
        if let Some(index) = entered {
            events.send_all_of(slot, state);
            let sees_removal = is_removed(slot) && !diff.is_leaving(slot);
            let reason = if sees_removal { LeaveReason::Removed } else { LeaveReason::OutOfView };
            state.send_leave(index, reason);
        }
    }
}
