//! Sorts what frames bring: motion goes to the entities' tracks, and the rest into the script.
//!
//! When the script overflows because the game is not drawing, it is dropped. What the game is
//! shown next is then worked out from the replica.

use std::cmp::Reverse;

use foldhash::HashMap;
use viewcast_wire::{DATAGRAMS, LeaveReason, UpAxis, Welcome};

use super::script::{Action, ENTITY_BYTES, Script};
use super::stage::{Key, MAX_ANCESTORS, SceneEntity, Stage};
use super::track::{Move, Track};
use crate::{Change, Entity, Pose, Replica, Snapshot, Update};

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
            has_datagrams: welcome.capabilities & DATAGRAMS != 0,
        }
    }
}

/// The game times that place a frame or datagram.
#[derive(Debug, Clone, Copy)]
pub(super) struct Times {
    pub sent: f64,
    /// Of any so far. It is later than `sent` only if this one was overtaken.
    pub newest: f64,
    /// The timeline will not be before this again.
    pub horizon: Option<f64>,
}

/// An entity of the replica, as of the changes taken so far.
#[derive(Debug, Clone)]
struct Holder {
    key: Key,
    /// Without its blocks.
    entity: Entity,
    /// From a wake whose motion is to follow in a datagram.
    still_time: Option<f64>,
}

#[derive(Debug, Clone)]
pub(super) struct Intake {
    pub stage: Stage,
    pub script: Script,
    pub terms: Terms,
    holders: HashMap<u64, Holder>,
    next_key: Key,
    /// The time of the last frame that held nothing back.
    whole_time: Option<f64>,
    overflow: Option<Overflow>,
}

#[derive(Debug, Clone, Copy)]
struct Overflow {
    lost_news: bool,
}

impl Intake {
    pub fn new(terms: Terms) -> Self {
        let (stage, script, holders) = Default::default();
        Self { stage, script, terms, holders, next_key: 0, whole_time: None, overflow: None }
    }

    pub fn take(&mut self, snapshot: Snapshot, times: Times) {
        let time = times.sent;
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
    }

    fn enter(&mut self, mut entity: Entity, time: f64) {
        let key = self.next_key;
        self.next_key += 1;
        let blocks = std::mem::take(&mut entity.blocks);
        let bytes = ENTITY_BYTES + blocks.values().map(Vec::len).sum::<usize>();
        let drawn = SceneEntity::new(&entity, blocks, self.track(&entity, time), self.terms.up);
        self.stage.entities.insert(key, drawn);
        self.holders.insert(entity.id, Holder { key, entity, still_time: None });
        self.script.push(time, Action::Enter { key }, bytes);
    }

    fn track(&self, entity: &Entity, time: f64) -> Track {
        Track::new(time, Pose::of(entity, self.terms.up), needed_lag(entity, self.terms.tick))
    }

    fn update(&mut self, update: Update, times: Times) {
        let Times { sent: time, newest, horizon } = times;
        let Some(Holder { key, entity, still_time: woken }) = self.holders.get_mut(&update.id)
        else {
            return;
        };
        let (key, Update { class, parent, .. }) = (*key, &update);
        let Some(SceneEntity { track, .. }) = self.stage.entities.get_mut(&key) else { return };

        let ago = |micros: u64| time - micros as f64 / 1e6;
        let is_jump = update.teleport
            || parent.is_some()
            || (entity.position.is_none() && update.position.is_some());
        // An entity that is sent every tick did not move in a whole frame that left it out.
        let unmoved_time = self.whole_time.filter(|_| entity.interval_ticks == 1);
        let still_time = update.woke_micros_ago.map(ago).or(unmoved_time).or(*woken);
        let rest_time = update.rested_micros_ago.map(ago);
        entity.position = update.position.or(entity.position);
        entity.rotation = update.rotation.unwrap_or(entity.rotation);
        entity.interval_ticks = update.interval_ticks.unwrap_or(entity.interval_ticks);

        let moved = is_jump || update.position.is_some() || update.rotation.is_some();
        let ends_a_guess = rest_time.is_some() || update.interval_ticks.is_some();
        *woken = still_time.filter(|_| self.terms.has_datagrams && !moved);
        if moved || (ends_a_guess && track.has_overshot()) {
            let pose = Pose::of(entity, self.terms.up);
            track.push(
                Move {
                    pose,
                    frame_time: time,
                    newest_time: newest,
                    rest_time,
                    still_time,
                    is_jump,
                },
                self.terms.tick,
            );
            track.forget_before(horizon.unwrap_or(f64::NEG_INFINITY));
        } else if ends_a_guess {
            track.rest();
        }
        track.needed_lag = needed_lag(entity, self.terms.tick);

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
        self.stage.entities.entry(key).and_modify(|entity| entity.left = Some(reason));
        if self.overflow.is_none() {
            self.script.push(time, Action::Leave { key, reason }, 0);
        }
    }

    /// The game's clock has gone back to `time`, so the old one's times mean nothing.
    pub fn restart(&mut self, time: f64) {
        self.script.hurry();
        self.whole_time = None;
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
        (self.terms, self.whole_time) = (terms, None);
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
        self.script.hurry();
    }

    fn refresh(&mut self, key: Key, entity: &Entity, time: f64) {
        let track = self.track(entity, time);
        let Some(drawn) = self.stage.entities.get_mut(&key) else { return };
        drawn.track = track;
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
        let entity = Entity { blocks: Default::default(), ..*entity };
        self.holders.insert(entity.id, Holder { key, entity, still_time: None });
    }
}

fn needed_lag(entity: &Entity, tick: f64) -> f64 {
    f64::from(entity.interval_ticks - 1) * tick
}

fn depth(replica: &Replica, id: u64) -> usize {
    let parent = |id: &u64| replica.get(*id)?.parent;
    std::iter::successors(parent(&id), parent).take(MAX_ANCESTORS).count()
}
