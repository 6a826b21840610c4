//! The relay's side of TLS.

mod development;
pub(crate) mod pem;

use std::{fmt, io, sync::Arc, time::SystemTime};

use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use viewcast_webtransport::PROVIDER;

use crate::reload::{Current, Reloader};
use crate::{Secret, Tls, telemetry::Telemetry};
pub(crate) use development::Development;

/// The first byte of every TLS handshake.
const HANDSHAKE_RECORD: u8 = 0x16;
const NOT_TLS: &[u8] =
    b"HTTP/1.1 426 Upgrade Required\r\nupgrade: TLS/1.3\r\nconnection: close\r\n\
    content-length: 22\r\n\r\nThis port speaks TLS.\n";

/// A certificate and its key, as their files last had them.
pub(crate) struct Acceptor(Current<TlsAcceptor>);

impl Acceptor {
    /// Returns `None` if no certificate is configured.
    pub fn new(
        tls: &Tls,
        reloader: &Reloader,
        telemetry: Arc<Telemetry>,
    ) -> anyhow::Result<Option<Self>> {
        let (Some(chain), Some(key)) = (&tls.cert_file, &tls.key_file) else { return Ok(None) };
        let files = vec![
            Secret::file(chain).set_by("tls.cert_file"),
            Secret::file(key).set_by("tls.key_file"),
        ];
        let acceptor = reloader.watch("tls", files, move |texts| {
            let (acceptor, expires_at) = parse(&texts[0], &texts[1])?;
            telemetry.set_certificate_expiry(expires_at);
            Ok(acceptor)
        })?;
        Ok(Some(Self(acceptor)))
    }

    /// Returns `None` if the peer left without sending anything, as a load balancer's check does.
    pub async fn accept(
        &self,
        mut stream: TcpStream,
    ) -> io::Result<Option<Box<TlsStream<TcpStream>>>> {
        let mut first = [0];
        if stream.peek(&mut first).await.unwrap_or(0) == 0 {
            return Ok(None);
        }
        if first != [HANDSHAKE_RECORD] {
            // An unread request would reset the socket, and the answer could be lost.
            stream.read_buf(&mut Vec::with_capacity(4096)).await?;
            stream.write_all(NOT_TLS).await?;
            return Err(io::Error::other("the peer does not speak TLS"));
        }
        Ok(Some(Box::new(self.0.get().accept(stream).await?)))
    }
}

/// WebTransport serves the same certificate as TCP.
impl ResolvesServerCert for Acceptor {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.get().config().cert_resolver.resolve(hello)
    }
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor").finish_non_exhaustive()
    }
}

/// Returns the acceptor for a chain and a key in PEM, and when the certificate expires.
fn parse(chain: &str, key: &str) -> anyhow::Result<(TlsAcceptor, SystemTime)> {
    let (certified, expires_at) = pem::certified_key(chain, key)?;
    let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok((Arc::new(config).into(), expires_at))
}
