//! Everything about a relay that can be set. `docs/configuration.md` lists the keys.

mod file;
mod keys;
mod limits;
mod secret;
mod slot;
mod sources;

use std::net::{Ipv4Addr, SocketAddr};
use std::{path::PathBuf, time::Duration};

use anyhow::{Context, ensure};

pub use limits::{Limits, Timeouts};
pub use secret::Secret;
pub(crate) use secret::Source;
pub(crate) use sources::Flags;

/// A relay's addresses, secrets, limits and timeouts.
#[derive(Debug, Clone)]
pub struct Config {
    /// Where game servers publish. Loopback only, unless there is a `control_credential`.
    pub control: SocketAddr,
    /// Where clients connect.
    pub clients: SocketAddr,
    /// Whether the client port also takes WebTransport, on UDP.
    pub webtransport: bool,
    /// Where probes, metrics, the API and the inspector are served. Loopback only, unless there is
    /// an `admin_credential` or a `metrics_credential`.
    pub admin: SocketAddr,
    /// Lines of `KEY` or `ID:KEY`. The first signs viewer tokens, and all of them check.
    /// Without one, the relay makes one up when it starts.
    pub token_key: Option<Secret>,
    /// The life of a token whose request names none.
    pub token_lifetime: Duration,
    /// Opens the control port.
    pub control_credential: Option<Secret>,
    /// Opens all of the admin port.
    pub admin_credential: Option<Secret>,
    /// Opens `/metrics` alone.
    pub metrics_credential: Option<Secret>,
    pub tls: Tls,
    /// NATS servers. With any, the relay is a node of a cluster, and needs a `token_key`.
    pub nats: Vec<String>,
    /// A `.creds` file's text, an nkey seed, `USER:PASSWORD` or a token. It is read at the start.
    pub nats_credential: Option<Secret>,
    /// The authorities that sign NATS's certificate, instead of the system's. Any of these three
    /// files, all in PEM, makes TLS to NATS a requirement.
    pub nats_ca_file: Option<PathBuf>,
    /// A certificate to show to NATS.
    pub nats_cert_file: Option<PathBuf>,
    pub nats_key_file: Option<PathBuf>,
    pub cluster: Cluster,
    /// For `viewcast serve`. A program that embeds the relay sets up `tracing` itself.
    pub log: Log,
    pub limits: Limits,
    pub timeouts: Timeouts,
}

impl Config {
    /// The defaults, on loopback ports that the system picks.
    pub fn ephemeral() -> Self {
        Self { control: loopback(0), clients: loopback(0), admin: loopback(0), ..Self::default() }
    }

    pub(crate) fn is_on_loopback(&self, port: Port) -> bool {
        let address = match port {
            Port::Control => self.control,
            Port::Clients => self.clients,
            Port::Admin => self.admin,
        };
        address.ip().to_canonical().is_loopback()
    }

    pub(crate) fn has_tls(&self, port: Port) -> bool {
        self.tls.cert_file.is_some() && self.tls.ports.contains(&port)
    }

    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let for_admin = self.admin_credential.as_ref().or(self.metrics_credential.as_ref());
        for (port, credential) in
            [(Port::Control, self.control_credential.as_ref()), (Port::Admin, for_admin)]
        {
            let name = port.name();
            ensure!(
                credential.is_some() || self.is_on_loopback(port),
                "the {name} port has no credentials, so it listens on loopback only; \
                 set {name}_credential_file to open it"
            );
        }
        ensure!(
            self.tls.cert_file.is_some() == self.tls.key_file.is_some(),
            "tls.cert_file and tls.key_file go together: set both, or neither"
        );
        let ports = [("control", self.control), ("clients", self.clients), ("admin", self.admin)];
        for [(one, address), (other, same)] in
            [[0, 1], [0, 2], [1, 2]].map(|two| two.map(|i| ports[i]))
        {
            ensure!(address != same || address.port() == 0, "{one} and {other} are both {address}");
        }
        // The transports set aside whatever length a message declares, before they have a token.
        ensure!(self.limits.input_bytes <= 1 << 20, "limits.input_bytes must be at most 1MiB");
        ensure!(self.limits.message_bytes <= 1 << 30, "limits.message_bytes must be at most 1GiB");
        ensure!(self.token_lifetime.as_secs() > 0, "token_lifetime must be at least 1s");
        ensure!(self.limits.queued_ticks > 0, "limits.queued_ticks must be at least 1");
        ensure!(
            self.nats.is_empty() || self.token_key.is_some(),
            "the nodes of a cluster must take one another's tokens: give each the same token_key_file"
        );
        viewcast_core::check_world_name("cluster.name", &self.cluster.name)?;
        ensure!(
            (1..=5).contains(&self.cluster.lease_replicas),
            "cluster.lease_replicas must be from 1 to 5"
        );
        ensure!(
            self.nats_cert_file.is_some() == self.nats_key_file.is_some(),
            "nats_cert_file and nats_key_file go together: set both, or neither"
        );
        ensure!(self.timeouts.lease.as_secs() > 0, "timeouts.lease must be at least 1s");
        Ok(())
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            control: loopback(7400),
            clients: loopback(7401),
            webtransport: true,
            admin: loopback(7402),
            token_key: None,
            token_lifetime: Duration::from_secs(3600),
            control_credential: None,
            admin_credential: None,
            metrics_credential: None,
            tls: Tls::default(),
            nats: Vec::new(),
            nats_credential: None,
            nats_ca_file: None,
            nats_cert_file: None,
            nats_key_file: None,
            cluster: Cluster::default(),
            log: Log::default(),
            limits: Limits::default(),
            timeouts: Timeouts::default(),
        }
    }
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// One of a relay's three ports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Control,
    Clients,
    Admin,
}

impl Port {
    pub(crate) const ALL: [Self; 3] = [Self::Control, Self::Clients, Self::Admin];

    pub(crate) fn named(name: &str) -> anyhow::Result<Self> {
        let port = Self::ALL.into_iter().find(|port| port.name().eq_ignore_ascii_case(name.trim()));
        port.with_context(|| format!("{name:?} is not control, clients or admin"))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Control => "control",
            Self::Clients => "clients",
            Self::Admin => "admin",
        }
    }
}

/// TLS is on when both files are set. The relay reads them again when they change.
#[derive(Debug, Clone)]
pub struct Tls {
    /// The certificate and then its chain, in PEM.
    pub cert_file: Option<PathBuf>,
    /// Its private key, in PEM.
    pub key_file: Option<PathBuf>,
    /// The ports that use it: all, by default.
    pub ports: Vec<Port>,
}

impl Default for Tls {
    fn default() -> Self {
        Self { cert_file: None, key_file: None, ports: Port::ALL.into() }
    }
}

/// What the nodes keep in NATS.
#[derive(Debug, Clone)]
pub struct Cluster {
    /// Starts every subject and names the bucket of leases, so that clusters can share NATS.
    pub name: String,
    /// How many NATS servers keep the bucket, if this node is the one to create it.
    pub lease_replicas: usize,
}

impl Default for Cluster {
    fn default() -> Self {
        Self { name: "viewcast".into(), lease_replicas: 1 }
    }
}

/// What goes to standard error.
#[derive(Debug, Clone)]
pub struct Log {
    pub format: LogFormat,
    /// A level, or directives in the syntax of `tracing_subscriber::EnvFilter`.
    pub filter: String,
}

impl Default for Log {
    fn default() -> Self {
        Self { format: LogFormat::Text, filter: "info".into() }
    }
}

/// Either way, one entry is one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogFormat {
    Text,
    Json,
}
