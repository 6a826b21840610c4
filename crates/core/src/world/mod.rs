//! The world's state: entities and declared viewers. It depends only on the ticks applied,
//! never on who is connected.
//!
//! Time advances in steps. A step is a tick, a retune or a moment without ticks; it lasts until
//! [`World::end_step`], and until then removed entities are still here, so that their last
//! events can be routed.

mod blocks;
mod clock;
mod density;
mod edit_entities;
mod edit_motions;
mod edit_viewers;
mod entity;
mod export;
mod family;
mod grant;
mod grid;
mod hidden;
mod import;
mod incoming;
mod nearest;
mod news;
mod permission;
mod refused_spawns;
mod rejections;
mod removals;
mod reuse;
mod store;
mod tombstones;
mod validate;
mod values;
mod viewer;

use std::collections::VecDeque;
use std::sync::OnceLock;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use viewcast_proto as proto;

pub(crate) use clock::Clock;
pub(crate) use entity::{Access, Change, Nature, Placement, Spot};
pub(crate) use grid::Grid;
pub use import::History;
pub(crate) use incoming::Incoming;
pub(crate) use news::{Event, News};
pub(crate) use reuse::{Segment, Segments};
pub(crate) use store::Entities;
pub(crate) use viewer::{Standpoint, Viewer};

use crate::{Declaration, Error, Limits, Stats};
use density::Crowding;
use edit_entities::EntityEditor;
use edit_viewers::ViewerEditor;
use hidden::HiddenCounts;
use nearest::Avatars;
use refused_spawns::RefusedSpawns;
use rejections::Rejections;
use tombstones::Tombstones;

/// Counts a world's steps from 1. Tick numbers cannot serve: they have gaps, and may go back.
pub(crate) type Step = u64;

type Viewers = IndexMap<u64, Viewer, RandomState>;

pub(crate) struct World {
    pub declaration: Declaration,
    pub step: Step,
    /// `None` before the first tick.
    pub clock: Option<Clock>,
    pub entities: Entities,
    pub viewers: Viewers,
    /// The last step in which any viewer was changed or undeclared.
    viewers_changed: Step,
    pub news: News,
    hidden: HiddenCounts,
    refused_spawns: RefusedSpawns,
    tombstones: Tombstones,
    /// Built when first asked for after a step.
    avatars: OnceLock<Avatars>,
    crowding: Crowding,
    /// The latest ticks with their steps, oldest first.
    recent_ticks: VecDeque<(Step, u64)>,
    /// The next tick is a publisher's first.
    reopened: bool,
}

impl World {
    pub fn new(declaration: Declaration) -> Self {
        Self {
            step: 0,
            clock: None,
            entities: Entities::new(declaration.up_axis),
            viewers: IndexMap::default(),
            viewers_changed: 0,
            news: News::new(declaration.up_axis),
            hidden: HiddenCounts::default(),
            refused_spawns: RefusedSpawns::default(),
            tombstones: Tombstones::new(&declaration),
            avatars: OnceLock::new(),
            crowding: Crowding::default(),
            recent_ticks: VecDeque::new(),
            reopened: true,
            declaration,
        }
    }

    pub fn reopen(&mut self) {
        self.reopened = true;
    }

    /// Begins a step that applies one tick, or changes nothing and says why.
    pub fn apply(
        &mut self,
        parts: &[proto::Tick],
        limits: &Limits,
        stats: &mut Stats,
    ) -> Result<Vec<proto::Rejection>, Error> {
        self.validate(parts, limits)?;
        let full = self.is_full(&parts[0]);
        self.begin_step();
        let restarted = self.advance_clock(&parts[0]) && self.reopened;
        let viewer_updates = parts.iter().flat_map(|part| &part.viewers);
        self.end_ownership(&viewer_updates.clone().filter(|v| v.remove).map(|v| v.id).collect());

        let mut rejections = Rejections::default();
        let mut editor = EntityEditor::new(self, full, &mut rejections, stats);
        parts.iter().flat_map(|part| &part.entities).for_each(|update| editor.update(update));
        let removals = editor.finish(restarted);
        for motions in parts.iter().filter_map(|part| part.motions.as_ref()) {
            edit_motions::apply_motions(self, motions, &mut rejections);
        }
        let mut editor = ViewerEditor::new(self, full, removals, &mut rejections);
        viewer_updates.for_each(|update| editor.update(update));
        editor.finish();

        self.reopened = false;
        self.tombstones.end_tick(limits.entities);
        stats.range_changes +=
            self.crowding.sweep(&mut self.entities, &self.hidden, &self.declaration);
        self.news.collect(&mut self.entities);
        self.locate_viewers(self.step);
        Ok(rejections.into_vec())
    }

    /// Runs before a tick's entity updates, so that those can give the ownership again.
    fn end_ownership(&mut self, removed_viewers: &HashSet<u64>) {
        if !removed_viewers.is_empty() {
            removed_viewers.iter().for_each(|&id| self.entities.disown(id, &self.declaration));
            self.refused_spawns.disown(removed_viewers);
        }
    }

    /// Begins a step in which only the declaration changes. It must extend the present one.
    pub fn redeclare(&mut self, declaration: Declaration) {
        self.begin_step();
        if declaration.policy.density != self.declaration.policy.density {
            self.crowding.reset(&mut self.entities, &declaration);
        }
        if !declaration.places_as(&self.declaration) {
            self.entities.place_all(&declaration);
        }
        self.declaration = declaration;
        self.viewers.values_mut().for_each(|viewer| viewer.changed = self.step);
        self.viewers_changed = self.step;
    }

    /// Begins a step in which what ticks were doing gradually is finished.
    pub fn settle(&mut self, stats: &mut Stats) {
        self.begin_step();
        stats.range_changes +=
            self.crowding.settle(&mut self.entities, &self.hidden, &self.declaration);
    }

    pub fn begin_step(&mut self) {
        self.step += 1;
        self.avatars.take();
    }

    /// Forgets the step's news, and lets removed entities go.
    pub fn end_step(&mut self) {
        self.news.clear();
        if self.entities.end_step() {
            self.viewers.values_mut().for_each(Viewer::forget_removed);
            self.locate_viewers(self.step + 1);
        }
    }

    /// Whether the tick that begins with this part replaces the whole world.
    fn is_full(&self, first: &proto::Tick) -> bool {
        first.full || self.reopened
    }

    /// Brings viewers to where their avatars and cameras now are. Those that need ranking
    /// because of it get it in `step`.
    fn locate_viewers(&mut self, step: Step) {
        for (&id, viewer) in &mut self.viewers {
            if viewer.locate(id, &self.entities, step) {
                (viewer.changed, self.viewers_changed) = (step, step);
            }
        }
    }

    /// Whether nothing in this step calls for a pass out of turn.
    pub fn is_quiet(&self) -> bool {
        self.news.stirred.is_empty() && self.viewers_changed != self.step
    }

    /// `hint` is where the viewer was last found. Checking it saves a cache miss per viewer per tick.
    #[inline]
    pub fn viewer(&self, id: u64, hint: &mut usize) -> Option<&Viewer> {
        if self.viewers.get_index(*hint).is_none_or(|(&found, _)| found != id) {
            *hint = self.viewers.get_index_of(&id)?;
        }
        Some(&self.viewers[*hint])
    }
}
