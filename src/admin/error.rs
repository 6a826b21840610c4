//! The one shape of every error.

use axum::http::{Method, StatusCode, Uri};
use axum::{Json, response::IntoResponse, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::worlds;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Error {
    #[serde(skip)]
    status: StatusCode,
    #[schema(inline)]
    error: Detail,
}

#[derive(Debug, Serialize, ToSchema)]
struct Detail {
    /// gRPC's name for the error, in lower case.
    #[schema(examples("not_found"))]
    code: &'static str,
    /// A sentence for a person, which names the cause.
    message: String,
}

impl Error {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        let code = match status {
            StatusCode::UNAUTHORIZED => "unauthenticated",
            StatusCode::FORBIDDEN => "permission_denied",
            StatusCode::NOT_FOUND => "not_found",
            StatusCode::METHOD_NOT_ALLOWED => "unimplemented",
            StatusCode::CONFLICT => "failed_precondition",
            StatusCode::PAYLOAD_TOO_LARGE => "resource_exhausted",
            StatusCode::SERVICE_UNAVAILABLE => "unavailable",
            _ if status.is_client_error() => "invalid_argument",
            _ => "internal",
        };
        Self { status, error: Detail { code, message: message.to_string() } }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<worlds::Error> for Error {
    fn from(error: worlds::Error) -> Self {
        let status = match tonic::Status::from(error.clone()).code() {
            tonic::Code::InvalidArgument => StatusCode::BAD_REQUEST,
            tonic::Code::NotFound => StatusCode::NOT_FOUND,
            tonic::Code::ResourceExhausted => StatusCode::PAYLOAD_TOO_LARGE,
            _ if matches!(error, worlds::Error::Unreachable(_)) => StatusCode::SERVICE_UNAVAILABLE,
            // A 503 would invite retries, which cannot help a relay that the operator drained.
            // A 404 would be wrong too, because the world may be open on another relay.
            tonic::Code::Unavailable => {
                return Self::new(StatusCode::CONFLICT, "the relay is drained, and has no worlds");
            }
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// Answers a request whose path has no route.
pub(super) async fn no_route(uri: Uri) -> Error {
    let message = format!("there is nothing at {}; /v1/openapi.json lists the routes", uri.path());
    Error::new(StatusCode::NOT_FOUND, message)
}

/// Answers a request whose route does not take its method.
pub(super) async fn wrong_method(method: Method, uri: Uri) -> Error {
    Error::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}
