//! Applies a tick's viewer updates. A bad value is skipped and reported.

use foldhash::{HashMap, HashSet};
use viewcast_proto::{self as proto, camera::Viewpoint};
use viewcast_wire::{Precision, Slot};

use super::World;
use super::hidden::HiddenCounts;
use super::rejections::Rejections;
use super::removals::Removals;
use super::values::check_position;
use super::viewer::{Body, Standpoint, Viewer};

const RANGE_SCALES: std::ops::RangeInclusive<f64> = 1e-6..=1e6;

pub(super) struct ViewerEditor<'a> {
    world: &'a mut World,
    rejections: &'a mut Rejections,
    /// In a full tick, the viewers that it has named so far.
    mentioned: Option<HashSet<u64>>,
    removals: Removals,
}

impl<'a> ViewerEditor<'a> {
    /// Begins by dropping the earlier grants to what the tick removed or left out.
    /// They were for the id's first holder in this tick.
    pub fn new(
        world: &'a mut World,
        full: bool,
        mut removals: Removals,
        rejections: &'a mut Rejections,
    ) -> Self {
        world.drop_grants(&removals.first);
        // Viewers forget removed ids only after a step that had a removed entity.
        if world.entities.removed.is_empty() {
            removals.first.clear();
        }
        Self { world, rejections, mentioned: full.then(HashSet::default), removals }
    }

    pub fn update(&mut self, update: &proto::ViewerUpdate) {
        let World { viewers, viewers_changed, hidden, news, declaration, step, .. } = self.world;
        let (entities, tombstones) = (&self.world.entities, &self.world.tombstones);
        let afresh = self.mentioned.as_mut().is_some_and(|mentioned| mentioned.insert(update.id));
        let viewer = viewers.entry(update.id).or_insert_with(|| Viewer::new(*step));
        let mut edit = Edit {
            viewer,
            update,
            afresh,
            hidden,
            removals: &self.removals,
            may_reveal: &|id| !tombstones.contains(id) || entities.holder(id).is_some(),
            rejections: self.rejections,
        };
        if edit.all(declaration.precision) {
            viewer.changed = *step;
        }
        if viewer.changed == *step || update.remove {
            *viewers_changed = *step;
        }

        if update.input_ack.is_some() || !update.messages.is_empty() || update.remove {
            let mail = news.mail.entry(update.id).or_default();
            if !mail.removed {
                mail.input_acks.extend(update.input_ack.clone());
                mail.messages.extend_from_slice(&update.messages);
                mail.removed = update.remove;
            }
        }
        if update.remove {
            hidden.subtract(&viewer.hidden);
            viewers.swap_remove(&update.id);
        }
    }

    /// After a removal, the tick's own grants last only if it creates the entity again.
    pub fn finish(self) {
        let entities = &self.world.entities;
        let ended = self.removals.ended.iter().map(|&id| (id, entities.holder(id)));
        self.world.drop_grants(&ended.collect());

        if let Some(mentioned) = self.mentioned {
            let World { viewers, hidden, .. } = &mut *self.world;
            let left_out = viewers.extract_if(.., |id, _| !mentioned.contains(id));
            left_out.for_each(|(_, viewer)| hidden.subtract(&viewer.hidden));
            self.world.viewers_changed = self.world.step;
        }
    }
}

/// The viewer that `update` makes from nothing, or the first value that it would skip.
pub(super) fn declare_viewer(
    update: &proto::ViewerUpdate,
    precision: Precision,
    hidden: &mut HiddenCounts,
) -> Result<Viewer, proto::Rejection> {
    let (mut viewer, mut rejections) = (Viewer::default(), Rejections::default());
    let removals = &Removals::default();
    Edit {
        viewer: &mut viewer,
        update,
        afresh: true,
        hidden,
        removals,
        may_reveal: &|_| true,
        rejections: &mut rejections,
    }
    .all(precision);
    rejections.into_vec().into_iter().next().map_or(Ok(viewer), Err)
}

impl World {
    fn drop_grants(&mut self, removals: &HashMap<u64, Option<Slot>>) {
        if !removals.is_empty() {
            let grants = self.viewers.values_mut().flat_map(Viewer::grants_mut);
            grants.for_each(|grant| grant.drop_removed(removals));
        }
    }
}

/// One update to one viewer. Each method returns whether the view must be ranked at once.
struct Edit<'a> {
    viewer: &'a mut Viewer,
    update: &'a proto::ViewerUpdate,
    /// Absent fields take their defaults, as in a full tick's first mention.
    afresh: bool,
    hidden: &'a mut HiddenCounts,
    removals: &'a Removals,
    /// A list that still names a removed secret must not reveal the id's next holder.
    may_reveal: &'a dyn Fn(u64) -> bool,
    rejections: &'a mut Rejections,
}

impl Edit<'_> {
    #[inline]
    fn all(&mut self, precision: Precision) -> bool {
        self.lists() | self.camera(precision) | self.settings()
    }

    fn given<T: Default>(&self, field: Option<T>) -> Option<T> {
        field.or_else(|| self.afresh.then(T::default))
    }

    fn lists(&mut self) -> bool {
        let sorted = |list: &Option<proto::IdList>| {
            let mut ids = self.given(list.clone())?.ids;
            ids.sort_unstable();
            ids.dedup();
            Some(ids)
        };
        let update = self.update;
        let [pinned, revealed, hidden] =
            [&update.pinned, &update.revealed, &update.hidden].map(sorted);
        let avatar = self.given(update.avatar.map(|id| vec![id]));

        let viewer = &mut *self.viewer;
        let is_removed = |id: &u64| self.removals.first.contains_key(id);
        let bodiless = self.afresh && update.avatar.is_none();
        (bodiless && std::mem::take(&mut viewer.body) != Body::default())
            | avatar.is_some_and(|ids| viewer.avatar.replace(ids))
            | pinned.is_some_and(|ids| viewer.pinned.replace(ids))
            | revealed.is_some_and(|ids| viewer.revealed.replace_where(ids, self.may_reveal))
            | hidden.is_some_and(|ids| viewer.hidden.replace(ids, is_removed, self.hidden))
    }

    fn camera(&mut self, precision: Precision) -> bool {
        let Some(camera) = self.given(self.update.camera) else { return false };
        let (followed, fixed) = match camera.viewpoint {
            None => (Vec::new(), None),
            Some(Viewpoint::Follow(id)) => (vec![id], None),
            Some(Viewpoint::Position(at)) => match check_position([at.x, at.y, at.z], precision) {
                Ok(at) => {
                    (Vec::new(), Some(Standpoint { space: camera.space, position: Some(at) }))
                }
                Err(reason) => {
                    self.rejections.viewer(self.update.id, "camera.position", reason);
                    return false;
                }
            },
        };
        self.viewer.last_seen.take_if(|(id, _)| followed != [*id]).is_some()
            | self.viewer.followed.replace(followed)
            | (std::mem::replace(&mut self.viewer.fixed_camera, fixed) != fixed)
    }

    fn settings(&mut self) -> bool {
        let Some(mut settings) = self.given(self.update.settings) else { return false };
        let before = self.viewer.settings;
        if let Some(scale) = settings.range_scale.filter(|scale| !RANGE_SCALES.contains(scale)) {
            let (least, most) = RANGE_SCALES.into_inner();
            let reason = format_args!("{scale:?} must be from {least:e} to {most:e}");
            self.rejections.viewer(self.update.id, "settings.range_scale", reason);
            settings.range_scale = before.range_scale;
        }
        self.viewer.settings = settings;
        (settings.team, settings.range_scale) != (before.team, before.range_scale)
    }
}
