//! The routes of a world's entities.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};
use viewcast_proto::cluster::{Bounds, EntityInfo, EntityPage, ListEntities};

use super::extract::{Path, Query};
use super::params::{EntityPath, NoQuery, PageQuery, WorldPath};
use super::types::{EntityDetail, EntityList, NearestViewer, Uint64};
use super::{Reply, Shared, error::Error};
use crate::api::Call;

pub(super) fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::default()
        .routes(routes!(list_entities))
        .routes(routes!(get_entity))
        .routes(routes!(get_nearest_viewer))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct EntityQuery {
    class: Option<u32>,
    space: Option<Uint64>,
    min_x: Option<f64>,
    max_x: Option<f64>,
    min_y: Option<f64>,
    max_y: Option<f64>,
    min_z: Option<f64>,
    max_z: Option<f64>,
    #[param(ignore)]
    page_size: Option<String>,
    #[param(ignore)]
    page_token: Option<String>,
}

/// List a world's entities.
///
/// Only those that meet every filter are listed. Bounds are inclusive, and leave out whatever has
/// no position.
#[utoipa::path(
    get, path = "/v1/worlds/{world}/entities", tag = "entities",
    params(WorldPath, EntityQuery, PageQuery),
    responses((status = OK, description = "One page.", body = EntityList)),
)]
async fn list_entities(
    relay: State<Shared>,
    Path(path): Path<WorldPath>,
    Query(query): Query<EntityQuery>,
) -> Reply<EntityList> {
    let (min, max) =
        ([query.min_x, query.min_y, query.min_z], [query.max_x, query.max_y, query.max_z]);
    for (side, bounds) in [("min", min), ("max", max)] {
        if let Some(axis) = bounds.iter().position(|bound| bound.is_some_and(|at| !at.is_finite()))
        {
            return Err(Error::invalid(format!("{side}_{} must be finite", ["x", "y", "z"][axis])));
        }
    }
    let call = Call::ListEntities(ListEntities {
        page: PageQuery { page_size: query.page_size, page_token: query.page_token }.page()?,
        class_id: query.class,
        space: query.space.map(|space| space.0),
        bounds: min.into_iter().zip(max).map(|(min, max)| Bounds { min, max }).collect(),
    });
    Ok(Json(relay.ask::<EntityPage>(&path.world, call).await?.into()))
}

/// Get an entity's whole state.
#[utoipa::path(
    get, path = "/v1/worlds/{world}/entities/{entity}", tag = "entities", params(EntityPath),
    responses((status = OK, description = "The entity.", body = EntityDetail)),
)]
async fn get_entity(
    relay: State<Shared>,
    Path(path): Path<EntityPath>,
    _: NoQuery,
) -> Reply<EntityDetail> {
    let call = Call::DescribeEntity(path.entity.0);
    Ok(Json(relay.ask::<EntityInfo>(&path.world, call).await?.into()))
}

/// Find the viewer whose avatar is nearest to an entity.
#[utoipa::path(
    get, path = "/v1/worlds/{world}/entities/{entity}/nearest-viewer", tag = "entities",
    params(EntityPath),
    responses((status = OK, description = "The viewer, if any.", body = NearestViewer)),
)]
async fn get_nearest_viewer(
    relay: State<Shared>,
    Path(path): Path<EntityPath>,
    _: NoQuery,
) -> Reply<NearestViewer> {
    let call = Call::FindNearestViewer(path.entity.0);
    Ok(Json(relay.ask::<viewcast_proto::NearestViewer>(&path.world, call).await?.into()))
}
