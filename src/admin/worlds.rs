//! The routes of whole worlds.

use axum::extract::State;
use axum::{Json, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};
use viewcast_proto::cluster::{self, Empty, WorldInfo};

use super::extract::{JsonBody, Path, Query};
use super::params::{NoQuery, PageQuery, WorldPath};
use super::types::{PassStats, WorldDetail, WorldList, WorldPatch};
use super::{Reply, Shared, error::Error};
use crate::api::Call;

pub(super) fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::default()
        .routes(routes!(list_worlds))
        .routes(routes!(get_world, retune_world, delete_world))
        .routes(routes!(force_pass))
}

/// List the worlds, with their statistics.
#[utoipa::path(
    get, path = "/v1/worlds", tag = "worlds", params(PageQuery),
    responses((status = OK, description = "One page.", body = WorldList)),
)]
async fn list_worlds(relay: State<Shared>, Query(query): Query<PageQuery>) -> Reply<WorldList> {
    let (after, size) = query.start_and_size::<String>()?;
    Ok(Json(WorldList::new(relay.list_worlds(&after, size + 1).await?, size)))
}

/// Get a world's statistics and declaration.
#[utoipa::path(
    get, path = "/v1/worlds/{world}", tag = "worlds", params(WorldPath),
    responses((status = OK, description = "The world.", body = WorldDetail)),
)]
async fn get_world(
    relay: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
) -> Reply<WorldDetail> {
    Ok(Json(relay.ask::<WorldInfo>(&path.world, Call::DescribeWorld(Empty {})).await?.into()))
}

/// Retune a world.
///
/// It takes effect at once, whole or not at all, and lasts until a publisher next opens the world.
#[utoipa::path(
    patch, path = "/v1/worlds/{world}", tag = "worlds", params(WorldPath), request_body = WorldPatch,
    responses((status = OK, description = "The world as retuned.", body = WorldDetail)),
)]
async fn retune_world(
    relay: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
    JsonBody(patch): JsonBody<WorldPatch>,
) -> Reply<WorldDetail> {
    let world: WorldInfo = relay.ask(&path.world, Call::PatchWorld(patch.try_into()?)).await?;
    tracing::info!(world = path.world, "an operator retuned the world");
    Ok(Json(world.into()))
}

/// Delete a world.
///
/// Its clients are told not to retry, and its publisher's stream ends with `NOT_FOUND`.
#[utoipa::path(
    delete, path = "/v1/worlds/{world}", tag = "worlds", params(WorldPath),
    responses((status = NO_CONTENT, description = "It is gone.")),
)]
async fn delete_world(
    relay: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
) -> Result<StatusCode, Error> {
    relay.delete(&path.world).await?;
    tracing::info!(world = path.world, "an operator deleted the world");
    Ok(StatusCode::NO_CONTENT)
}

/// Rank every connected viewer now.
///
/// Viewers beyond one tick's work limit follow in the next ticks.
#[utoipa::path(
    post, path = "/v1/worlds/{world}/pass", tag = "worlds", params(WorldPath),
    responses((status = OK, description = "What was done at once.", body = PassStats)),
)]
async fn force_pass(
    relay: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
) -> Reply<PassStats> {
    let call = Call::ForcePass(Empty {});
    Ok(Json(relay.ask::<cluster::PassStats>(&path.world, call).await?.into()))
}
