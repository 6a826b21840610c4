//! axum's extractors, refusing with the API's own [`Error`]. Handlers must use these.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::{StatusCode, request::Parts};
use serde::de::DeserializeOwned;

use super::{BODY_BYTES, Error};

/// axum's own explanations are far shorter than this, unless they quote a long input.
const EXPLANATION_BYTES: usize = 4096;

pub(super) struct Path<T>(pub T);
pub(super) struct Query<T>(pub T);
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|why| refusal(why.status(), why.body_text()))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|why| refusal(why.status(), why.body_text()))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        let body = axum::Json::from_request(request, state).await;
        body.map(|body| Self(body.0)).map_err(|why| refusal(why.status(), why.body_text()))
    }
}

fn refusal(status: StatusCode, mut explanation: String) -> Error {
    if explanation.len() > EXPLANATION_BYTES {
        explanation = "the request is malformed".into();
    }
    match status {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Error::new(status, format!("the body is over the limit of {BODY_BYTES} bytes"))
        }
        StatusCode::UNPROCESSABLE_ENTITY => Error::invalid(explanation),
        _ => Error::new(status, explanation),
    }
}
