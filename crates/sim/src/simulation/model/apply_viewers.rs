//! What a tick does to the viewers.

use std::collections::BTreeSet;

use viewcast_proto::{self as proto, camera::Viewpoint};

use super::apply::{Applying, Unspecified, unspecified_if};
use super::apply_values::usable_position;
use super::{Entity, Grants, Phase, Place, Refusal, Scene, Viewer, World};

impl Grants {
    fn has(&self, id: u64) -> bool {
        [self.avatar, self.follow].contains(&Some(id))
            || self.pinned.contains(&id)
            || self.revealed.contains(&id)
    }

    fn drop_those_of(&mut self, id: u64) {
        self.avatar.take_if(|avatar| *avatar == id);
        self.follow.take_if(|follow| *follow == id);
        self.pinned.remove(&id);
        self.revealed.remove(&id);
    }
}

impl Applying<'_> {
    pub(super) fn update_viewers(&mut self, parts: &[proto::Tick]) -> Result<(), Unspecified> {
        let viewers = self.new.viewers.iter();
        self.new.viewers = viewers.map(|(&id, viewer)| (id, self.after_removals(viewer))).collect();
        for update in parts.iter().flat_map(|part| &part.viewers) {
            self.update_viewer(update);
        }
        let rank_now = parts.iter().any(|part| part.rank_now);
        for id in self.new.viewers.keys().copied().collect::<Vec<_>>() {
            let mut viewer = self.new.viewers[&id].clone();
            self.check_parting_grants(&viewer)?;
            let gone = self.removes.keys().filter(|id| !self.new.entities.contains_key(id));
            gone.for_each(|&id| viewer.grants.drop_those_of(id));
            self.remember_avatar(&mut viewer);
            viewer.prompted = rank_now || self.is_prompted(id, &viewer);
            self.new.viewers.insert(id, viewer);
        }
        Ok(())
    }

    /// The viewer without its earlier grants to what this tick removes or leaves out.
    fn after_removals(&self, viewer: &Viewer) -> Viewer {
        let mut viewer = viewer.clone();
        self.new.tick.removed.iter().for_each(|gone| viewer.grants.drop_those_of(gone.id));
        for (&id, _) in self.removes.iter().filter(|&(_, &found)| !found) {
            viewer.grants.drop_those_of(id);
            viewer.parting_grants.drop_those_of(id);
        }
        viewer
    }

    fn update_viewer(&mut self, update: &proto::ViewerUpdate) {
        let id = update.id;
        let was_removed = self.new.tick.removed_viewers.contains(&id);
        let existing = self.new.viewers.remove(&id);
        let before = self.old.viewers.get(&id).filter(|_| !was_removed);
        let before = before.map(|before| self.after_removals(before));
        let kept = existing.clone().or(before).unwrap_or_default();
        let mut viewer = existing.unwrap_or_else(|| match update.avatar {
            Some(_) => Viewer {
                last_place: kept.last_place,
                last_groups: kept.last_groups,
                ..Viewer::default()
            },
            None => Viewer::default(),
        });

        if let Some(avatar) = update.avatar {
            viewer.grants.avatar = Some(avatar);
            viewer.parting_grants.avatar = Some(avatar)
                .filter(|id| self.reaches_removed(*id, kept.parting_grants.avatar == Some(*id)));
        }
        if let Some(camera) = &update.camera {
            self.aim_camera(id, camera, &mut viewer, &kept);
        }
        if let Some(settings) = update.settings {
            viewer.settings = settings;
            if settings.range_scale.is_some_and(|scale| !(scale.is_finite() && scale > 0.0)) {
                self.refuse_of_viewer(id, "range_scale");
                viewer.settings.range_scale = kept.settings.range_scale;
            }
        }
        let set = |list: &Option<proto::IdList>| -> Option<BTreeSet<u64>> {
            list.as_ref().map(|list| list.ids.iter().copied().collect())
        };
        let parting = |new: &BTreeSet<u64>, old: &BTreeSet<u64>| {
            new.iter().copied().filter(|id| self.reaches_removed(*id, old.contains(id))).collect()
        };
        if let Some(pinned) = set(&update.pinned) {
            viewer.parting_grants.pinned = parting(&pinned, &kept.parting_grants.pinned);
            viewer.grants.pinned = pinned;
        }
        if let Some(revealed) = set(&update.revealed) {
            viewer.parting_grants.revealed = parting(&revealed, &kept.parting_grants.revealed);
            viewer.grants.revealed = revealed;
        }
        viewer.hidden = set(&update.hidden).unwrap_or(viewer.hidden);

        let tick = &mut self.new.tick;
        if !was_removed {
            tick.acks.extend(update.input_ack.clone().map(|ack| (id, ack)));
            tick.messages.extend(update.messages.iter().map(|message| (id, message.clone())));
        }
        if update.remove {
            tick.removed_viewers.insert(id);
        } else {
            self.new.viewers.insert(id, viewer);
        }
    }

    fn aim_camera(&mut self, id: u64, camera: &proto::Camera, viewer: &mut Viewer, kept: &Viewer) {
        let (follow, place) = match camera.viewpoint {
            None => (None, None),
            Some(Viewpoint::Follow(entity)) => (Some(entity), None),
            Some(Viewpoint::Position(proto::Vec3 { x, y, z })) => {
                let Some(position) = usable_position([x, y, z], &self.old.rules) else {
                    self.refuse_of_viewer(id, "camera");
                    (viewer.grants.follow, viewer.camera) = (kept.grants.follow, kept.camera);
                    viewer.parting_grants.follow = kept.parting_grants.follow;
                    return;
                };
                (None, Some(Place { position: Some(position), space: camera.space }))
            }
        };
        viewer.grants.follow = follow;
        viewer.parting_grants.follow =
            follow.filter(|&id| self.reaches_removed(id, kept.parting_grants.follow == follow));
        viewer.camera = place;
    }

    fn refuse_of_viewer(&mut self, id: u64, field: &'static str) {
        let refusal = Refusal { entity: None, viewer: Some(id), field, required: true };
        self.new.tick.refusals.push(refusal);
    }

    /// A grant to an id that is reused or left out is for its next holder, unless it only renews
    /// the old holder's.
    fn reaches_removed(&self, id: u64, is_renewal: bool) -> bool {
        is_renewal || !(self.new.is_reused(id) || self.new.tick.left_out.contains(&id))
    }

    fn check_parting_grants(&self, viewer: &Viewer) -> Result<(), Unspecified> {
        let (world, removed) = (&self.new, &self.new.tick.removed);
        // Which holder of a reused id a viewer stands under, when it loses that place in the same tick.
        let carriers = [
            viewer.granted(|grants| grants.avatar, world),
            viewer.granted(|grants| grants.follow, world),
        ];
        let is_lost = |e: &Entity| e.removed || world.root(e, Phase::Final).is_none();
        unspecified_if(
            carriers.into_iter().flatten().any(|e| world.is_taken_over(e) && is_lost(e)),
        )?;
        for gone in removed {
            // Which of several removed holders of an id a grant is for.
            let is_granted = viewer.grants.has(gone.id) || viewer.parting_grants.has(gone.id);
            unspecified_if(is_granted && removed.iter().filter(|e| e.id == gone.id).count() > 1)?;
            // Whether a removed avatar makes the new holder of its vehicle's id seen.
            unspecified_if(
                viewer.parting_grants.avatar == Some(gone.id) && self.new.is_taken_over(gone),
            )?;
        }
        Ok(())
    }

    fn remember_avatar(&self, viewer: &mut Viewer) {
        if let Some(avatar) = viewer.granted(|grants| grants.avatar, &self.new) {
            viewer.last_groups = avatar.state.relations;
            let place = self.new.place(avatar, Phase::LatestHolder);
            viewer.last_place = place.unwrap_or(viewer.last_place);
        }
    }

    fn is_prompted(&self, id: u64, viewer: &Viewer) -> bool {
        let Some(before) = self.old.viewers.get(&id) else { return true };
        let outlook = |world: &World, viewer: &Viewer| {
            let scene = Scene::new(world, id, viewer, Phase::Final);
            (scene.place.space, scene.team, scene.party, scene.guild)
        };
        let scene = Scene::new(&self.new, id, viewer, Phase::Final);
        let carriers =
            scene.carrier.into_iter().flat_map(|e| self.new.lineage(e, Phase::LatestHolder));
        let is_new = |life| self.old.entities.values().all(|entity| entity.life != life);
        self.after_removals(before).grants != viewer.grants
            || before.hidden != viewer.hidden
            || outlook(self.old, before) != outlook(&self.new, viewer)
            || carriers.last().is_some_and(|root| root.history.jumped() || is_new(root.life))
            || scene.carrier.is_some_and(|carrier| {
                let parent = |e: &Entity| e.state.relations.parent;
                self.old.entities.get(&carrier.id).map(parent) != Some(parent(carrier))
            })
    }
}
