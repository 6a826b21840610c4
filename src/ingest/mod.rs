//! The control port: `RelayService`, gRPC health and reflection.

mod codec;
mod decode;
mod departure;
mod publish;
mod service;

/// `RelayService`, with its requests still encoded.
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
use crate::telemetry::Limit;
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

    let (limits, worlds) = (relay.worlds.limits, relay.worlds.clone());
    let decoder = Arc::new(decode::Decoder::new(DESCRIPTORS, limits.message_entries)?);
    let service = RelayServiceServer::new(service::Service { relay, tokens, decoder });
    let service = ServiceExt::<Request>::map_response(
        service.max_decoding_message_size(limits.message_bytes),
        // tonic refuses a unary request that is too long before the service sees it.
        move |response| match Status::from_header_map(response.headers()) {
            Some(status) if status.code() == Code::OutOfRange => {
                worlds.telemetry.limit_hit(Limit::MESSAGE_BYTES);
                Status::from(oversized(limits.message_bytes)).into_http()
            }
            _ => response,
        },
    );
    let routes = Routes::default()
        .add_service(health.max_decoding_message_size(SMALL_MESSAGE_BYTES))
        .add_service(reflection().build_v1()?.max_decoding_message_size(SMALL_MESSAGE_BYTES))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(SMALL_MESSAGE_BYTES));
    Ok(routes.into_axum_router().route_service(&format!("/{SERVICE_NAME}/{{*method}}"), service))
}

/// This replaces tonic's `OUT_OF_RANGE`, where every other gRPC server says `RESOURCE_EXHAUSTED`.
fn oversized(limit: usize) -> Error {
    let cause = format!(
        "the message is over the limit of {limit} bytes; a tick can be split with tick.more"
    );
    Error::over(Limit::MESSAGE_BYTES, &cause)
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
