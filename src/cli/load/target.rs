//! How to reach each port of a relay: its address, TLS and credential.

use std::path::{Path, PathBuf};
use std::{io, sync::Arc};

use anyhow::{Context, ensure};
use axum::http::uri::Authority;
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::either::Either;
use viewcast::{Port, Secret, check_credentials, text_file};

pub(super) type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "A running relay, to load instead of starting one")]
pub(super) struct Running {
    /// Its control port
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "clients")]
    control: Option<Authority>,
    /// Its client port
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "control")]
    clients: Option<Authority>,
    /// Its admin port. Without it, the relay's CPU and memory are unknown
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "control")]
    admin: Option<Authority>,
    /// Speak TLS to these ports, or to all
    #[arg(long, value_name = "PORTS", num_args = 0.., value_delimiter = ',', value_parser = Port::named, requires = "control")]
    tls: Option<Vec<Port>>,
    /// Certificates to trust instead of the system's, in PEM. It implies --tls
    #[arg(long, value_name = "FILE", requires = "control")]
    ca_file: Option<PathBuf>,
    /// Its first credential is sent to the control port
    #[arg(long, value_name = "FILE", requires = "control")]
    control_credential_file: Option<PathBuf>,
    /// Its first credential is sent to the admin port
    #[arg(long, value_name = "FILE", requires = "admin")]
    metrics_credential_file: Option<PathBuf>,
}

pub(super) struct Targets {
    pub control: Target,
    pub clients: Target,
    pub admin: Option<Target>,
}

#[derive(Clone)]
pub(super) struct Target {
    pub address: Authority,
    /// The value of the `authorization` header.
    pub authorization: Option<String>,
    tls: Option<TlsConnector>,
    /// The certificates that `tls` trusts.
    pub roots: Option<Arc<RootCertStore>>,
}

impl Running {
    pub fn targets(&self) -> anyhow::Result<Option<Targets>> {
        let (Some(control), Some(clients)) = (&self.control, &self.clients) else {
            return Ok(None);
        };
        let is_tls = |port| match &self.tls {
            Some(ports) => ports.is_empty() || ports.contains(&port),
            None => self.ca_file.is_some(),
        };
        let target = |port, address: &Authority, credentials: &Option<PathBuf>| {
            let roots = is_tls(port).then(|| roots(self.ca_file.as_deref())).transpose()?;
            anyhow::Ok(Target {
                address: address.clone(),
                authorization: credentials.as_deref().map(authorization).transpose()?,
                tls: roots.clone().map(connector).transpose()?,
                roots,
            })
        };
        let admin = |address| target(Port::Admin, address, &self.metrics_credential_file);
        Ok(Some(Targets {
            control: target(Port::Control, control, &self.control_credential_file)?,
            clients: target(Port::Clients, clients, &None)?,
            admin: self.admin.as_ref().map(admin).transpose()?,
        }))
    }
}

impl Target {
    pub fn plain(address: Authority) -> Self {
        Self { address, authorization: None, tls: None, roots: None }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http{}://{}{path}", if self.tls.is_some() { "s" } else { "" }, self.address)
    }

    /// `protocol` is the name that TLS negotiates (ALPN).
    pub async fn dial(&self, protocol: &str) -> io::Result<Stream> {
        let host = self.address.host().trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, self.address.port_u16().unwrap_or(0))).await?;
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Either::Left(stream)) };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let stream = tls.with_alpn(vec![protocol.into()]).connect(name, stream).await?;
        Ok(Either::Right(Box::new(stream)))
    }
}

fn address(text: &str) -> anyhow::Result<Authority> {
    let address = text.parse().ok().filter(|address: &Authority| address.port().is_some());
    address.context("expected HOST:PORT, with no scheme")
}

fn authorization(file: &Path) -> anyhow::Result<String> {
    let text = text_file::read(file)?;
    check_credentials(&text).with_context(|| file.display().to_string())?;
    Ok(Secret::entries(&text, |line| Ok(format!("Bearer {line}")))?.swap_remove(0))
}

fn roots(ca_file: Option<&Path>) -> anyhow::Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca_file.map(text_file::read).transpose()? {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect(),
        None => rustls_native_certs::load_native_certs().certs,
    });
    ensure!(!roots.is_empty(), "there is no certificate to trust; --ca-file takes them in PEM");
    Ok(Arc::new(roots))
}

fn connector(roots: Arc<RootCertStore>) -> anyhow::Result<TlsConnector> {
    let config = ClientConfig::builder_with_provider(viewcast_webtransport::PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
