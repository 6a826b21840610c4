//! The calls that gRPC and the admin API share. Each takes plain values and gives one back.

use std::time::Duration;

use viewcast_proto as proto;
use viewcast_wire::{Close, CloseReason, Retry};

use super::driver::Driver;
use super::model::{
    EntityDetail, EntityFilter, EntityList, NearestViewer, Page, PassStats, Uint64, View, Viewer,
    ViewerList, WorldDetail, WorldList, WorldPatch,
};
use super::{Error, Runtime};
use crate::link::{close, now};

/// A listing looks at this many slots in one turn, about a tenth of a millisecond's work.
pub(super) const SLOTS_PER_TURN: usize = 8192;

impl Runtime {
    /// The page starts after a name.
    pub fn list_worlds(&self, page: &Page<String>) -> WorldList {
        let mut worlds: Vec<_> = self.worlds.lock().values().cloned().collect();
        worlds.retain(|world| world.name > page.start);
        worlds.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        WorldList {
            next_page_token: worlds.get(page.size).map(|_| worlds[page.size - 1].name.clone()),
            worlds: worlds.iter().take(page.size).map(|world| world.summary()).collect(),
        }
    }

    pub async fn describe_world(&self, name: &str) -> Result<WorldDetail, Error> {
        let world = self.world(name)?;
        let declared = world.call_in_turn(|driver| driver.live.declaration().to_proto()).await?;
        Ok(WorldDetail::new(world.summary(), declared))
    }

    /// Replaces whole classes and the policy.
    pub async fn update_world(
        &self,
        request: proto::UpdateWorldRequest,
    ) -> Result<proto::World, Error> {
        self.world(&request.world)?.call_in_turn(move |driver| driver.retune(&request)).await?
    }

    /// Changes single values. Two patches at once cannot undo one another.
    pub async fn patch_world(&self, name: &str, patch: WorldPatch) -> Result<WorldDetail, Error> {
        let world = self.world(name)?;
        let retuned = world.call_in_turn(move |driver| {
            driver.retune(&patch.onto(driver.live.declaration().to_proto()))
        });
        let declared = retuned.await??;
        Ok(WorldDetail::new(world.summary(), declared))
    }

    pub async fn force_pass(&self, world: &str) -> Result<PassStats, Error> {
        self.world(world)?.call_in_turn(Driver::force_pass).await
    }

    /// The page starts at a slot. Ticks go on while a large world is searched.
    pub async fn list_entities(
        &self,
        world: &str,
        filter: EntityFilter,
        page: Page<usize>,
    ) -> Result<EntityList, Error> {
        let (world, mut list, mut start) = (self.world(world)?, EntityList::default(), page.start);
        loop {
            let (room, end) =
                (page.size - list.entities.len(), start.saturating_add(SLOTS_PER_TURN));
            let turn = world.call_in_turn(move |Driver { live, .. }| {
                let found = live.entities_in(start..end).filter(|(_, each)| filter.admits(each));
                // One more than fits shows where the next page starts, and that there is one.
                (Vec::from_iter(found.take(room + 1)), live.slot_count(), live.last_tick())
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

    pub async fn describe_entity(&self, world: &str, entity: u64) -> Result<EntityDetail, Error> {
        let found = self.world(world)?.call_in_turn(move |driver| driver.live.entity(entity)).await;
        let (whereabouts, state) = found??;
        Ok(EntityDetail::new(whereabouts, state))
    }

    /// For a game's AI, so it does not queue behind those who are only looking.
    pub async fn nearest_viewers(
        &self,
        request: proto::GetNearestViewersRequest,
    ) -> Result<proto::GetNearestViewersResponse, Error> {
        if request.entities.is_empty() && request.within.is_some_and(|d| d.is_nan() || d < 0.0) {
            let refusal = "within: it must be a distance of 0 or more";
            return Err(viewcast_core::Error::Invalid(refusal.into()).into());
        }
        self.world(&request.world)?.call(move |driver| driver.live.nearest_viewers(&request)).await
    }

    pub async fn nearest_viewer(&self, world: &str, entity: u64) -> Result<NearestViewer, Error> {
        let request =
            proto::GetNearestViewersRequest { entities: vec![entity], ..Default::default() };
        let world = self.world(world)?;
        let mut found =
            world.call_in_turn(move |driver| driver.live.nearest_viewers(&request)).await?;
        let known = found.results.pop().filter(|nearest| nearest.distance.is_some());
        Ok(known.ok_or_else(|| not_found(format!("entity {entity} is not in the world")))?.into())
    }

    /// The page starts at an id. It reads each viewer's id once, as a tick does.
    pub async fn list_viewers(
        &self,
        world: &str,
        connected: Option<bool>,
        page: Page<u64>,
    ) -> Result<ViewerList, Error> {
        let list = move |Driver { live, .. }: &mut Driver| {
            let is_wanted = |&id: &u64| {
                id >= page.start && connected.is_none_or(|wanted| wanted == live.is_connected(id))
            };
            let mut ids: Vec<_> = live.viewer_ids().filter(is_wanted).collect();
            let next = (ids.len() > page.size).then(|| *ids.select_nth_unstable(page.size).1);
            ids.truncate(page.size);
            ids.sort_unstable();
            let (states, now) = (ids.into_iter().filter_map(|id| live.viewer(id).ok()), now());
            let viewers = states.map(|state| Viewer::new(&state, now)).collect();
            ViewerList { viewers, next_page_token: next.map(|id| id.to_string()) }
        };
        self.world(world)?.call_in_turn(list).await
    }

    pub async fn describe_viewer(&self, world: &str, viewer: u64) -> Result<Viewer, Error> {
        let describe =
            move |driver: &mut Driver| Ok(Viewer::new(&driver.live.viewer(viewer)?, now()));
        self.world(world)?.call_in_turn(describe).await?
    }

    /// The page starts at a place in the view's order.
    pub async fn view(&self, world: &str, viewer: u64, page: Page<usize>) -> Result<View, Error> {
        let (world, places) =
            (self.world(world)?, page.start..page.start.saturating_add(page.size));
        let survey = world.call_in_turn(move |driver| driver.live.survey(viewer, places)).await??;
        Ok(View::new(survey, page.start))
    }

    pub async fn explain(
        &self,
        proto::ExplainRequest { world, viewer, entity }: proto::ExplainRequest,
    ) -> Result<proto::ExplainResponse, Error> {
        let world = self.world(&world)?;
        Ok(world.call_in_turn(move |driver| driver.live.explain(viewer, entity)).await??)
    }

    /// Without `retry_after` the client is told not to come back, though its token stays valid.
    pub fn disconnect(
        &self,
        world: &str,
        viewer: u64,
        retry_after: Option<Duration>,
    ) -> Result<(), Error> {
        let world = self.world(world)?;
        let kicked = close(CloseReason::Kicked, "an operator disconnected the viewer");
        let kicked = Close { retry: retry_after.map_or(Retry::Never, Retry::After), ..kicked };
        let mut roster = world.roster.lock();
        let connection = roster.connection_of(viewer);
        let connection =
            connection.ok_or_else(|| not_found(format!("viewer {viewer} is not connected")))?;
        roster.leave(viewer, connection, Some(&kicked));
        world.changed.notify_one();
        Ok(())
    }
}

fn not_found(message: String) -> Error {
    viewcast_core::Error::NotFound(message).into()
}
