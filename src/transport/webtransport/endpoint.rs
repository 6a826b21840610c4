//! The UDP side of the client port. A QUIC connection counts as one of the port's sockets.

use std::{net::UdpSocket, sync::Arc, time::Duration};

use quinn::crypto::rustls::QuicServerConfig;
use quinn::{ConnectionError, EndpointConfig, Incoming, Runtime, ServerConfig, VarInt};
use rustls::server::ResolvesServerCert;
use socket2::SockRef;
use tokio::time::{timeout, timeout_at};
use viewcast_webtransport::{ALPN, Error, PROVIDER, Session as WebTransportSession};

use super::tasks::Tasks;
use crate::net::{Admission, Listeners, Socket};
use crate::session::Sessions;
use crate::{Timeouts, transport::WATCH_PATH};

const KIB: u32 = 1024;
/// One socket receives every client's acks, which come together after a tick. The system may lower
/// this size.
const SOCKET_BUFFER_BYTES: usize = 8 << 20;
/// Bounds the first packets that wait to be accepted, and the closed connections that QUIC remembers.
const BACKLOG: usize = 4096;
/// The wait for the last packets to leave, when the relay stops with connections open.
const GOODBYE: Duration = Duration::from_millis(50);

pub(crate) struct Endpoint {
    quic: quinn::Endpoint,
    tasks: Arc<Tasks>,
}

impl Endpoint {
    pub fn new(
        socket: UdpSocket,
        certificate: Arc<dyn ResolvesServerCert>,
        timeouts: &Timeouts,
    ) -> anyhow::Result<Self> {
        // Some systems refuse a size that Linux would only lower.
        let _ = SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES);
        let _ = SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER_BYTES);
        let (config, tasks) = (Some(server_config(certificate, timeouts)?), Tasks::new());
        let quic = quinn::Endpoint::new(EndpointConfig::default(), config, socket, tasks.clone())?;
        Ok(Self { quic, tasks })
    }

    /// Returns once the relay has stopped, and the port is free.
    pub async fn serve(self, admission: Arc<Admission>, sessions: Sessions) {
        admission.listeners.stopped.run_until_cancelled(self.accept(&admission, &sessions)).await;
        self.quic.close(VarInt::default(), b"");
        let _ = timeout(GOODBYE, self.quic.wait_idle()).await;
        self.tasks.end().await;
    }

    async fn accept(&self, admission: &Arc<Admission>, sessions: &Sessions) {
        let Listeners { limits, telemetry, stopping, .. } = &admission.listeners;
        while let Some(incoming) = self.quic.accept().await {
            tokio::task::coop::consume_budget().await;
            if stopping.is_cancelled() {
                incoming.refuse();
            } else if !incoming.remote_address_validated() && admission.is_crowded() {
                // The address may be forged. A retry costs nothing and evicts nobody until it is answered.
                telemetry.address_validations.increment(1);
                let _ = incoming.retry();
            } else if self.quic.open_connections() >= limits.sockets.saturating_add(BACKLOG) {
                admission.telemetry().sockets_refused.increment(1);
                incoming.refuse();
            } else if let Some(socket) = admission.admit(incoming.remote_address()).await {
                let serving = serve(incoming, socket, admission.clone(), sessions.clone());
                self.tasks.spawn(Box::pin(serving));
            } else {
                incoming.refuse();
            }
        }
        tracing::error!("the client port's UDP socket has failed; WebTransport is off");
        std::future::pending().await
    }
}

async fn serve(
    incoming: Incoming,
    socket: Arc<Socket>,
    admission: Arc<Admission>,
    shared: Sessions,
) {
    let Listeners { telemetry, stopping, .. } = &admission.listeners;
    let guard = socket.guard();
    let evicted = guard.evicted();
    let serving = async {
        // Unboxed, the handshake's kilobytes would stay in the task of every connection.
        let opening = timeout_at(socket.handshake_deadline, Box::pin(open(incoming, &admission)));
        match stopping.run_until_cancelled(opening).await {
            Some(Ok(Ok(session))) => {
                telemetry.webtransport_sessions.increment(1);
                super::serve(session, guard, &shared).await;
            }
            Some(Ok(Err(error))) => tracing::debug!(peer = %socket.peer, error, "a session failed"),
            Some(Err(_)) | None => {}
        }
    };
    tokio::select! {
        () = serving => {}
        () = evicted => {}
    }
}

async fn open(incoming: Incoming, admission: &Admission) -> Result<WebTransportSession, Error> {
    let quic = incoming.await.inspect_err(|error| {
        if !matches!(error, ConnectionError::TimedOut) {
            admission.telemetry().tls_failures.increment(1);
        }
    })?;
    WebTransportSession::accept(quic, WATCH_PATH).await
}

fn server_config(
    certificate: Arc<dyn ResolvesServerCert>,
    timeouts: &Timeouts,
) -> anyhow::Result<ServerConfig> {
    let mut tls = rustls::ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    tls.alpn_protocols = vec![ALPN.into()];
    tls.send_tls13_tickets = 0;

    let mut transport = viewcast_webtransport::transport_config();
    transport
        // A client opens the session's request, and one stream.
        .max_concurrent_bidi_streams(2u32.into())
        .stream_receive_window((32 * KIB).into())
        .receive_window((64 * KIB).into())
        .send_window((256 * KIB).into())
        .datagram_receive_buffer_size(Some(16 * KIB as usize))
        // This has room for one tick of a very large view. `DatagramOutput` keeps the queue short.
        .datagram_send_buffer_size(256 * KIB as usize)
        .keep_alive_interval(Some(timeouts.keepalive))
        .max_idle_timeout(Some((timeouts.keepalive * 3).try_into()?));

    let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls)?));
    config
        .transport_config(Arc::new(transport))
        .max_incoming(BACKLOG)
        .incoming_buffer_size((8 * KIB).into())
        .incoming_buffer_size_total((4 * KIB * KIB).into());
    Ok(config)
}
