//! The client port. Each transport only moves whole messages for a session.

mod grpc;
mod websocket;
mod webtransport;

use axum::routing::{get, post};
use axum::{Router, response::Response};
use tonic::{Status, server::NamedService};

use crate::rpc::{relay_service_server, viewer_service_server::ViewerServiceServer};
use crate::session::Sessions;
pub(crate) use webtransport::Endpoint;

const WATCH_PATH: &str = "/v1/watch";

pub(crate) fn routes(sessions: Sessions) -> Router {
    let service = ViewerServiceServer::new(grpc::Viewers(sessions.clone()))
        .max_decoding_message_size(sessions.message_bytes());
    let name = ViewerServiceServer::<grpc::Viewers>::NAME;
    Router::new()
        .route(WATCH_PATH, get(websocket::upgrade))
        .route_service(&format!("/{name}/{{*method}}"), service)
        .route(&format!("/{}/{{*method}}", relay_service_server::SERVICE_NAME), post(wrong_port))
        .with_state(sessions)
}

async fn wrong_port() -> Response {
    Status::unimplemented("this is the client port; a game server uses the control port")
        .into_http()
}
