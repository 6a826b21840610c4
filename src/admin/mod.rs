//! The admin port: the API, the inspector, probes and metrics.

mod document;
mod entities;
mod error;
mod extract;
mod inspector;
mod params;
mod relay;
mod types;
mod viewers;
mod worlds;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::{Json, Router, middleware::map_response, response::Response, routing::get};

use crate::relay::Relay;
pub(crate) use error::Error;

/// This is room for a patch of every class that a world may have.
const BODY_BYTES: usize = 1024 * 1024;

/// The page loads only its own files, cannot be framed, and cannot turn a string into markup.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

type Shared = Arc<Relay>;
type Reply<T> = Result<Json<T>, Error>;

/// `config` is shown as it is, so it must hold no secret.
pub(crate) fn routes(relay: Arc<Relay>, config: serde_json::Value) -> Router {
    let api = worlds::routes().merge(entities::routes()).merge(viewers::routes());
    let (api, document) = api.merge(relay::routes(config)).split_for_parts();
    let document = Arc::new(document::complete(document));
    let headers = [
        (CONTENT_SECURITY_POLICY, PAGE_POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    api.route("/v1/openapi.json", get(async move || Json((*document).clone())))
        .merge(relay::probes())
        .merge(inspector::routes())
        .fallback(error::no_route)
        .method_not_allowed_fallback(error::wrong_method)
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(map_response(move |response: Response| {
            std::future::ready((headers.clone(), response))
        }))
        .with_state(relay)
}
