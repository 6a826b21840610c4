//! The one shape of every error.

use axum::body::to_bytes;
use axum::http::{Method, StatusCode, Uri, header};
use axum::{Json, response::IntoResponse, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::worlds;

/// Far more than any of axum's own explanations, unless it quotes a long input.
const EXPLANATION_BYTES: usize = 4096;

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
            // Not 503: the operator asked for this, and trying this relay again will not help.
            // Nor 404: the world may well be open on another relay.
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

/// Reshapes the refusals that axum makes itself: of a route, method, path, query or body.
pub(super) async fn reshape(method: Method, uri: Uri, response: Response) -> Response {
    let is_json =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (status, path) = (response.status(), uri.path());
    let explanation = to_bytes(response.into_body(), EXPLANATION_BYTES).await;
    let explanation =
        explanation.as_deref().map_or("the request is malformed".into(), String::from_utf8_lossy);
    let error = match status {
        StatusCode::NOT_FOUND => Error::new(
            status,
            format!("there is nothing at {path}; /v1/openapi.json lists the routes"),
        ),
        StatusCode::METHOD_NOT_ALLOWED => {
            Error::new(status, format!("{path} does not take {method}"))
        }
        StatusCode::PAYLOAD_TOO_LARGE => {
            Error::new(status, format!("the body is over the limit of {} bytes", super::BODY_BYTES))
        }
        StatusCode::UNPROCESSABLE_ENTITY => Error::invalid(explanation),
        _ => Error::new(status, explanation),
    };
    error.into_response()
}
