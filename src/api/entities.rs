//! The calls on a world's entities.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use viewcast_core::EntityId;
use viewcast_proto as proto;

use super::{Call, Proto, not_found};
use crate::api::types::{EntityDetail, EntityFilter, EntityList, NearestViewer, Page, Uint64};
use crate::worlds::{Error, WorldHandle, actor::WorldActor};

/// A listing looks at this many slots in one turn, about a tenth of a millisecond's work.
pub(crate) const SLOTS_PER_TURN: usize = 8192;

/// The page starts at a slot. Ticks go on while a large world is searched.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListEntities {
    pub filter: EntityFilter,
    pub page: Page<usize>,
}

impl Call for ListEntities {
    const NAME: &str = "list_entities";
    type Answer = EntityList;

    async fn run(self, world: Arc<WorldHandle>) -> Result<EntityList, Error> {
        let Self { filter, page } = self;
        let (mut list, mut start) = (EntityList::default(), page.start);
        loop {
            let (room, end) =
                (page.size - list.entities.len(), start.saturating_add(SLOTS_PER_TURN));
            let turn = world.call_in_turn(move |WorldActor { live, .. }| {
                let found = live.entities_in(start..end).filter(|(_, each)| filter.admits(each));
                // One more than fits shows where the next page starts, and that there is one.
                (
                    Vec::from_iter(found.take(room.saturating_add(1))),
                    live.slot_count(),
                    live.last_tick(),
                )
            });
            let (found, slot_count, last_tick) = turn.await?;
            list.tick = last_tick.map(|(number, _)| Uint64(number));
            list.time_micros = last_tick.map(|(_, time_micros)| Uint64(time_micros));
            list.next_page_token = found.get(room).map(|(slot, _)| slot.to_string());
            list.entities.extend(found.into_iter().take(room).map(|(_, entity)| entity.into()));
            if list.next_page_token.is_some() || end >= slot_count {
                return Ok(list);
            }
            start = end;
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DescribeEntity(pub u64);

impl Call for DescribeEntity {
    const NAME: &str = "describe_entity";
    type Answer = EntityDetail;

    async fn run(self, world: Arc<WorldHandle>) -> Result<EntityDetail, Error> {
        let (whereabouts, state) =
            world.call_in_turn(move |driver| driver.live.entity(EntityId(self.0))).await??;
        Ok(EntityDetail::new(whereabouts, state))
    }
}

/// For a game's AI, so it does not queue behind those who are only looking.
#[derive(Serialize, Deserialize)]
pub(crate) struct NearestViewers(pub Proto<proto::GetNearestViewersRequest>);

impl Call for NearestViewers {
    const NAME: &str = "nearest_viewers";
    type Answer = Proto<proto::GetNearestViewersResponse>;

    async fn run(self, world: Arc<WorldHandle>) -> Result<Self::Answer, Error> {
        let Self(Proto(request)) = self;
        world.call(move |driver| Proto(driver.live.nearest_viewers(&request))).await
    }
}

/// Of one entity.
#[derive(Serialize, Deserialize)]
pub(crate) struct FindNearestViewer(pub u64);

impl Call for FindNearestViewer {
    const NAME: &str = "find_nearest_viewer";
    type Answer = NearestViewer;

    async fn run(self, world: Arc<WorldHandle>) -> Result<NearestViewer, Error> {
        let Self(entity) = self;
        let request =
            proto::GetNearestViewersRequest { entities: vec![entity], ..Default::default() };
        let mut found =
            world.call_in_turn(move |driver| driver.live.nearest_viewers(&request)).await?;
        let known = found.results.pop().filter(|nearest| nearest.distance.is_some());
        Ok(known.ok_or_else(|| not_found(format!("entity {entity} is not in the world")))?.into())
    }
}
