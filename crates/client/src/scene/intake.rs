//! Sorts what frames bring: motion goes to the entities' tracks, and the rest into the script.
//!
//! When the script overflows because the game is not drawing, it is dropped. What the game is
//! shown next is then worked out from the replica.

use std::cmp::Reverse;

use foldhash::HashMap;
use viewcast_wire::{LeaveReason, UpAxis};

use super::holder::{Holder, Times};
use super::script::{Action, ENTITY_BYTES, POINT_BYTES, Script};
use super::stage::{Key, MAX_ANCESTORS, SceneEntity, Stage};
use crate::{Change, Entity, Replica, Snapshot, Update, Welcome};

/// A relay's tick rates are well within these.
const SHORTEST_TICK: f64 = 1e-4;
const LONGEST_TICK: f64 = 1e4;

/// What the scene needs of a welcome.
#[derive(Debug, Clone, Copy)]
pub(super) struct Terms {
    /// Seconds.
    pub tick: f64,
    pub up: UpAxis,
    pub has_datagrams: bool,
}

impl Terms {
    pub fn of(welcome: &Welcome) -> Self {
        Self {
            tick: (1.0 / welcome.tick_rate).clamp(SHORTEST_TICK, LONGEST_TICK),
            up: welcome.up_axis,
            has_datagrams: welcome.datagrams,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Intake {
    pub stage: Stage,
    pub script: Script,
    pub terms: Terms,
    holders: HashMap<u64, Holder>,
    next_key: Key,
    /// The times of the last frame that held nothing back, and of the last that did.
    whole_time: Option<f64>,
    partial_time: Option<f64>,
    overflow: Option<Overflow>,
}

#[derive(Debug, Clone, Copy)]
struct Overflow {
    lost_news: bool,
}

impl Intake {
    pub fn new(terms: Terms) -> Self {
        let (stage, script, holders) = Default::default();
        Self {
            stage,
            script,
            terms,
            holders,
            next_key: 0,
            whole_time: None,
            partial_time: None,
            overflow: None,
        }
    }

    /// `time` is the snapshot's; see [`Times`] for the others.
    pub fn take(&mut self, snapshot: Snapshot, time: f64, newest: f64, horizon: Option<f64>) {
        let (whole, partial) = (self.whole_time, self.partial_time);
        let times = Times { sent: time, newest, horizon, whole, partial };
        for change in snapshot.changes {
            match (change, &mut self.overflow) {
                (Change::Leave { id, reason }, _) => self.leave(id, reason, time),
                (Change::Enter(_) | Change::Update(_), Some(_)) => {}
                (_, Some(overflow)) => overflow.lost_news = true,
                (Change::Enter(entity), None) => self.enter(entity, time),
                (Change::Update(update), None) => self.update(update, times),
                (Change::Event { id, kind, data }, None) => {
                    if let Some(&Holder { key, .. }) = self.holders.get(&id) {
                        let bytes = data.len();
                        self.script.push(time, Action::Event { key, kind, data }, bytes);
                    }
                }
                (Change::Message { kind, data }, None) => {
                    let bytes = data.len();
                    self.script.push(time, Action::Message { kind, data }, bytes);
                }
                (Change::Missed, None) => self.script.push(time, Action::Missed, 0),
            }
            if self.script.is_overfull() {
                self.drop_script();
            }
        }
        if !(snapshot.header.more || snapshot.datagram) {
            self.script.end_frame();
            if !(snapshot.header.partial || self.terms.has_datagrams) {
                self.whole_time = Some(time);
            }
        }
        if snapshot.header.partial && !snapshot.header.more {
            self.partial_time = Some(time);
        }
    }

    /// Marks the replica's avatar, if it is one that the stage has.
    pub fn follow_avatar(&mut self, replica: &Replica) {
        let holder = replica.avatar().and_then(|avatar| self.holders.get(&avatar.id));
        self.stage.set_avatar(holder.map(|holder| holder.key));
    }

    fn enter(&mut self, mut entity: Entity, time: f64) {
        let (key, holder) = (self.next_key, Holder::new(self.next_key, &entity));
        self.next_key += 1;
        let blocks = std::mem::take(&mut entity.blocks);
        let bytes = ENTITY_BYTES + blocks.values().map(Vec::len).sum::<usize>();
        let track = holder.start_track(time, self.terms);
        self.stage.entities.insert(key, SceneEntity::new(&entity, blocks, track, self.terms.up));
        self.holders.insert(entity.id, holder);
        self.script.push(time, Action::Enter { key }, bytes);
    }

    fn update(&mut self, update: Update, times: Times) {
        let Some(holder) = self.holders.get_mut(&update.id) else { return };
        let Some(drawn) = self.stage.entities.get_mut(&holder.key) else { return };
        holder.follow(&update, &mut drawn.track, times, self.terms);

        let (key, time, Update { class, parent, .. }) = (holder.key, times.sent, &update);
        if class.is_some() || parent.is_some() {
            self.script.push(time, Action::Traits { key, class: *class, parent: *parent }, 0);
        }
        for (block, data) in update.blocks {
            let bytes = data.as_ref().map_or(0, Vec::len);
            self.script.push(time, Action::Block { key, block, data }, bytes);
        }
    }

    fn leave(&mut self, id: u64, reason: LeaveReason, time: f64) {
        let Some(Holder { key, .. }) = self.holders.remove(&id) else { return };
        let Some(drawn) = self.stage.entities.get_mut(&key) else { return };
        drawn.left = Some(reason);
        if reason == LeaveReason::Removed {
            drawn.track.end_time = Some(time);
        }
        if self.overflow.is_none() {
            self.script.push(
                time,
                Action::Leave { key, reason },
                drawn.track.points() * POINT_BYTES,
            );
        }
    }

    /// The game's clock has gone back to `time`, so the old one's times mean nothing.
    pub fn restart(&mut self, time: f64) {
        self.script.hurry();
        (self.whole_time, self.partial_time) = (None, None);
        self.stage.entities.values_mut().for_each(|entity| entity.track.restart(time));
    }

    /// Everything of the old connection leaves, at once.
    pub fn reconnect(&mut self, old: &Replica, time: f64, terms: Terms) {
        // After a faulty frame the replica is ahead of the holders, so it only gives the order.
        let mut ids: Vec<_> = self.holders.keys().copied().collect();
        ids.sort_by_cached_key(|&id| (Reverse(depth(old, id)), id));
        for id in ids {
            self.leave(id, LeaveReason::OutOfView, time);
        }
        self.script.hurry();
        (self.terms, self.whole_time, self.partial_time) = (terms, None, None);
    }

    fn drop_script(&mut self) {
        self.overflow = Some(Overflow { lost_news: std::mem::take(&mut self.script).has_news() });
        self.stage.entities.retain(|_, entity| entity.is_shown);
        self.holders.retain(|_, holder| self.stage.entities.contains_key(&holder.key));
    }

    /// After an overflow, scripts the difference between the stage and the replica, to play at once.
    pub fn catch_up(&mut self, replica: &Replica, time: f64) {
        let Some(Overflow { lost_news }) = self.overflow.take() else { return };
        if lost_news {
            self.script.push(time, Action::Missed, 0);
        }
        let stage = &self.stage;
        let mut gone: Vec<_> =
            stage.entities.iter().filter_map(|(&key, e)| Some((key, e, e.left?))).collect();
        gone.sort_by_cached_key(|(_, e, _)| (Reverse(stage.ancestors(e).count()), e.id));
        for (key, _, reason) in gone {
            self.script.push(time, Action::Leave { key, reason }, 0);
        }
        let mut held: Vec<_> = replica.entities().collect();
        held.sort_by_cached_key(|entity| (depth(replica, entity.id), entity.id));
        for entity in held {
            match self.holders.get(&entity.id) {
                Some(&Holder { key, .. }) => self.refresh(key, entity, time),
                None => self.enter(entity.clone(), time),
            }
        }
        self.follow_avatar(replica);
        self.script.hurry();
    }

    fn refresh(&mut self, key: Key, entity: &Entity, time: f64) {
        let holder = Holder::new(key, entity);
        let Some(drawn) = self.stage.entities.get_mut(&key) else { return };
        drawn.track = holder.start_track(time, self.terms);
        if (drawn.class, drawn.parent) != (entity.class, entity.parent) {
            let (class, parent) = (Some(entity.class), Some(entity.parent));
            self.script.push(time, Action::Traits { key, class, parent }, 0);
        }
        for block in 0..viewcast_wire::MAX_BLOCKS as u8 {
            let data = entity.blocks.get(&block);
            if data != drawn.blocks.get(&block) {
                self.script.push(time, Action::Block { key, block, data: data.cloned() }, 0);
            }
        }
        self.holders.insert(entity.id, holder);
    }
}

fn depth(replica: &Replica, id: u64) -> usize {
    let parent = |id: &u64| replica.get(*id)?.parent;
    std::iter::successors(parent(&id), parent).take(MAX_ANCESTORS).count()
}
