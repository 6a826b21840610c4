//! Wires a relay together, and stops it.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::auth::Tokens;
use crate::connection::Connections;
use crate::listener::{Listeners, Port};
use crate::runtime::Runtime;
use crate::telemetry::Telemetry;
use crate::{Config, TokenKey, admin, ingest, transport};

/// A running relay. Several can share a process; each has its own worlds, key and metrics.
///
/// Dropping it stops it at once. [`shutdown`](Self::shutdown) lets its peers hear why.
pub struct Server {
    /// With the addresses as bound.
    config: Config,
    runtime: Arc<Runtime>,
    listeners: Listeners,
    /// Stops after the others, so that probes can see the relay stopping.
    admin_listener: Listeners,
}

impl Server {
    /// Binds the three ports and serves them on the current tokio runtime.
    pub async fn start(mut config: Config) -> anyhow::Result<Self> {
        config.check()?;
        let control = bind(Port::Control, &mut config.control)?;
        let clients = bind(Port::Clients, &mut config.clients)?;
        let admin = bind(Port::Admin, &mut config.admin)?;

        let Config { limits, timeouts, .. } = config;
        let key = config.token_key.take().map_or_else(TokenKey::random, Ok)?;
        let tokens = Arc::new(Tokens::new(&key, timeouts.token_lifetime)?);
        let telemetry = Arc::new(Telemetry::new()?);
        let runtime = Arc::new(Runtime::new(limits, timeouts, telemetry.clone()));
        let control_routes = ingest::routes(runtime.clone(), tokens.clone()).await?;
        let client_routes = transport::routes(Connections::new(runtime.clone(), tokens));

        let listeners = Listeners {
            limits,
            timeouts,
            telemetry: telemetry.clone(),
            stopping: runtime.stopping().clone(),
            stopped: CancellationToken::new(),
            sockets: TaskTracker::new(),
        };
        let admin_listener = Listeners {
            stopping: listeners.stopped.clone(),
            sockets: TaskTracker::new(),
            ..listeners.clone()
        };
        listeners.serve(Port::Control, control, control_routes);
        listeners.serve(Port::Clients, clients, client_routes);
        admin_listener.serve(
            Port::Admin,
            admin,
            admin::routes(runtime.clone(), serde_json::Value::Null),
        );
        tokio::spawn(listeners.stopped.clone().run_until_cancelled_owned(telemetry.keep_up()));
        let Config { control, clients, admin, .. } = config;
        tracing::info!(%control, %clients, %admin, "the relay is up");
        Ok(Self { config, runtime, listeners, admin_listener })
    }

    /// Where game servers publish.
    pub fn control_addr(&self) -> SocketAddr {
        self.config.control
    }

    /// Where clients connect.
    pub fn clients_addr(&self) -> SocketAddr {
        self.config.clients
    }

    /// Where probes and metrics are served.
    pub fn admin_addr(&self) -> SocketAddr {
        self.config.admin
    }

    /// Tells clients and publishers to come back later, and waits for them to hear it, but no
    /// longer than [`Timeouts::shutdown`](crate::Timeouts::shutdown). The ports are free afterwards.
    pub async fn shutdown(self) {
        tracing::info!("the relay is stopping");
        self.runtime.shut_down();
        self.listeners.closed().await;
        self.listeners.stopped.cancel();
        self.admin_listener.closed().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.shut_down();
        self.listeners.stopped.cancel();
    }
}

/// Replaces `address` with the one bound, which differs when its port is 0.
fn bind(port: Port, address: &mut SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = crate::listener::bind(*address)
        .with_context(|| format!("cannot bind the {} port to {address}", port.name()))?;
    *address = listener.local_addr()?;
    Ok(listener)
}
