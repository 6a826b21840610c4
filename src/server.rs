//! Wires a relay together, and stops it.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use anyhow::Context;
use rustls::server::ResolvesServerCert;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::auth::Tokens;
use crate::cluster::{Cluster, ClusterSettings};
use crate::guards::Guards;
use crate::net::{Listeners, tls};
use crate::relay::Relay;
use crate::reload::Reloader;
use crate::session::Sessions;
use crate::telemetry::Telemetry;
use crate::worlds::Worlds;
use crate::{Config, Port, admin, ingest, transport};

/// A port that the system picks for TCP may be taken on UDP, so binding is tried this many times.
const BIND_ATTEMPTS: usize = 32;

/// The parts of a relay that can be built, and so checked, without binding a port.
pub struct Checked {
    telemetry: Arc<Telemetry>,
    reloader: Arc<Reloader>,
    tokens: Arc<Tokens>,
    guards: Arc<Guards>,
    tls: Option<Arc<tls::Acceptor>>,
    cluster: Option<ClusterSettings>,
}

impl Checked {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        config.check()?;
        let (telemetry, reloader) = (Arc::new(Telemetry::new()?), Arc::<Reloader>::default());
        let tokens = Arc::new(Tokens::new(config, &reloader)?);
        let guards = Guards::new(config, &reloader, telemetry.clone())?;
        let tls = tls::Acceptor::new(&config.tls, &reloader, telemetry.clone())?.map(Arc::new);
        for port in Port::ALL {
            if !config.is_on_loopback(port) && !config.has_tls(port) {
                tracing::warn!(
                    port = port.name(),
                    "off loopback without TLS: its traffic can be read"
                );
            }
        }
        let cluster = ClusterSettings::new(config)?;
        Ok(Self { telemetry, reloader, tokens, guards, tls, cluster })
    }
}

/// A running relay. Several can share a process; each has its own worlds, key and metrics.
///
/// Dropping a server stops it at once. [`shutdown`](Self::shutdown) lets its peers hear why.
pub struct Server {
    /// The configuration, with the addresses as they were bound.
    config: Config,
    relay: Arc<Relay>,
    reloader: Arc<Reloader>,
    listeners: Listeners,
    /// The admin port stops after the others, so that probes can see the relay stopping.
    admin_listener: Listeners,
}

impl Server {
    /// Binds the three ports and serves them on the current tokio runtime.
    pub async fn start(mut config: Config) -> anyhow::Result<Self> {
        let Checked { telemetry, reloader, tokens, guards, tls, cluster } = Checked::new(&config)?;
        let control = bind(Port::Control, &mut config.control)?;
        let (clients, udp) = bind_clients(&mut config)?;
        let admin = bind(Port::Admin, &mut config.admin)?;

        let Config { limits, timeouts, .. } = config;
        let worlds = Worlds::new(limits, timeouts, telemetry.clone());
        let cluster = match cluster {
            Some(settings) => Some(Cluster::connect(settings, worlds.clone()).await?),
            None => None,
        };
        let relay = Arc::new(Relay { worlds, cluster });
        let control_routes = ingest::routes(relay.clone(), tokens.clone()).await?;
        let certificate: Option<Arc<dyn ResolvesServerCert>> = match &tokens.certificates {
            Some(development) => Some(development.clone()),
            None => tls.clone().map(|tls| tls as _),
        };
        let endpoint = udp
            .zip(certificate)
            .map(|(udp, certificate)| transport::Endpoint::new(udp, certificate, &timeouts))
            .transpose()?;
        let sessions = Sessions::new(relay.clone(), tokens);

        let listeners = Listeners {
            limits,
            timeouts,
            telemetry: telemetry.clone(),
            stopping: relay.worlds.stopping.clone(),
            stopped: CancellationToken::new(),
            sockets: TaskTracker::new(),
        };
        let admin_listener = Listeners {
            stopping: listeners.stopped.clone(),
            sockets: TaskTracker::new(),
            ..listeners.clone()
        };
        if let Some(cluster) = &relay.cluster {
            cluster.serve(listeners.stopped.clone()).await?;
        }
        let admin_routes = admin::routes(relay.clone(), config.effective());
        let tls = |port| tls.clone().filter(|_| config.has_tls(port));
        let [_, client_admission, _] = [
            (&listeners, Port::Control, control, guards.around_control(control_routes)),
            (&listeners, Port::Clients, clients, transport::routes(sessions.clone())),
            (&admin_listener, Port::Admin, admin, guards.around_admin(admin_routes)),
        ]
        .map(|(listeners, port, listener, routes)| {
            listeners.serve(port, listener, tls(port), routes)
        });
        if let Some(endpoint) = endpoint {
            // The endpoint must deliver its clients' closes, so it stops last, with the admin port.
            admin_listener.sockets.spawn(endpoint.serve(client_admission, sessions));
        }
        let reloading = reloader.clone().run(timeouts.reload, telemetry.clone());
        let following = relay.worlds.memory.clone().follow_resident();
        let chores = async { tokio::join!(reloading, telemetry.keep_up(), following) };
        tokio::spawn(listeners.stopped.clone().run_until_cancelled_owned(chores));
        let Config { control, clients, admin, .. } = config;
        tracing::info!(%control, %clients, %admin, "the relay is up");
        Ok(Self { config, relay, reloader, listeners, admin_listener })
    }

    /// Where game servers publish.
    pub fn control_addr(&self) -> SocketAddr {
        self.config.control
    }

    /// Where clients connect.
    pub fn clients_addr(&self) -> SocketAddr {
        self.config.clients
    }

    /// Where probes, metrics, the API and the inspector are served.
    pub fn admin_addr(&self) -> SocketAddr {
        self.config.admin
    }

    /// Looks at the files of secrets and TLS now, rather than at the next interval.
    pub fn reload(&self) {
        self.reloader.reload_now();
    }

    /// Tells clients and publishers to come back later, and waits for them to hear it, but no
    /// longer than [`Timeouts::shutdown`](crate::Timeouts::shutdown). The ports are free afterwards.
    pub async fn shutdown(self) {
        tracing::info!("the relay is stopping");
        self.relay.worlds.shut_down();
        tokio::join!(self.listeners.closed(), self.relay.leave());
        self.listeners.stopped.cancel();
        self.admin_listener.closed().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.relay.worlds.shut_down();
        self.listeners.stopped.cancel();
    }
}

/// Replaces `address` with the one bound, which differs when its port is 0.
fn bind(port: Port, address: &mut SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = crate::net::bind(*address)
        .with_context(|| format!("cannot bind the {} port to {address}", port.name()))?;
    *address = listener.local_addr()?;
    Ok(listener)
}

/// The client port, and its UDP side if WebTransport is on.
fn bind_clients(config: &mut Config) -> anyhow::Result<(TcpListener, Option<UdpSocket>)> {
    let wanted = config.clients;
    let mut attempts_left = if wanted.port() == 0 { BIND_ATTEMPTS } else { 1 };
    loop {
        config.clients = wanted;
        let tcp = bind(Port::Clients, &mut config.clients)?;
        attempts_left -= 1;
        let udp = config.webtransport.then(|| UdpSocket::bind(config.clients)).transpose();
        if udp.is_ok() || attempts_left == 0 {
            let refusal =
                || format!("cannot bind the clients port to {wanted} on UDP, for WebTransport");
            return Ok((tcp, udp.with_context(refusal)?));
        }
    }
}
