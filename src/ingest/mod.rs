//! The control port: `RelayService`, gRPC health and reflection.

mod codec;
mod decode;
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
use crate::telemetry::Limit;
use crate::worlds::{Error, Worlds};
use generated::relay_service_server::{RelayServiceServer, SERVICE_NAME};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
/// For health and reflection. tonic reserves whatever length a message declares.
const SMALL_MESSAGE_BYTES: usize = 4096;

pub(crate) async fn routes(runtime: Arc<Worlds>, tokens: Arc<Tokens>) -> anyhow::Result<Router> {
    let (mut reporter, health) = tonic_health::server::health_reporter();
    reporter.set_service_status(SERVICE_NAME, ServingStatus::Serving).await;
    let (draining, stopping) = (runtime.draining().clone(), runtime.stopping().clone());
    tokio::spawn(async move {
        draining.cancelled().await;
        for service in ["", SERVICE_NAME] {
            reporter.set_service_status(service, ServingStatus::NotServing).await;
        }
        stopping.cancelled().await;
        for service in ["", SERVICE_NAME] {
            // Ends the streams that watch it, which would otherwise hold up the shutdown.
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

    let limit = runtime.limits().message_bytes;
    let decoder = Arc::new(decode::Decoder::new(DESCRIPTORS, runtime.limits().message_entries)?);
    let relay =
        RelayServiceServer::new(service::Relay { runtime: runtime.clone(), tokens, decoder });
    let relay = ServiceExt::<Request>::map_response(
        relay.max_decoding_message_size(limit),
        move |response| {
            // tonic refuses a unary request that is too long before the service sees it.
            match Status::from_header_map(response.headers()) {
                Some(status) if status.code() == Code::OutOfRange => {
                    runtime.telemetry().limit_hit(Limit::MESSAGE_BYTES);
                    Status::from(Error::from(oversized(limit))).into_http()
                }
                Some(status) if status.code() == Code::ResourceExhausted => {
                    runtime.telemetry().refused(status.message());
                    response
                }
                _ => response,
            }
        },
    );
    let routes = Routes::default()
        .add_service(health.max_decoding_message_size(SMALL_MESSAGE_BYTES))
        .add_service(reflection().build_v1()?.max_decoding_message_size(SMALL_MESSAGE_BYTES))
        .add_service(reflection().build_v1alpha()?.max_decoding_message_size(SMALL_MESSAGE_BYTES));
    Ok(routes.into_axum_router().route_service(&format!("/{SERVICE_NAME}/{{*method}}"), relay))
}

/// For tonic's `OUT_OF_RANGE`, where every other gRPC server says `RESOURCE_EXHAUSTED`.
fn oversized(limit: usize) -> viewcast_core::Error {
    viewcast_core::Error::OverLimit {
        limit: None,
        message: format!(
            "the message is over the limit of {limit} bytes; a tick can be split with tick.more {}",
            Limit::MESSAGE_BYTES
        ),
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        use viewcast_core::Error::{Invalid, NotFound, OverLimit};
        let code = match error {
            Error::Refused(Invalid(_)) => Code::InvalidArgument,
            Error::Refused(OverLimit { .. }) => Code::ResourceExhausted,
            Error::Refused(NotFound(_)) | Error::NoWorld(_) => Code::NotFound,
            Error::Deleted | Error::Abandoned => Code::NotFound,
            Error::Fenced => Code::Aborted,
            Error::ShuttingDown | Error::Unreachable(_) => Code::Unavailable,
            Error::Internal => Code::Internal,
        };
        Self::new(code, error.to_string())
    }
}
