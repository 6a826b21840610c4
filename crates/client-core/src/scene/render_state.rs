//! The entities as the game is shown them, and the changes that it is told of.

use std::collections::BTreeMap;

use foldhash::HashMap;
use viewcast_wire::{LeaveReason, UpAxis};

use super::interpolation::{InterpolationBuffer, TimeStep};
use super::playout::{Action, PlayoutItem};
use crate::{Entity, Notice, Pose};

/// A world allows 8 ancestors. This bound is for a relay that breaks that rule.
pub(super) const MAX_ANCESTORS: usize = 32;

/// A key names an entity from its enter to its leave. An id cannot do that, because the replica may
/// have a new entity with the same id while the old one is still drawn.
pub(super) type Key = u64;

/// An entity as it is at render time.
#[derive(Debug, Clone)]
pub struct SceneEntity {
    pub id: u64,
    pub class: u32,
    pub parent: Option<u64>,
    /// The pose in the world. An entity without a position is at the origin.
    pub pose: Pose,
    /// The pose relative to the parent, if there is one.
    pub local_pose: Pose,
    pub blocks: BTreeMap<u8, Vec<u8>>,
    /// The entity is the viewer's avatar, or was when it left.
    pub is_avatar: bool,
    up: UpAxis,
    pub(super) buffer: InterpolationBuffer,
    pub(super) is_shown: bool,
    /// This is set when the leave arrives, ahead of render time.
    pub(super) left: Option<LeaveReason>,
}

impl SceneEntity {
    pub(super) fn new(entity: Entity, buffer: InterpolationBuffer, up: UpAxis) -> Self {
        let Entity { id, class, parent, blocks, .. } = entity;
        Self {
            id,
            class,
            parent,
            pose: Pose::default(),
            local_pose: Pose::default(),
            blocks,
            is_avatar: false,
            up,
            buffer,
            is_shown: false,
            left: None,
        }
    }

    /// The rotation about the world's up axis, in radians from −π to π.
    pub fn yaw(&self) -> f64 {
        self.pose.yaw(self.up)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct RenderState {
    /// The entities that are shown, and those whose enter is not due yet.
    pub entities: BTreeMap<Key, SceneEntity>,
    shown: HashMap<u64, Key>,
    /// The replica's avatar, and the one that is drawn, which may have left the replica.
    avatar: Option<Key>,
    shown_avatar: Option<Key>,
    /// This is scratch space for the children's poses in the world.
    placed: Vec<(Key, Pose)>,
}

impl RenderState {
    pub fn get(&self, id: u64) -> Option<&SceneEntity> {
        self.entities.get(self.shown.get(&id)?)
    }

    pub fn avatar(&self) -> Option<&SceneEntity> {
        self.entities.get(&self.shown_avatar?).filter(|entity| entity.is_avatar && entity.is_shown)
    }

    /// An avatar that has left stays one while it is drawn, so that a player sees their own death.
    pub fn set_avatar(&mut self, key: Option<Key>) {
        let old = std::mem::replace(&mut self.avatar, key);
        if let Some(old) = old.and_then(|old| self.entities.get_mut(&old)) {
            old.is_avatar = old.left.is_some();
        }
        if let Some(new) = key.and_then(|key| self.entities.get_mut(&key)) {
            new.is_avatar = true;
            if new.is_shown {
                self.shown_avatar = key;
            }
        }
    }

    /// Yields the entity's parent first, and the root last.
    pub fn ancestors(&self, entity: &SceneEntity) -> impl Iterator<Item = &SceneEntity> {
        let parent = |child: &SceneEntity| self.get(child.parent?);
        std::iter::successors(parent(entity), move |child| parent(child)).take(MAX_ANCESTORS)
    }

    /// Carries out an item that is due, and tells the game.
    pub fn play(&mut self, item: PlayoutItem, notify: &mut impl FnMut(Notice<'_>)) {
        let time = item.time;
        match item.action {
            Action::Enter { key } => {
                let Some(entity) = self.place(key, time) else { return };
                entity.is_shown = true;
                notify(Notice::Enter(entity));
                for (&block, data) in &entity.blocks {
                    notify(Notice::Block { entity, block, data: Some(data) });
                }
                let (id, is_avatar) = (entity.id, entity.is_avatar);
                self.shown.insert(id, key);
                if is_avatar {
                    self.shown_avatar = Some(key);
                }
            }
            Action::Traits { key, class, parent } => {
                if let Some(entity) = self.entities.get_mut(&key) {
                    entity.class = class.unwrap_or(entity.class);
                    entity.parent = parent.unwrap_or(entity.parent);
                }
                if let Some(entity) = self.place(key, time) {
                    notify(Notice::Traits(entity));
                }
            }
            Action::Block { key, block, data } => {
                let Some(entity) = self.place(key, time) else { return };
                match data {
                    Some(data) => entity.blocks.insert(block, data),
                    None => entity.blocks.remove(&block),
                };
                let data = entity.blocks.get(&block).map(Vec::as_slice);
                notify(Notice::Block { entity, block, data });
            }
            Action::Event { key, kind, data } => {
                if let Some(entity) = self.place(key, time) {
                    notify(Notice::Event { entity, kind, data: &data, time });
                }
            }
            Action::Leave { key, reason } => {
                self.place(key, time);
                if let Some(entity) = self.entities.remove(&key) {
                    self.shown.remove(&entity.id);
                    if self.shown_avatar == Some(key) {
                        self.shown_avatar = self.avatar;
                    }
                    notify(Notice::Leave { entity: &entity, reason });
                }
            }
            Action::Message { kind, data } => notify(Notice::Message { kind, data: &data, time }),
            Action::Missed => notify(Notice::Missed),
        }
    }

    /// Puts an entity where it was at an item's time, so that an explosion is where it happened.
    fn place(&mut self, key: Key, time: f64) -> Option<&mut SceneEntity> {
        let entity = self.entities.get(&key)?;
        let local_pose = entity.buffer.pose_at(time);
        let parents = self.ancestors(entity).map(|parent| parent.buffer.pose_at(time));
        let pose = parents.fold(local_pose, |pose, parent| parent.compose(&pose));
        let entity = self.entities.get_mut(&key)?;
        (entity.pose, entity.local_pose) = (pose, local_pose);
        Some(entity)
    }

    /// Moves every entity to the timeline's time.
    pub fn advance(&mut self, step: TimeStep) {
        for entity in self.entities.values_mut().filter(|entity| entity.is_shown) {
            entity.local_pose = entity.buffer.advance(step);
            entity.pose = entity.local_pose;
        }
        let mut placed = std::mem::take(&mut self.placed);
        let children = self.entities.iter().filter(|(_, e)| e.is_shown && e.parent.is_some());
        placed.extend(children.map(|(&key, child)| {
            let parents = self.ancestors(child).map(|parent| &parent.local_pose);
            (key, parents.fold(child.local_pose, |pose, parent| parent.compose(&pose)))
        }));
        for (key, pose) in placed.drain(..) {
            self.entities.entry(key).and_modify(|child| child.pose = pose);
        }
        self.placed = placed;
    }
}
