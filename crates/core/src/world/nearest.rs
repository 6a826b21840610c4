//! Distances to the nearest avatar, whatever is being streamed.

use foldhash::HashMap;
use rstar::{PointDistance, RTree, primitives::GeomWithData};
use viewcast_proto as proto;
use viewcast_wire::Slot;

use super::World;
use super::viewer::Standpoint;

/// An avatar's position, and its viewer's id.
type Avatar = GeomWithData<[f64; 3], u64>;

/// By space.
pub(super) type Avatars = HashMap<u64, RTree<Avatar>>;

impl World {
    pub fn nearest_viewers(
        &self,
        request: &proto::GetNearestViewersRequest,
    ) -> Vec<proto::NearestViewer> {
        let nearest_to = |slot: Slot| {
            let found = Standpoint::of(slot, &self.entities).and_then(|at| {
                match request.entities.len() {
                    // An index would cost more to build than it saves.
                    1 => self.scan_avatars(at),
                    _ => self.search_avatars(at),
                }
            });
            proto::NearestViewer {
                entity: self.entities[slot].id,
                distance: Some(found.map_or(f64::INFINITY, |(squared, _)| squared.sqrt())),
                viewer: found.map(|(_, viewer)| viewer),
            }
        };
        if let (Some(within), []) = (request.within, request.entities.as_slice()) {
            let close =
                |to: &proto::NearestViewer| to.viewer.is_some() && to.distance <= Some(within);
            let mut results: Vec<_> = self.entities.slots().map(nearest_to).filter(close).collect();
            results.sort_unstable_by_key(|result| result.entity);
            return results;
        }
        let answer = |&entity: &u64| match self.entities.holder(entity) {
            Some(slot) => nearest_to(slot),
            None => proto::NearestViewer { entity, distance: None, viewer: None },
        };
        request.entities.iter().map(answer).collect()
    }

    /// The nearest avatar's squared distance, and its viewer.
    fn search_avatars(&self, from: Standpoint) -> Option<(f64, u64)> {
        let tree = self.avatars.get_or_init(|| self.index_avatars()).get(&from.space)?;
        let (avatar, squared) =
            tree.nearest_neighbor_iter_with_distance_2(from.position?).next()?;
        Some((squared, avatar.data))
    }

    /// The same, without the index.
    fn scan_avatars(&self, from: Standpoint) -> Option<(f64, u64)> {
        let position = from.position?;
        let in_space = self.placed_avatars().filter(|&(space, _)| space == from.space);
        let measured = in_space.map(|(_, avatar)| (avatar.distance_2(&position), avatar.data));
        measured.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
    }

    /// Each with its space.
    fn placed_avatars(&self) -> impl Iterator<Item = (u64, Avatar)> {
        self.viewers.iter().filter_map(|(&id, viewer)| {
            let Standpoint { space, position } =
                viewer.avatar_slot.and(Some(viewer.body.standpoint))?;
            Some((space, Avatar::new(position?, id)))
        })
    }

    fn index_avatars(&self) -> Avatars {
        let mut spaces: HashMap<u64, Vec<Avatar>> = HashMap::default();
        for (space, avatar) in self.placed_avatars() {
            spaces.entry(space).or_default().push(avatar);
        }
        let tree = |mut avatars: Vec<Avatar>| {
            // One per spot, the lowest id: ties come out the same every time, and cost no search.
            avatars.sort_unstable_by_key(|avatar| (avatar.geom().map(f64::to_bits), avatar.data));
            avatars.dedup_by_key(|avatar| *avatar.geom());
            RTree::bulk_load(avatars)
        };
        spaces.into_iter().map(|(space, avatars)| (space, tree(avatars))).collect()
    }
}
