//! Everything about a relay that can be set. `docs/configuration.md` lists the keys.

mod check;
mod file;
mod flags;
mod keys;
mod limits;
mod port;
mod secret;
mod slot;
mod sources;

use std::net::{Ipv4Addr, SocketAddr};
use std::{path::PathBuf, time::Duration};

pub use flags::Flags;
pub use limits::{Limits, Timeouts};
pub use port::Port;
pub use secret::Secret;
pub(crate) use secret::Source;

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
    /// For `viewcast serve` alone.
    pub log: Log,
    pub limits: Limits,
    pub timeouts: Timeouts,
}

impl Config {
    /// The defaults, on loopback ports that the system picks.
    pub fn ephemeral() -> Self {
        Self { control: loopback(0), clients: loopback(0), admin: loopback(0), ..Self::default() }
    }

    fn address(&self, port: Port) -> SocketAddr {
        match port {
            Port::Control => self.control,
            Port::Clients => self.clients,
            Port::Admin => self.admin,
        }
    }

    pub(crate) fn is_on_loopback(&self, port: Port) -> bool {
        self.address(port).ip().to_canonical().is_loopback()
    }

    pub(crate) fn has_tls(&self, port: Port) -> bool {
        self.tls.cert_file.is_some() && self.tls.ports.contains(&port)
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
