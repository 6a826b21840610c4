//! Distances to the nearest avatar, whatever is being streamed.

use std::sync::OnceLock;

use foldhash::HashMap;
use rstar::{PointDistance, RTree, primitives::GeomWithData};
use viewcast_proto as proto;
use viewcast_wire::Slot;

use crate::ids::{EntityId, ViewerId};
use crate::world::{Location, World};

/// An avatar's position, and its viewer's id.
type Avatar = GeomWithData<[f64; 3], u64>;

/// A tree of avatars for each space, built when first needed. It holds for one revision.
#[derive(Default)]
pub(crate) struct NearestIndex(OnceLock<HashMap<u64, RTree<Avatar>>>);

impl NearestIndex {
    pub fn nearest_viewers(
        &self,
        world: &World,
        request: &proto::GetNearestViewersRequest,
    ) -> Vec<proto::NearestViewer> {
        let nearest_to = |slot: Slot| {
            let found = Location::of(slot, &world.entities).and_then(|at| {
                match request.entities.len() {
                    // An index would cost more to build than it saves.
                    1 => scan(world, at),
                    _ => self.search(world, at),
                }
            });
            proto::NearestViewer {
                entity: world.entities[slot].id.0,
                distance: Some(found.map_or(f64::INFINITY, |(squared, _)| squared.sqrt())),
                viewer: found.map(|(_, viewer)| viewer),
            }
        };
        if let (Some(within), []) = (request.within, request.entities.as_slice()) {
            let close =
                |to: &proto::NearestViewer| to.viewer.is_some() && to.distance <= Some(within);
            let mut results: Vec<_> =
                world.entities.slots().map(nearest_to).filter(close).collect();
            results.sort_unstable_by_key(|result| result.entity);
            return results;
        }
        let answer = |&entity: &u64| match world.entities.slot_of(EntityId(entity)) {
            Some(slot) => nearest_to(slot),
            None => proto::NearestViewer { entity, distance: None, viewer: None },
        };
        request.entities.iter().map(answer).collect()
    }

    /// The nearest avatar's squared distance, and its viewer.
    fn search(&self, world: &World, from: Location) -> Option<(f64, u64)> {
        let tree = self.0.get_or_init(|| build(world)).get(&from.space)?;
        let (avatar, squared) =
            tree.nearest_neighbor_iter_with_distance_2(from.position?).next()?;
        Some((squared, avatar.data))
    }
}

/// Finds what `search` does, without the index.
fn scan(world: &World, from: Location) -> Option<(f64, u64)> {
    let position = from.position?;
    let in_space = avatars(world).filter(|&(space, _)| space == from.space);
    let measured = in_space.map(|(_, avatar)| (avatar.distance_2(&position), avatar.data));
    measured.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
}

/// Each avatar that has a position, with its space.
fn avatars(world: &World) -> impl Iterator<Item = (u64, Avatar)> {
    world.viewers.iter().filter_map(|(&ViewerId(id), viewer)| {
        let Location { space, position } =
            viewer.avatar_slot.and(Some(viewer.avatar_state.location))?;
        Some((space, Avatar::new(position?, id)))
    })
}

fn build(world: &World) -> HashMap<u64, RTree<Avatar>> {
    let mut spaces: HashMap<u64, Vec<Avatar>> = HashMap::default();
    for (space, avatar) in avatars(world) {
        spaces.entry(space).or_default().push(avatar);
    }
    let tree = |mut avatars: Vec<Avatar>| {
        // Keeping only the lowest id at each point settles ties the same way every time.
        avatars.sort_unstable_by_key(|avatar| (avatar.geom().map(f64::to_bits), avatar.data));
        avatars.dedup_by_key(|avatar| *avatar.geom());
        RTree::bulk_load(avatars)
    };
    spaces.into_iter().map(|(space, avatars)| (space, tree(avatars))).collect()
}
