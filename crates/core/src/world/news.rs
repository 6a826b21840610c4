//! What happened in this step that each viewer must be asked about, one by one.

use std::ops::Range;

use foldhash::HashMap;
use viewcast_proto as proto;
use viewcast_wire::{Record, Slot, UpAxis};

use super::entity::{Access, Change, Nature};
use super::grid::Grid;
use super::{Entities, Segment, Segments};

#[derive(Debug, Clone)]
pub(crate) struct Event {
    pub slot: Slot,
    pub audience: Option<Access>,
    /// The segment that the tick has it in, or the nearest in which its entity can be sent.
    segment: Segment,
    record: Range<usize>,
}

impl Event {
    /// Clients get a step's events in this order.
    pub fn order(&self) -> (Segment, usize) {
        (self.segment, self.record.start)
    }
}

/// What a tick had for one viewer alone.
#[derive(Debug, Default)]
pub(crate) struct Mail {
    pub input_acks: Vec<proto::InputAck>,
    pub messages: Vec<proto::ViewerMessage>,
    /// The viewer was removed. Whatever its id is given afterwards is for someone else.
    pub removed: bool,
}

pub(crate) struct News {
    /// By slot, then in order.
    events: Vec<Event>,
    event_records: Vec<u8>,
    /// (root, entity) for each entity that has events and a root in `event_grid`, sorted.
    event_sources: Vec<(Slot, Slot)>,
    /// By viewer id.
    pub mail: HashMap<u64, Mail>,
    /// Entities that have events or are removed, in order of slot.
    pub eventful: Vec<Slot>,
    /// Entities that were stirred or have a child that was, in order of slot.
    pub stirred: Vec<Slot>,
    /// The stirred roots that are seen by range.
    pub stirred_grid: Grid,
    /// The stirred roots that are seen from everywhere.
    pub stirred_everywhere: Vec<Slot>,
    /// The roots, seen by range, of the entities that have events.
    pub event_grid: Grid,
}

impl News {
    pub const EVENTFUL: Change = Change::EVENTS.union(Change::REMOVED);
    pub const STIRRED: Change = Change::STIRRED.union(Change::CHILD_STIRRED);

    pub fn new(up_axis: UpAxis) -> Self {
        Self {
            events: Vec::new(),
            event_records: Vec::new(),
            event_sources: Vec::new(),
            mail: HashMap::default(),
            eventful: Vec::new(),
            stirred: Vec::new(),
            stirred_grid: Grid::new(up_axis),
            stirred_everywhere: Vec::new(),
            event_grid: Grid::new(up_axis),
        }
    }

    pub(super) fn add_event(
        &mut self,
        slot: Slot,
        audience: Option<Access>,
        event: &proto::GameEvent,
        segment: Segment,
    ) {
        let start = self.event_records.len();
        Record::Event { slot, kind: event.kind, data: &event.data }.encode(&mut self.event_records);
        self.events.push(Event {
            slot,
            audience,
            segment,
            record: start..self.event_records.len(),
        });
    }

    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn events_of(&self, slot: Slot) -> impl Iterator<Item = &Event> {
        let first = self.events.partition_point(|event| event.slot < slot);
        self.events[first..].iter().take_while(move |event| event.slot == slot)
    }

    /// The root and those of its descendants that have events.
    pub fn event_sources(&self, root: Slot) -> impl Iterator<Item = Slot> {
        let from = &self.event_sources[self.event_sources.partition_point(|&(at, _)| at < root)..];
        from.iter().take_while(move |&&(at, _)| at == root).map(|&(_, source)| source)
    }

    pub fn record(&self, event: &Event) -> &[u8] {
        &self.event_records[event.record.clone()]
    }

    /// In order of id.
    pub fn removed_viewers(&self) -> Vec<u64> {
        let removed = self.mail.iter().filter(|(_, mail)| mail.removed);
        let mut ids: Vec<u64> = removed.map(|(&id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    /// Indexes the step's changes, once the whole tick has applied.
    pub(super) fn collect(&mut self, entities: &mut Entities) {
        self.index_events(entities);
        for index in 0..entities.changed.len() {
            let slot = entities.changed[index];
            if !entities.has(slot, Change::STIRRED) {
                continue;
            }
            let placement = entities.placement(slot);
            if placement.nature.is_spatial() {
                self.stirred_grid.insert(slot, placement, placement.range);
            } else if placement.nature.contains(Nature::EVERYWHERE) {
                self.stirred_everywhere.push(slot);
            } else if let Some(parent) = entities[slot].parent {
                entities.mark(parent, Change::CHILD_STIRRED);
            }
        }
        for (list, changes) in
            [(&mut self.eventful, Self::EVENTFUL), (&mut self.stirred, Self::STIRRED)]
        {
            list.extend(entities.changed.iter().filter(|&&slot| entities.has(slot, changes)));
            list.sort_unstable();
        }
    }

    fn index_events(&mut self, entities: &Entities) {
        self.events.sort_by_key(|event| event.slot);
        for events in self.events.chunk_by_mut(|event, next| event.slot == next.slot) {
            let slot = events[0].slot;
            let Some(root) = entities.root(slot) else { continue };
            let Segments { first, last } = entities.segments(slot);
            events.iter_mut().for_each(|event| event.segment = event.segment.max(first).min(last));
            let placement = entities.placement(root);
            if placement.nature.is_spatial() {
                self.event_grid.insert(root, placement, placement.range);
                self.event_sources.push((root, slot));
            }
        }
        self.event_sources.sort_unstable();
    }

    pub(super) fn clear(&mut self) {
        self.events.clear();
        self.event_sources.clear();
        self.event_records.clear();
        self.mail.clear();
        self.eventful.clear();
        self.stirred.clear();
        self.stirred_grid.clear();
        self.event_grid.clear();
        self.stirred_everywhere.clear();
    }
}
