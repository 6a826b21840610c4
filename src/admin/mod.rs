//! The admin port: probes and metrics.

use std::sync::Arc;

use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::{Router, extract::State, response::IntoResponse, routing::get};

use crate::runtime::Runtime;

pub(crate) fn routes(runtime: Arc<Runtime>, _config: serde_json::Value) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(runtime)
}

async fn readiness(State(runtime): State<Arc<Runtime>>) -> impl IntoResponse {
    if runtime.draining().is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

async fn metrics(State(runtime): State<Arc<Runtime>>) -> Result<impl IntoResponse, StatusCode> {
    // The census visits every connection.
    let text = tokio::task::spawn_blocking(move || runtime.telemetry().render(&runtime.census()));
    let text = text.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
