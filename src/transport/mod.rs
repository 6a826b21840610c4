//! The client port. Each transport only moves whole messages for a connection.

mod grpc;
mod websocket;
mod webtransport;

use axum::routing::{get, post};
use axum::{Router, response::Response};
use tonic::{Status, server::NamedService};

use crate::rpc::{relay_service_server, viewer_service_server::ViewerServiceServer};
use crate::session::Connections;
pub(crate) use webtransport::Endpoint;

const WATCH_PATH: &str = "/v1/watch";

pub(crate) fn routes(connections: Connections) -> Router {
    let service = ViewerServiceServer::new(grpc::Viewers(connections.clone()))
        .max_decoding_message_size(connections.message_bytes());
    let name = ViewerServiceServer::<grpc::Viewers>::NAME;
    Router::new()
        .route(WATCH_PATH, get(websocket::upgrade))
        .route_service(&format!("/{name}/{{*method}}"), service)
        .route(&format!("/{}/{{*method}}", relay_service_server::SERVICE_NAME), post(wrong_port))
        .with_state(connections)
}

async fn wrong_port() -> Response {
    Status::unimplemented("this is the client port; a game server uses the control port")
        .into_http()
}
