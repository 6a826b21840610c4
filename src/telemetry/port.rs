//! The series of one port.

use std::sync::Arc;

use metrics::{Counter, Gauge};

use super::{Telemetry, labelled};
use crate::Port;

pub(crate) struct PortTelemetry {
    pub relay: Arc<Telemetry>,
    pub sockets: Gauge,
    pub unauthenticated: Gauge,
    pub sockets_refused: Counter,
    pub accept_errors: Counter,
    pub tls_failures: Counter,
}

impl Telemetry {
    #[rustfmt::skip]
    pub fn port(self: &Arc<Self>, port: Port) -> PortTelemetry {
        let counter = |name, help| self.registry.counter(labelled(name, "port", port.name()), help);
        let gauge = |name, help| self.registry.gauge(labelled(name, "port", port.name()), help);
        PortTelemetry {
            relay: self.clone(),
            sockets: gauge("viewcast_sockets", "Open sockets."),
            unauthenticated: gauge("viewcast_unauthenticated_sockets", "Sockets that have shown no token or credential."),
            sockets_refused: counter("viewcast_sockets_refused_total", "Sockets over the limit."),
            accept_errors: counter("viewcast_accept_errors_total", "Failures to accept a socket."),
            tls_failures: counter("viewcast_tls_handshake_failures_total", "Failed TLS handshakes."),
        }
    }
}
