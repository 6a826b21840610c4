//! Distances to the nearest avatar, whatever is being streamed.

use foldhash::HashMap;
use rstar::{RTree, primitives::GeomWithData};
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
        let avatars = self.avatars.get_or_init(|| self.index_avatars());
        let nearest_to = |slot: Slot| {
            let found = Standpoint::of(slot, &self.entities).and_then(|at| {
                let tree = avatars.get(&at.space)?;
                tree.nearest_neighbor_iter_with_distance_2(at.position?).next()
            });
            proto::NearestViewer {
                entity: self.entities[slot].id,
                distance: Some(found.map_or(f64::INFINITY, |(_, squared)| squared.sqrt())),
                viewer: found.map(|(avatar, _)| avatar.data),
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

    fn index_avatars(&self) -> Avatars {
        let mut spaces: HashMap<u64, Vec<Avatar>> = HashMap::default();
        for (&id, viewer) in self.viewers.iter().filter(|(_, viewer)| viewer.avatar_slot.is_some())
        {
            if let Standpoint { space, position: Some(position) } = viewer.body.standpoint {
                spaces.entry(space).or_default().push(Avatar::new(position, id));
            }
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
