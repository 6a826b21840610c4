//! Distances to the nearest avatar, whatever is being streamed.

use std::sync::OnceLock;

use foldhash::HashMap;
use prost::Message;
use rstar::{AABB, Envelope, PointDistance, RTree, RTreeObject, primitives::GeomWithData};
use viewcast_proto as proto;

use crate::error::Error;
use crate::ids::{EntityId, Slot, ViewerId};
use crate::world::{EntityFlags, Location, Member, World};

/// gRPC clients take 4 MiB by default. The rest is room for the token.
const PAGE_BYTES: usize = (4 << 20) - 32;
/// Without a least size, a distance of 0 would put all avatars in one group.
const SMALLEST_GROUP: f64 = 1e-3;
/// A result's tag and length.
const RESULT_HEADER_BYTES: usize = 2;

/// An avatar's position, and its viewer's id.
type Avatar = GeomWithData<[f64; 3], u64>;

/// A tree of avatars for each space, built when first needed. It holds for one revision.
#[derive(Default)]
pub(crate) struct NearestIndex(OnceLock<HashMap<u64, RTree<Avatar>>>);

impl NearestIndex {
    /// A page's token is the index in the request, or for `within` the id, at which it starts.
    pub fn nearest_viewers(
        &self,
        world: &World,
        request: &proto::GetNearestViewersRequest,
    ) -> Result<proto::GetNearestViewersResponse, Error> {
        let start = match request.page_token.as_str() {
            "" => 0,
            token => token.parse().map_err(|_| {
                Error::Invalid("page_token: it is not an answer's next_page_token".into())
            })?,
        };
        let nearest_to = |entity, slot: Slot| {
            let found = Location::of(slot, &world.entities).and_then(|at| {
                match request.entities.len() {
                    // An index would cost more to build than it saves.
                    1 => scan(world, at),
                    _ => self.search(world, at),
                }
            });
            proto::NearestViewer {
                entity,
                distance: Some(found.map_or(f64::INFINITY, |(squared, _)| squared.sqrt())),
                viewer: found.map(|(_, viewer)| viewer),
            }
        };
        if let (Some(within), []) = (request.within, request.entities.as_slice()) {
            let slots = around_avatars(world, within).into_iter();
            let listed = slots.map(|slot| (world.entities[slot].id.0, slot));
            let mut candidates = Vec::from_iter(listed.filter(|&(id, _)| id >= start));
            candidates.sort_unstable();
            let all = candidates.into_iter().map(|(id, slot)| (id, nearest_to(id, slot)));
            let close = all.filter(|(_, to)| to.viewer.is_some() && to.distance <= Some(within));
            return Ok(page(close, request.page_size));
        }
        let answer = |entity| match world.entities.slot_of(EntityId(entity)) {
            Some(slot) => nearest_to(entity, slot),
            None => proto::NearestViewer { entity, distance: None, viewer: None },
        };
        let asked = (0..).zip(&request.entities).skip_while(|&(index, _)| index < start);
        Ok(page(asked.map(|(index, &entity)| (index, answer(entity))), request.page_size))
    }

    /// The nearest avatar's squared distance, and its viewer.
    fn search(&self, world: &World, from: Location) -> Option<(f64, u64)> {
        let tree = self.0.get_or_init(|| build(world)).get(&from.space)?;
        let (avatar, squared) =
            tree.nearest_neighbor_iter_with_distance_2(from.position?).next()?;
        Some((squared, avatar.data))
    }
}

/// Each result comes with the token of a page that would start at it.
fn page(
    results: impl Iterator<Item = (u64, proto::NearestViewer)>,
    size: u32,
) -> proto::GetNearestViewersResponse {
    let (mut page, mut bytes) = (proto::GetNearestViewersResponse::default(), 0);
    for (token, result) in results {
        bytes += RESULT_HEADER_BYTES + result.encoded_len();
        if bytes > PAGE_BYTES || (size > 0 && page.results.len() == size as usize) {
            page.next_page_token = token.to_string();
            break;
        }
        page.results.push(result);
    }
    page
}

/// Every entity that is within `distance` of an avatar, once each, along with some that are not.
fn around_avatars(world: &World, distance: f64) -> Vec<Slot> {
    let entities = &world.entities;
    // Avatars that stand together would search the same cells, so each group searches once.
    let mut groups: HashMap<(u64, [i64; 3]), AABB<[f64; 3]>> = HashMap::default();
    for (space, avatar) in avatars(world) {
        let (cube, at) =
            (avatar.geom().map(|at| (at / distance.max(SMALLEST_GROUP)) as i64), avatar.envelope());
        groups.entry((space, cube)).or_insert(at).merge(&at);
    }
    // A cell is known by its first entity, and has the box that holds the avatars near it.
    let mut cells: HashMap<Slot, (&[Member], AABB<[f64; 3]>)> = HashMap::default();
    let mut work = 0;
    for ((space, _), group) in groups {
        let (low, high) = (group.lower(), group.upper());
        let width = (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max);
        work += entities.grid.within(space, low, distance + width, |members| {
            cells.entry(members[0].slot).or_insert((members, group)).1.merge(&group);
        });
        if work > entities.len() {
            return entities.slots().collect();
        }
    }
    let mut found = Vec::from_iter(entities.everywhere.iter().copied());
    for (members, avatars) in cells.into_values() {
        let away = |slot| avatars.distance_2(&entities.spatial(slot).position).sqrt();
        found.extend(members.iter().map(|it| it.slot).filter(|&slot| away(slot) <= distance));
    }
    let mut next = 0;
    while let Some(&slot) = found.get(next) {
        if entities.spatial(slot).flags.contains(EntityFlags::PARENT) {
            found.extend(entities.children_of(slot));
        }
        next += 1;
    }
    found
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
