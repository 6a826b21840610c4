//! The byte stream under a transport: TCP, with or without TLS.

use http::Uri;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::ClientOptions;
#[cfg(feature = "webtransport")]
pub(super) use tls::roots;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub(super) type Socket = Box<dyn Io>;

pub(super) fn is_tls(uri: &Uri) -> bool {
    matches!(uri.scheme_str(), Some("wss" | "grpcs"))
}

/// Connects to the host. `protocol` is the name that TLS negotiates (ALPN).
#[cfg_attr(not(feature = "tls"), expect(unused_variables))]
pub(super) async fn dial(
    uri: &Uri,
    protocol: &str,
    options: &ClientOptions,
) -> Result<Socket, String> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = uri.port_u16().unwrap_or(if is_tls(uri) { 443 } else { 80 });
    let stream = TcpStream::connect((host, port)).await.map_err(|error| error.to_string())?;
    stream.set_nodelay(true).map_err(|error| error.to_string())?;
    #[cfg(feature = "tls")]
    if is_tls(uri) {
        return tls::secure(stream, host, protocol, options).await;
    }
    Ok(Box::new(stream))
}

#[cfg(feature = "tls")]
mod tls {
    use std::sync::{Arc, LazyLock};

    use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
    use rustls::{ClientConfig, RootCertStore};
    use tokio_rustls::TlsConnector;

    use super::{ClientOptions, Socket, TcpStream};

    static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(roots)
    });

    pub(super) async fn secure(
        stream: TcpStream,
        host: &str,
        protocol: &str,
        options: &ClientOptions,
    ) -> Result<Socket, String> {
        let roots = roots(options)?;
        // Naming the provider keeps this working in a program that has another, or two.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        let name = ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?;
        match TlsConnector::from(Arc::new(config)).connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InvalidMessage(_)) => "the port does not speak TLS".into(),
                _ => format!("TLS: {error}"),
            }),
        }
    }

    pub fn roots(options: &ClientOptions) -> Result<Arc<RootCertStore>, String> {
        let Some(pem) = &options.ca_pem else { return Ok(SYSTEM_ROOTS.clone()) };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
        if roots.is_empty() {
            return Err("the CA to trust has no certificate in PEM".into());
        }
        Ok(Arc::new(roots))
    }
}
