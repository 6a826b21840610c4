//! Sorts what frames bring: motion goes to the entities' tracks, and the rest into the script.
//!
//! When the script overflows because the game is not drawing, it is dropped. What the game is
//! shown next is then worked out from the replica.

use std::cmp::Reverse;

use foldhash::HashMap;
use viewcast_wire::{LeaveReason, UpAxis};

use super::interp_state::{InterpState, Times};
use super::playout::{Action, ENTITY_BYTES, KEYFRAME_BYTES, PlayoutQueue};
use super::render_state::{Key, MAX_ANCESTORS, RenderState, SceneEntity};
use crate::{Change, Entity, Replica, Snapshot, Update, Welcome};

/// A relay's tick rates are well within these.
const SHORTEST_TICK: f64 = 1e-4;
const LONGEST_TICK: f64 = 1e4;

/// What the scene needs of a welcome.
#[derive(Debug, Clone, Copy)]
pub(super) struct WorldParams {
    /// Seconds.
    pub tick: f64,
    pub up: UpAxis,
    pub has_datagrams: bool,
}

impl WorldParams {
    pub fn of(welcome: &Welcome) -> Self {
        Self {
            tick: (1.0 / welcome.tick_rate).clamp(SHORTEST_TICK, LONGEST_TICK),
            up: welcome.up_axis,
            has_datagrams: welcome.datagrams,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct SnapshotRouter {
    pub render_state: RenderState,
    pub playout: PlayoutQueue,
    pub params: WorldParams,
    states: HashMap<u64, InterpState>,
    next_key: Key,
    /// The times of the last frame that held nothing back, and of the last that did.
    complete_time: Option<f64>,
    partial_time: Option<f64>,
    overflow: Option<Overflow>,
}

#[derive(Debug, Clone, Copy)]
struct Overflow {
    lost_events: bool,
}

impl SnapshotRouter {
    pub fn new(params: WorldParams) -> Self {
        let (render_state, playout, states) = Default::default();
        Self {
            render_state,
            playout,
            params,
            states,
            next_key: 0,
            complete_time: None,
            partial_time: None,
            overflow: None,
        }
    }

    /// `time` is the snapshot's; see [`Times`] for the others.
    pub fn route(&mut self, snapshot: Snapshot, time: f64, newest: f64, oldest: Option<f64>) {
        let (complete, partial) = (self.complete_time, self.partial_time);
        let times = Times { sent: time, newest, oldest, complete, partial };
        for change in snapshot.changes {
            match (change, &mut self.overflow) {
                (Change::Leave { id, reason }, _) => self.leave(id, reason, time),
                (Change::Enter(_) | Change::Update(_), Some(_)) => {}
                (_, Some(overflow)) => overflow.lost_events = true,
                (Change::Enter(entity), None) => self.enter(entity, time),
                (Change::Update(update), None) => self.update(update, times),
                (Change::Event { id, kind, data }, None) => {
                    if let Some(&InterpState { key, .. }) = self.states.get(&id) {
                        let bytes = data.len();
                        self.playout.push(time, Action::Event { key, kind, data }, bytes);
                    }
                }
                (Change::Message { kind, data }, None) => {
                    let bytes = data.len();
                    self.playout.push(time, Action::Message { kind, data }, bytes);
                }
                (Change::Missed, None) => self.playout.push(time, Action::Missed, 0),
            }
            if self.playout.is_overfull() {
                self.drop_playout();
            }
        }
        if !(snapshot.header.more || snapshot.datagram) {
            self.playout.end_frame();
            if !(snapshot.header.partial || self.params.has_datagrams) {
                self.complete_time = Some(time);
            }
        }
        if snapshot.header.partial && !snapshot.header.more {
            self.partial_time = Some(time);
        }
    }

    /// Marks the replica's avatar, if it is one that the stage has.
    pub fn follow_avatar(&mut self, replica: &Replica) {
        let state = replica.avatar().and_then(|avatar| self.states.get(&avatar.id));
        self.render_state.set_avatar(state.map(|state| state.key));
    }

    fn enter(&mut self, mut entity: Entity, time: f64) {
        let (key, state) = (self.next_key, InterpState::new(self.next_key, &entity));
        self.next_key += 1;
        let blocks = std::mem::take(&mut entity.blocks);
        let bytes = ENTITY_BYTES + blocks.values().map(Vec::len).sum::<usize>();
        let buffer = state.start_buffer(time, self.params);
        self.render_state
            .entities
            .insert(key, SceneEntity::new(&entity, blocks, buffer, self.params.up));
        self.states.insert(entity.id, state);
        self.playout.push(time, Action::Enter { key }, bytes);
    }

    fn update(&mut self, update: Update, times: Times) {
        let Some(state) = self.states.get_mut(&update.id) else { return };
        let Some(drawn) = self.render_state.entities.get_mut(&state.key) else { return };
        state.follow(&update, &mut drawn.buffer, times, self.params);

        let (key, time, Update { class, parent, .. }) = (state.key, times.sent, &update);
        if class.is_some() || parent.is_some() {
            self.playout.push(time, Action::Traits { key, class: *class, parent: *parent }, 0);
        }
        for (block, data) in update.blocks {
            let bytes = data.as_ref().map_or(0, Vec::len);
            self.playout.push(time, Action::Block { key, block, data }, bytes);
        }
    }

    fn leave(&mut self, id: u64, reason: LeaveReason, time: f64) {
        let Some(InterpState { key, .. }) = self.states.remove(&id) else { return };
        let Some(drawn) = self.render_state.entities.get_mut(&key) else { return };
        drawn.left = Some(reason);
        if reason == LeaveReason::Removed {
            drawn.buffer.end_time = Some(time);
        }
        if self.overflow.is_none() {
            self.playout.push(
                time,
                Action::Leave { key, reason },
                drawn.buffer.keyframes() * KEYFRAME_BYTES,
            );
        }
    }

    /// The game's clock has gone back to `time`, so the old one's times mean nothing.
    pub fn restart(&mut self, time: f64) {
        self.playout.flush();
        (self.complete_time, self.partial_time) = (None, None);
        self.render_state.entities.values_mut().for_each(|entity| entity.buffer.restart(time));
    }

    /// Everything of the old connection leaves, at once.
    pub fn reconnect(&mut self, old: &Replica, time: f64, params: WorldParams) {
        // After a faulty frame the replica is ahead of the holders, so it only gives the order.
        let mut ids: Vec<_> = self.states.keys().copied().collect();
        ids.sort_by_cached_key(|&id| (Reverse(depth(old, id)), id));
        for id in ids {
            self.leave(id, LeaveReason::OutOfView, time);
        }
        self.playout.flush();
        (self.params, self.complete_time, self.partial_time) = (params, None, None);
    }

    fn drop_playout(&mut self) {
        self.overflow =
            Some(Overflow { lost_events: std::mem::take(&mut self.playout).has_events() });
        self.render_state.entities.retain(|_, entity| entity.is_shown);
        self.states.retain(|_, state| self.render_state.entities.contains_key(&state.key));
    }

    /// After an overflow, scripts the difference between the stage and the replica, to play at once.
    pub fn catch_up(&mut self, replica: &Replica, time: f64) {
        let Some(Overflow { lost_events }) = self.overflow.take() else { return };
        if lost_events {
            self.playout.push(time, Action::Missed, 0);
        }
        let render_state = &self.render_state;
        let mut gone: Vec<_> =
            render_state.entities.iter().filter_map(|(&key, e)| Some((key, e, e.left?))).collect();
        gone.sort_by_cached_key(|(_, e, _)| (Reverse(render_state.ancestors(e).count()), e.id));
        for (key, _, reason) in gone {
            self.playout.push(time, Action::Leave { key, reason }, 0);
        }
        let mut entities: Vec<_> = replica.entities().collect();
        entities.sort_by_cached_key(|entity| (depth(replica, entity.id), entity.id));
        for entity in entities {
            match self.states.get(&entity.id) {
                Some(&InterpState { key, .. }) => self.refresh(key, entity, time),
                None => self.enter(entity.clone(), time),
            }
        }
        self.follow_avatar(replica);
        self.playout.flush();
    }

    fn refresh(&mut self, key: Key, entity: &Entity, time: f64) {
        let state = InterpState::new(key, entity);
        let Some(drawn) = self.render_state.entities.get_mut(&key) else { return };
        drawn.buffer = state.start_buffer(time, self.params);
        if (drawn.class, drawn.parent) != (entity.class, entity.parent) {
            let (class, parent) = (Some(entity.class), Some(entity.parent));
            self.playout.push(time, Action::Traits { key, class, parent }, 0);
        }
        for block in 0..viewcast_wire::MAX_BLOCKS as u8 {
            let data = entity.blocks.get(&block);
            if data != drawn.blocks.get(&block) {
                self.playout.push(time, Action::Block { key, block, data: data.cloned() }, 0);
            }
        }
        self.states.insert(entity.id, state);
    }
}

fn depth(replica: &Replica, id: u64) -> usize {
    let parent = |id: &u64| replica.get(*id)?.parent;
    std::iter::successors(parent(&id), parent).take(MAX_ANCESTORS).count()
}
