//! Routes each snapshot: motion to the interpolation buffers, and the rest to the playout queue.
//!
//! The queue is dropped when it overflows because the game is not drawing. What the game is shown
//! next is then worked out from the replica.

use std::cmp::Reverse;

use foldhash::HashMap;
use viewcast_wire::{LeaveReason, UpAxis};

use super::interp_state::InterpState;
use super::playout::{Action, ENTITY_BYTES, KEYFRAME_BYTES, PlayoutQueue};
use super::render_state::{Key, MAX_ANCESTORS, RenderState, SceneEntity};
use crate::{Change, Entity, Replica, Snapshot, Update, Welcome};

// A relay's ticks are well within these lengths, in seconds.
const SHORTEST_TICK: f64 = 1e-4;
const LONGEST_TICK: f64 = 1e4;

/// What the scene needs of a welcome.
#[derive(Debug, Clone, Copy)]
pub(super) struct WorldParams {
    /// The length of a tick, in seconds.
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

/// The game times around the frame or datagram that is being routed, in seconds.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Times {
    pub sent: f64,
    /// The newest time so far, which is later than `sent` only if this snapshot was overtaken.
    pub newest: f64,
    /// The timeline will never again be before this time.
    pub oldest: Option<f64>,
    /// The time of the last earlier frame that held nothing back.
    pub complete: Option<f64>,
    /// The time of the last earlier frame that held something back.
    pub partial: Option<f64>,
}

#[derive(Debug, Clone)]
pub(super) struct SnapshotRouter {
    pub render_state: RenderState,
    pub playout: PlayoutQueue,
    pub params: WorldParams,
    states: HashMap<u64, InterpState>,
    next_key: Key,
    pub times: Times,
    /// The playout queue has been dropped, and `lost_events` says whether the game must be told.
    has_overflowed: bool,
    lost_events: bool,
}

impl SnapshotRouter {
    pub fn new(params: WorldParams) -> Self {
        Self {
            render_state: RenderState::default(),
            playout: PlayoutQueue::default(),
            params,
            states: HashMap::default(),
            next_key: 0,
            times: Times::default(),
            has_overflowed: false,
            lost_events: false,
        }
    }

    /// `time` is the snapshot's own, and `oldest` is that of the oldest on the timeline.
    pub fn route(&mut self, snapshot: Snapshot, time: f64, oldest: Option<f64>) {
        self.times =
            Times { sent: time, newest: self.times.newest.max(time), oldest, ..self.times };
        for change in snapshot.changes {
            match change {
                Change::Leave { id, reason } => self.leave(id, reason, time),
                Change::Enter(_) | Change::Update(_) if self.has_overflowed => {}
                _ if self.has_overflowed => self.lost_events = true,
                Change::Enter(entity) => self.enter(entity, time),
                Change::Update(update) => self.update(update, time),
                Change::Event { id, kind, data } => {
                    if let Some(&InterpState { key, .. }) = self.states.get(&id) {
                        let bytes = data.len();
                        self.playout.push(time, Action::Event { key, kind, data }, bytes);
                    }
                }
                Change::Message { kind, data } => {
                    let bytes = data.len();
                    self.playout.push(time, Action::Message { kind, data }, bytes);
                }
                Change::Missed => self.playout.push(time, Action::Missed, 0),
            }
            if self.playout.is_overfull() {
                self.drop_playout();
            }
        }
        if snapshot.header.more {
            return;
        }
        if !snapshot.datagram {
            self.playout.end_frame();
        }
        if snapshot.header.partial {
            self.times.partial = Some(time);
        } else if !(snapshot.datagram || self.params.has_datagrams) {
            self.times.complete = Some(time);
        }
    }

    /// Marks the replica's avatar, if the render state has that entity.
    pub fn follow_avatar(&mut self, replica: &Replica) {
        let state = replica.avatar().and_then(|avatar| self.states.get(&avatar.id));
        self.render_state.set_avatar(state.map(|state| state.key));
    }

    fn enter(&mut self, entity: Entity, time: f64) {
        let key = self.next_key;
        self.next_key += 1;
        let bytes = ENTITY_BYTES + entity.blocks.values().map(Vec::len).sum::<usize>();
        let state = InterpState::new(key, &entity, self.params);
        let drawn = SceneEntity::new(entity, state.start_buffer(time), self.params.up);
        self.states.insert(drawn.id, state);
        self.render_state.entities.insert(key, drawn);
        self.playout.push(time, Action::Enter { key }, bytes);
    }

    fn update(&mut self, update: Update, time: f64) {
        let Some(state) = self.states.get_mut(&update.id) else { return };
        let Some(drawn) = self.render_state.entities.get_mut(&state.key) else { return };
        state.follow(&update, &mut drawn.buffer, self.times);

        let (key, class, parent) = (state.key, update.class, update.parent);
        if class.is_some() || parent.is_some() {
            self.playout.push(time, Action::Traits { key, class, parent }, 0);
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
        if !self.has_overflowed {
            let bytes = drawn.buffer.keyframes() * KEYFRAME_BYTES;
            self.playout.push(time, Action::Leave { key, reason }, bytes);
        }
    }

    /// The game's clock has gone back to `time`, so the old clock's times mean nothing.
    pub fn restart(&mut self, time: f64) {
        self.playout.flush();
        self.times = Times { newest: time, ..Times::default() };
        self.render_state.entities.values_mut().for_each(|entity| entity.buffer.restart(time));
    }

    /// Makes every entity of the old connection leave at once.
    pub fn reconnect(&mut self, old: &Replica, params: WorldParams) {
        // After a faulty frame the replica is ahead of `states`, so it gives only the order.
        let mut ids: Vec<_> = self.states.keys().copied().collect();
        ids.sort_by_cached_key(|&id| (Reverse(depth(old, id)), id));
        for id in ids {
            self.leave(id, LeaveReason::OutOfView, self.times.newest);
        }
        self.playout.flush();
        self.params = params;
        self.times = Times::default();
    }

    fn drop_playout(&mut self) {
        self.has_overflowed = true;
        self.lost_events = std::mem::take(&mut self.playout).has_events();
        self.render_state.entities.retain(|_, entity| entity.is_shown);
        self.states.retain(|_, state| self.render_state.entities.contains_key(&state.key));
    }

    /// After an overflow, queues what the render state lacks of the replica, to play at once.
    pub fn catch_up(&mut self, replica: &Replica) {
        if !std::mem::take(&mut self.has_overflowed) {
            return;
        }
        let time = self.times.newest;
        if self.lost_events {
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
        let state = InterpState::new(key, entity, self.params);
        let Some(drawn) = self.render_state.entities.get_mut(&key) else { return };
        drawn.buffer = state.start_buffer(time);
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
