//! The routes of whole worlds.

use axum::extract::State;
use axum::{Json, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::extract::{JsonBody, Path, Query};
use super::params::{NoQuery, PageQuery, WorldPath};
use super::{Reply, Shared, error::Error};
use crate::api::types::{PassStats, WorldDetail, WorldList, WorldPatch};
use crate::api::{DescribeWorld, ForcePass, PatchWorld};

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
async fn list_worlds(runtime: State<Shared>, Query(query): Query<PageQuery>) -> Reply<WorldList> {
    Ok(Json(runtime.list_worlds(&query.page()?).await?))
}

/// Get a world's statistics and declaration.
#[utoipa::path(
    get, path = "/v1/worlds/{world}", tag = "worlds", params(WorldPath),
    responses((status = OK, description = "The world.", body = WorldDetail)),
)]
async fn get_world(
    runtime: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
) -> Reply<WorldDetail> {
    Ok(Json(runtime.ask(&path.world, DescribeWorld).await?))
}

/// Retune a world.
///
/// It takes effect at once, whole or not at all, and lasts until a publisher next opens the world.
#[utoipa::path(
    patch, path = "/v1/worlds/{world}", tag = "worlds", params(WorldPath), request_body = WorldPatch,
    responses((status = OK, description = "The world as retuned.", body = WorldDetail)),
)]
async fn retune_world(
    runtime: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
    JsonBody(patch): JsonBody<WorldPatch>,
) -> Reply<WorldDetail> {
    let world = runtime.ask(&path.world, PatchWorld(patch)).await?;
    tracing::info!(world = path.world, "an operator retuned the world");
    Ok(Json(world))
}

/// Delete a world.
///
/// Its clients are told not to retry, and its publisher's stream ends with `NOT_FOUND`.
#[utoipa::path(
    delete, path = "/v1/worlds/{world}", tag = "worlds", params(WorldPath),
    responses((status = NO_CONTENT, description = "It is gone.")),
)]
async fn delete_world(
    runtime: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
) -> Result<StatusCode, Error> {
    runtime.delete(&path.world).await?;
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
    runtime: State<Shared>,
    Path(path): Path<WorldPath>,
    _: NoQuery,
) -> Reply<PassStats> {
    Ok(Json(runtime.ask(&path.world, ForcePass).await?))
}
