//! How a client connects and opens a session.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::future::{Either, select, select_ok};
use quinn::{ClientConfig, Connection, Endpoint, crypto::rustls::QuicClientConfig};
use rustls::RootCertStore;
use tokio::net::UdpSocket;
use url::Url;

use crate::{ALPN, Error, Pins, Session};

/// A name's addresses are tried together, because blocked UDP gives no quick refusal.
const ADDRESSES: usize = 4;

/// Which certificates a client takes.
#[derive(Debug, Clone)]
pub enum Trust {
    Pins(Pins),
    Roots(Arc<RootCertStore>),
}

impl Session {
    /// Opens a session at an `https://` URL, on a UDP socket of its own.
    pub async fn dial(url: &str, trust: Trust) -> Result<Self, Error> {
        let url = Url::parse(url)?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let config = client_config(trust)?;
        let addresses = tokio::net::lookup_host((host, url.port().unwrap_or(443))).await?;
        let attempt = |address| Box::pin(connect(address, host, config.clone()));
        let attempts: Vec<_> = addresses.take(ADDRESSES).map(attempt).collect();
        if attempts.is_empty() {
            return Err("the host has no address".into());
        }
        let (quic, _) = select_ok(attempts).await?;
        Self::open(quic, url).await
    }
}

async fn connect(
    address: SocketAddr,
    host: &str,
    config: ClientConfig,
) -> Result<Connection, Error> {
    let any =
        if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let local = SocketAddr::new(any, 0);
    // QUIC ignores the news that a port is closed, and would wait seconds for a relay that is
    // restarting. A connected socket gets that news as an error. The relay ignores the byte.
    let probe = UdpSocket::bind(local).await?;
    probe.connect(address).await?;
    probe.send(&[0]).await?;
    let connecting = Endpoint::client(local)?.connect_with(config, address, host)?;
    match select(connecting, pin!(probe.recv(&mut [0]))).await {
        Either::Left((connected, _)) => Ok(connected?),
        Either::Right((Err(refusal), _)) => Err(refusal.into()),
        Either::Right((Ok(_), connecting)) => Ok(connecting.await?),
    }
}

fn client_config(trust: Trust) -> Result<ClientConfig, Error> {
    let tls = rustls::ClientConfig::builder_with_provider(crate::pins::PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?;
    let tls = match trust {
        Trust::Pins(pins) => tls.dangerous().with_custom_certificate_verifier(Arc::new(pins)),
        Trust::Roots(roots) => tls.with_root_certificates(roots),
    };
    let mut tls = tls.with_no_client_auth();
    tls.alpn_protocols = vec![ALPN.into()];
    let mut transport = crate::transport_config();
    transport
        .max_concurrent_bidi_streams(0u32.into())
        // Datagrams are copies of inputs, of no use once they have waited.
        .datagram_send_buffer_size(4096)
        .keep_alive_interval(Some(Duration::from_secs(10)));
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls)?));
    config.transport_config(Arc::new(transport));
    Ok(config)
}
