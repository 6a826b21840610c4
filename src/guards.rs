//! The access checks in front of the control and admin ports. A path is closed unless named here.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, ORIGIN, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use tonic::Status;

use crate::auth::{Credentials, check_site};
use crate::net::Socket;
use crate::reload::Reloader;
use crate::telemetry::{Limit, Telemetry};
use crate::{Config, Port, admin};

pub(crate) struct Guards {
    control: Credentials,
    admin: Credentials,
    metrics: Credentials,
    telemetry: Arc<Telemetry>,
}

type Verdict = Result<Access, Denial>;

/// What a request may do.
enum Access {
    /// Anyone may make the request, so its socket stays unauthenticated.
    Public,
    Trusted,
}

/// Why a request is refused. The texts quote nothing of the request, which may hold a secret.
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
        let guards = Self {
            control: watch("control_credential", &config.control_credential)?,
            admin: watch("admin_credential", &config.admin_credential)?,
            metrics: watch("metrics_credential", &config.metrics_credential)?,
            telemetry,
        };
        anyhow::ensure!(
            !guards.metrics.overlap(&guards.admin) && !guards.metrics.overlap(&guards.control),
            "metrics_credential is for reading only, so it must differ from the other credentials"
        );
        Ok(Arc::new(guards))
    }

    pub fn around_control(self: &Arc<Self>, routes: Router) -> Router {
        routes.layer(from_fn_with_state(self.clone(), Self::guard_control))
    }

    pub fn around_admin(self: &Arc<Self>, routes: Router) -> Router {
        routes.layer(from_fn_with_state(self.clone(), Self::guard_admin))
    }

    async fn guard_control(
        State(guards): State<Arc<Self>>,
        Extension(socket): Extension<Arc<Socket>>,
        request: Request,
        next: Next,
    ) -> Response {
        let status = match guards.record(Port::Control, guards.check_control(&request), &socket) {
            Ok(Access::Trusted) => return next.run(request).await,
            // A call waits for its message, and one socket may have a thousand calls.
            Ok(Access::Public) => match socket.while_pending(next.run(request)).await {
                Some(response) => return response,
                None => Status::resource_exhausted(format!(
                    "too many calls are waiting {}",
                    Limit::UNAUTHENTICATED_SOCKETS
                )),
            },
            Err(Denial::Unauthenticated(why)) => Status::unauthenticated(why),
            Err(Denial::Forbidden(why)) => Status::permission_denied(why),
        };
        status.into_http()
    }

    async fn guard_admin(
        State(guards): State<Arc<Self>>,
        Extension(socket): Extension<Arc<Socket>>,
        request: Request,
        next: Next,
    ) -> Result<Response, Denial> {
        guards.record(Port::Admin, guards.check_admin(&request), &socket)?;
        Ok(next.run(request).await)
    }

    fn check_control(&self, request: &Request) -> Verdict {
        if !self.control.are_set() {
            // tonic would take a form's POST for a call. Browsers give every POST an origin.
            return match request.headers().contains_key(ORIGIN) {
                true => Err(Denial::Forbidden("a web page may not use the control port")),
                false => Ok(Access::Trusted),
            };
        }
        if self.control.accept(request.headers()) {
            Ok(Access::Trusted)
        } else if request.uri().path() == "/grpc.health.v1.Health/Check" {
            Ok(Access::Public)
        } else {
            Err(unauthenticated(request))
        }
    }

    fn check_admin(&self, request: &Request) -> Verdict {
        let (path, headers) = (request.uri().path(), request.headers());
        if matches!(path, "/healthz" | "/readyz") {
            Ok(Access::Public)
        } else if !self.admin.are_set() && !self.metrics.are_set() {
            check_site(request).map(|()| Access::Trusted).map_err(Denial::Forbidden)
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

    fn record(&self, port: Port, verdict: Verdict, socket: &Socket) -> Verdict {
        match verdict {
            Ok(Access::Trusted) => socket.trust(),
            Ok(Access::Public) => {}
            Err(Denial::Unauthenticated(why) | Denial::Forbidden(why)) => {
                tracing::debug!(port = port.name(), peer = %socket.peer, why, "denied a request");
                self.telemetry.request_denied(port);
            }
        }
        verdict
    }
}

fn unauthenticated(request: &Request) -> Denial {
    Denial::Unauthenticated(match request.headers().contains_key(AUTHORIZATION) {
        true => "the authorization header has no bearer credential that this port accepts",
        false => "this port needs the header authorization: Bearer CREDENTIAL",
    })
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        match self {
            Self::Unauthenticated(why) => {
                let error = admin::Error::new(StatusCode::UNAUTHORIZED, why);
                ([(WWW_AUTHENTICATE, "Bearer")], error).into_response()
            }
            Self::Forbidden(why) => admin::Error::new(StatusCode::FORBIDDEN, why).into_response(),
        }
    }
}
