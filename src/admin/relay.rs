//! The routes of the relay itself.

use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, Router, extract::State, routing::get};
use serde_json::Value;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Shared, params::NoQuery};

pub(super) fn routes(config: Value) -> OpenApiRouter<Shared> {
    OpenApiRouter::default()
        .routes(routes!(get_config))
        .layer(Extension(config))
        .routes(routes!(drain))
}

/// These speak their callers' formats, and so are not part of the API's document.
pub(super) fn probes() -> Router<Shared> {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
}

/// Get the effective configuration, without its secrets.
#[utoipa::path(
    get, path = "/v1/config", tag = "relay",
    responses((status = OK, description = "Nested like the configuration file.", body = Object)),
)]
async fn get_config(Extension(config): Extension<Value>, _: NoQuery) -> Json<Value> {
    Json(config)
}

/// Drain the relay.
///
/// Readiness goes off, publishers and clients are told to reconnect, and new ones are refused.
/// The process stays up, and stays drained until it is restarted.
#[utoipa::path(
    post, path = "/v1/drain", tag = "relay",
    responses((status = NO_CONTENT, description = "It is drained, or already was.")),
)]
async fn drain(relay: State<Shared>, _: NoQuery) -> StatusCode {
    tracing::info!("an operator drained the relay");
    relay.worlds.drain();
    StatusCode::NO_CONTENT
}

async fn readiness(relay: State<Shared>) -> impl IntoResponse {
    match (relay.worlds.draining.is_cancelled(), relay.worlds.stopping.is_cancelled()) {
        (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "drained\n"),
        _ => (StatusCode::OK, "ready\n"),
    }
}

async fn metrics(State(relay): State<Shared>) -> Result<Response, StatusCode> {
    // Counting the gauges visits every connection.
    let text =
        tokio::task::spawn_blocking(move || relay.worlds.telemetry.render(&relay.worlds.gauges()));
    let text = text.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
