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
    by_handle: Vec<(Handle, u32)>,
    indexes: Vec<usize>,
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
            if let Some(index) = state.view.index_of(slot) {
                leave_with_descendants(index, events, state);
            }
        }
        state.segment = state.segment.max(segment);
    }

    /// Removed and unseen entities leave together in order of handle, so that the order does not
    /// tell hiding from leaving range.
    #[inline]
    pub fn send_all(&mut self, events: &mut EventQueue, state: &mut StateWriter<'_, '_>) {
        if !(self.removed.is_empty() && state.input.diff.leaving.is_empty()) {
            self.send_leaves(events, state);
        }
        self.replaced.clear();
        events.clear();
        state.segment = Segment::MAX;
    }

    fn send_leaves(&mut self, events: &mut EventQueue, state: &mut StateWriter<'_, '_>) {
        let Self { removed, by_handle, indexes, .. } = self;
        let going = removed.iter().chain(&state.input.diff.leaving);
        indexes.clear();
        indexes.extend(going.filter_map(|&slot| state.view.index_of(slot)));
        indexes.sort_unstable();
        by_handle.clear();
        by_handle.extend(indexes.iter().map(|&at| (state.view.entries()[at].handle, at as u32)));
        by_handle.sort_unstable_by_key(|&(handle, _)| handle);
        for &(_, at) in by_handle.iter().filter(|_| !removed.is_empty()) {
            state.send_last_state(state.view.entries()[at as usize].slot);
        }
        by_handle.iter().for_each(|&(_, at)| leave_with_descendants(at as usize, events, state));
        state.view.dismiss(indexes);
        removed.clear();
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

#[inline]
fn leave_with_descendants(index: usize, events: &mut EventQueue, state: &mut StateWriter<'_, '_>) {
    if state.view.has_children() {
        for slot in leaving_descendants(state.view.entries()[index].slot, state).into_iter().rev() {
            if let Some(index) = state.view.index_of(slot) {
                leave(index, events, state);
            }
        }
    }
    leave(index, events, state);
}

/// Lists parents before their children. A descendant that has changed parent stays, if the client
/// can be told its new parent now.
fn leaving_descendants(slot: Slot, state: &mut StateWriter<'_, '_>) -> Vec<Slot> {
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
    descendants
}

#[inline]
fn leave(index: usize, events: &mut EventQueue, state: &mut StateWriter<'_, '_>) {
    let &PackInput { relevance, diff, .. } = state.input;
    let entry = state.view.entries()[index];
    if entry.has_entered() {
        let has = |flags| relevance.entities.has(entry.slot, flags);
        if has(DirtyFlags::EVENTS) {
            events.send_all_of(entry.slot, state);
        }
        let sees_removal = has(DirtyFlags::REMOVED) && !diff.is_leaving(entry.slot);
        let reason = if sees_removal { LeaveReason::Removed } else { LeaveReason::OutOfView };
        state.send_leave(index, reason);
    }
}
