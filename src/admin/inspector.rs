//! The inspector's files. `inspector/` has their source, and builds them.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};

use super::Shared;

/// Each one's path, media type and text.
const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/assets/inspector.js", "text/javascript; charset=utf-8", include_str!("assets/inspector.js")),
    ("/assets/inspector.css", "text/css; charset=utf-8", include_str!("assets/inspector.css")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub(super) fn routes() -> Router<Shared> {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
