//! The control port: `RelayService`, gRPC health and reflection.

mod decode;
mod departure;
mod encoded_tick;
mod messages;
mod publish;
mod service;

/// `RelayService`, with `()` in place of its requests, which [`messages`] reads.
mod generated {
    include!(concat!(env!("OUT_DIR"), "/ingest/viewcast.v1.rs"));
}

use std::sync::Arc;

use axum::{Router, extract::Request};
use tonic::{Code, Status, service::Routes};
use tonic_health::ServingStatus;
use tower::ServiceExt;

use crate::auth::Tokens;
use crate::relay::Relay;
use crate::worlds::Error;
use generated::relay_service_server::{RelayServiceServer, SERVICE_NAME};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
/// Health and reflection take no more than this, because tonic reserves whatever length a message declares.
const SMALL_MESSAGE_BYTES: usize = 4096;

pub(crate) async fn routes(relay: Arc<Relay>, tokens: Arc<Tokens>) -> anyhow::Result<Router> {
    let (mut reporter, health) = tonic_health::server::health_reporter();
    reporter.set_service_status(SERVICE_NAME, ServingStatus::Serving).await;
    let (draining, stopping) = (relay.worlds.draining.clone(), relay.worlds.stopping.clone());
    tokio::spawn(async move {
        draining.cancelled().await;
        for service in ["", SERVICE_NAME] {
            reporter.set_service_status(service, ServingStatus::NotServing).await;
        }
        stopping.cancelled().await;
        for service in ["", SERVICE_NAME] {
            // This ends the streams that watch the status, which would otherwise hold up the shutdown.
            reporter.clear_service_status(service).await;
        }
    });
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name(SERVICE_NAME)
            .with_service_name(tonic_health::pb::health_server::SERVICE_NAME)
    };

    let service = RelayServiceServer::new(service::Service { relay, tokens });
    let service = ServiceExt::<Request>::map_request(service, messages::set_body_aside);
    let routes = Routes::default()
        .add_service(health.max_decoding_message_size(SMALL_MESSAGE_BYTES))
        .add_service(reflection().build_v1()?.max_decoding_message_size(SMALL_MESSAGE_BYTES))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(SMALL_MESSAGE_BYTES));
    Ok(routes.into_axum_router().route_service(&format!("/{SERVICE_NAME}/{{*method}}"), service))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Invalid(_) => Code::InvalidArgument,
            Error::OverLimit { .. } => Code::ResourceExhausted,
            Error::NotFound(_) | Error::NoWorld(_) => Code::NotFound,
            Error::Deleted | Error::Abandoned => Code::NotFound,
            Error::Fenced => Code::Aborted,
            Error::ShuttingDown | Error::Unreachable(_) => Code::Unavailable,
            Error::Internal => Code::Internal,
        };
        Self::new(code, error.to_string())
    }
}
