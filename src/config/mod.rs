//! Everything about a relay that can be set. `docs/configuration.md` lists the keys.
//!
//! To add a key, add a field to one of the tables here or in `limits.rs`, and a row to that page.
//!
//! No library layers the sources, because an error must give the line of a bad value and quote no
//! secret. `figment` forgets the lines, and both it and `conf` pass on the TOML parser's errors,
//! which quote the line.

mod check;
mod entry;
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
use keys::{Key, table};
pub use limits::{Limits, Timeouts};
pub use port::Port;
pub use secret::Secret;
use slot::Slot;

table! {
    /// A relay's addresses, secrets, limits and timeouts.
    pub struct Config("", |config| config) {
        /// Where game servers publish, over gRPC.
        /// The address must be on loopback, unless there is a `control_credential`.
        control: SocketAddr = loopback(7400), kind: Address;
        /// Where clients connect, over WebSocket, gRPC or WebTransport.
        clients: SocketAddr = loopback(7401), kind: Address;
        /// Whether the client port also takes WebTransport, on UDP.
        webtransport: bool = true, kind: Switch;
        /// Where probes, metrics, the API and the inspector are served.
        /// The address must be on loopback, unless there is an admin or metrics credential.
        admin: SocketAddr = loopback(7402), kind: Address;

        /// Keys for viewer tokens. Without one, tokens end with the process.
        /// Each line is `KEY` or `ID:KEY`. The first key signs tokens, and all of them check.
        token_key: Option<Secret> = None, kind: SecretText, file: SecretFile;
        /// The life of a token from IssueToken, unless the request names one.
        token_lifetime: Duration = Duration::from_secs(3600), kind: Time;
        /// Credentials for the control port.
        control_credential: Option<Secret> = None, kind: SecretText, file: SecretFile;
        /// Credentials for all of the admin port.
        admin_credential: Option<Secret> = None, kind: SecretText, file: SecretFile;
        /// Credentials for /metrics alone.
        metrics_credential: Option<Secret> = None, kind: SecretText, file: SecretFile;

        /// NATS servers, with commas between them. They make this relay a node of a cluster.
        nats: Vec<String> = Vec::new(), kind: NatsUrls;
        /// A .creds file, an nkey seed, USER:PASSWORD or a token.
        nats_credential: Option<Secret> = None, kind: SecretText, file: SecretFile;
        /// The authorities that sign NATS's certificate, in PEM.
        /// This file, or either of the next two, makes TLS to NATS a requirement.
        nats_ca_file: Option<PathBuf> = None, kind: File;
        /// A certificate to show to NATS, in PEM.
        nats_cert_file: Option<PathBuf> = None, kind: File;
        /// The private key of the certificate for NATS, in PEM.
        nats_key_file: Option<PathBuf> = None, kind: File;
        /// Whether TLS starts before NATS has spoken, for a server with handshake_first.
        nats_tls_first: bool = false, kind: Switch;

        /// The table `[tls]`.
        tls: Tls = Tls::default();
        /// The table `[cluster]`.
        cluster: Cluster = Cluster::default();
        /// The table `[log]`, which only `viewcast serve` reads.
        log: Log = Log::default();
        /// The table `[limits]`.
        limits: Limits = Limits::default();
        /// The table `[timeouts]`.
        timeouts: Timeouts = Timeouts::default();
    }
}

table! {
    /// TLS is on when both files are set. The relay reads them again when they change.
    pub struct Tls("tls.", |config| config.tls) {
        /// The certificate and then its chain, in PEM.
        cert_file: Option<PathBuf> = None, kind: File;
        /// The certificate's private key, in PEM.
        key_file: Option<PathBuf> = None, kind: File;
        /// The ports that use TLS.
        ports: Vec<Port> = Port::ALL.into(), kind: Ports;
    }
}

table! {
    /// What the nodes keep in NATS.
    pub struct Cluster("cluster.", |config| config.cluster) {
        /// Starts every subject and names the bucket of leases, so that clusters can share NATS.
        name: String = "viewcast".into(), kind: Name;
        /// How many NATS servers keep the bucket of leases, if this node creates it.
        lease_replicas: usize = 1, kind: Count;
    }
}

table! {
    /// What goes to standard error.
    pub struct Log("log.", |config| config.log) {
        /// Logs as text or json.
        format: LogFormat = LogFormat::Text, kind: Format;
        /// A level, or directives such as warn,viewcast=debug.
        filter: String = "info".into(), kind: Filter;
    }
}

/// In both formats, one entry is one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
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

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}
