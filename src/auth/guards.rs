//! The layers in front of the control and admin ports. Whatever they do not name is closed.

use std::{net::IpAddr, sync::Arc};

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{StatusCode, uri::Authority};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::json;
use tonic::Status;

use super::credentials::Credentials;
use crate::listener::Socket;
use crate::reload::Reloader;
use crate::telemetry::Telemetry;
use crate::{Config, Port};

pub(crate) struct Guards {
    control: Credentials,
    admin: Credentials,
    metrics: Credentials,
    telemetry: Arc<Telemetry>,
}

/// What a request may do.
enum Access {
    /// Anyone may ask for this, so its socket stays a stranger's.
    Public,
    Trusted,
}

/// The texts quote nothing of the request.
enum Denial {
    Unauthenticated(&'static str),
    Forbidden(&'static str),
}

impl Guards {
    pub fn new(
        config: &Config,
        reloader: &Reloader,
        telemetry: Arc<Telemetry>,
    ) -> anyhow::Result<Arc<Self>> {
        let watch = |name, secret: &Option<_>| Credentials::new(name, secret.as_ref(), reloader);
        Ok(Arc::new(Self {
            control: watch("control_credential", &config.control_credential)?,
            admin: watch("admin_credential", &config.admin_credential)?,
            metrics: watch("metrics_credential", &config.metrics_credential)?,
            telemetry,
        }))
    }

    pub fn around_control(self: &Arc<Self>, routes: Router) -> Router {
        let guard =
            async |State(guards): State<Arc<Self>>, request: Request, next: Next| match guards
                .record(Port::Control, guards.judge_control(&request), &request)
            {
                Ok(()) => next.run(request).await,
                Err(Denial::Unauthenticated(why)) => Status::unauthenticated(why).into_http(),
                Err(Denial::Forbidden(why)) => Status::permission_denied(why).into_http(),
            };
        routes.layer(from_fn_with_state(self.clone(), guard))
    }

    pub fn around_admin(self: &Arc<Self>, routes: Router) -> Router {
        let guard =
            async |State(guards): State<Arc<Self>>, request: Request, next: Next| match guards
                .record(Port::Admin, guards.judge_admin(&request), &request)
            {
                Ok(()) => next.run(request).await,
                Err(denial) => denial.into_response(),
            };
        routes.layer(from_fn_with_state(self.clone(), guard))
    }

    fn judge_control(&self, request: &Request) -> Result<Access, Denial> {
        if !self.control.are_set() {
            // tonic would take a form's POST for a call. Browsers give every POST an origin.
            return match request.headers().contains_key(ORIGIN) {
                true => Err(Denial::Forbidden("a web page may not use the control port")),
                false => Ok(Access::Trusted),
            };
        }
        if self.control.accept(request.headers()) {
            Ok(Access::Trusted)
        } else if request.uri().path().starts_with("/grpc.health.v1.Health/") {
            Ok(Access::Public)
        } else {
            Err(unauthenticated(request))
        }
    }

    fn judge_admin(&self, request: &Request) -> Result<Access, Denial> {
        let (path, headers) = (request.uri().path(), request.headers());
        if matches!(path, "/healthz" | "/readyz") {
            Ok(Access::Public)
        } else if !self.admin.are_set() && !self.metrics.are_set() {
            check_site(request).map(|()| Access::Trusted)
        } else if self.admin.accept(headers) {
            Ok(Access::Trusted)
        } else if path == "/" || path.starts_with("/assets/") {
            Ok(Access::Public)
        } else if !self.metrics.accept(headers) {
            Err(unauthenticated(request))
        } else if path == "/metrics" {
            Ok(Access::Trusted)
        } else {
            Err(Denial::Forbidden("the metrics credential reads /metrics and nothing else"))
        }
    }

    fn record(
        &self,
        port: Port,
        verdict: Result<Access, Denial>,
        request: &Request,
    ) -> Result<(), Denial> {
        let socket = request.extensions().get::<Arc<Socket>>();
        match (&verdict, socket) {
            (Ok(Access::Trusted), Some(socket)) => socket.trust(),
            (Ok(_), _) => {}
            (Err(Denial::Unauthenticated(why) | Denial::Forbidden(why)), _) => {
                let peer = socket.map(|socket| tracing::field::display(socket.peer));
                tracing::debug!(port = port.name(), peer, why, "denied a request");
                self.telemetry.request_denied(port);
            }
        }
        verdict.map(drop)
    }
}

fn unauthenticated(request: &Request) -> Denial {
    Denial::Unauthenticated(match request.headers().contains_key(AUTHORIZATION) {
        true => "the authorization header has no bearer credential that this port accepts",
        false => "this port needs the header authorization: Bearer CREDENTIAL",
    })
}

/// Without credentials, the port trusts this machine, but not the pages that its browser shows.
fn check_site(request: &Request) -> Result<(), Denial> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or(""));
    let host = request.uri().authority().map(Authority::as_str).or(header(HOST));
    // A page can point a name of its own at this machine (DNS rebinding), but not an address.
    if host.is_some_and(|host| !is_localhost_or_address(host)) {
        return Err(Denial::Forbidden(
            "without admin_credential, the host must be localhost or an IP address",
        ));
    }
    let is_own = |origin: &str| {
        let site = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
        site.zip(host).is_some_and(|(site, host)| site.eq_ignore_ascii_case(host))
    };
    match header(ORIGIN).is_none_or(is_own) {
        true => Ok(()),
        false => Err(Denial::Forbidden("a page from another origin may not use the admin port")),
    }
}

fn is_localhost_or_address(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}

/// In the admin API's shape.
impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let error = |code, why| Json(json!({"error": {"code": code, "message": why}}));
        match self {
            Self::Unauthenticated(why) => {
                let challenge = [(WWW_AUTHENTICATE, "Bearer")];
                (StatusCode::UNAUTHORIZED, challenge, error("unauthenticated", why)).into_response()
            }
            Self::Forbidden(why) => {
                (StatusCode::FORBIDDEN, error("permission_denied", why)).into_response()
            }
        }
    }
}
