//! The accept loop of every port, and the life of each socket.
//!
//! tonic's and axum's own loops keep silent sockets for ever, have no cap, and wait without a
//! deadline when they stop.

use std::sync::{Arc, OnceLock};
use std::{io, net::SocketAddr, pin::pin, time::Duration};

use axum::{Router, http::Request};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::{server::conn::auto, service::TowerToHyperService};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};
use tower::ServiceExt;

use crate::telemetry::Telemetry;
use crate::{Limits, Timeouts};

/// Everyone reconnects at once after a restart. The system may lower it.
const BACKLOG: u32 = 4096;
/// The pause after a failed accept. Without one, running out of descriptors spins a core.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(100);
const HEADER_BYTES: u32 = 16 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Port {
    Control,
    Clients,
    Admin,
}

impl Port {
    pub fn name(self) -> &'static str {
        match self {
            Self::Control => "control",
            Self::Clients => "clients",
            Self::Admin => "admin",
        }
    }
}

pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows the option would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// An accepted socket, found in the extensions of its requests.
/// It is closed when nothing has held it for the handshake timeout.
pub(crate) struct Socket {
    holds: watch::Sender<usize>,
    _place: OwnedSemaphorePermit,
    _tracked: TaskTrackerToken,
}

/// Keeps a socket open and counted, also after an upgrade has taken it away from hyper.
pub(crate) struct Hold(Arc<Socket>);

impl Socket {
    pub fn hold(self: &Arc<Self>) -> Hold {
        self.holds.send_modify(|holds| *holds += 1);
        Hold(self.clone())
    }

    async fn unheld_for(&self, duration: Duration) {
        let mut holds = self.holds.subscribe();
        loop {
            drop(holds.wait_for(|&holds| holds == 0).await);
            if timeout(duration, holds.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.send_modify(|holds| *holds -= 1);
    }
}

/// What the accept loops of one relay share.
#[derive(Clone)]
pub(crate) struct Listeners {
    pub limits: Limits,
    pub timeouts: Timeouts,
    pub telemetry: Arc<Telemetry>,
    /// No new work is taken; what is under way may finish.
    pub stopping: CancellationToken,
    /// Whatever is left is dropped.
    pub stopped: CancellationToken,
    pub sockets: TaskTracker,
}

impl Listeners {
    pub fn serve(&self, port: Port, listener: TcpListener, routes: Router) {
        let accepting = self.clone().accept(port, listener, routes);
        self.sockets.spawn(self.stopping.clone().run_until_cancelled_owned(accepting));
    }

    /// Waits for the sockets to close, once `stopping` is cancelled.
    pub async fn closed(&self) {
        self.sockets.close();
        if timeout(self.timeouts.shutdown, self.sockets.wait()).await.is_err() {
            tracing::warn!(sockets = self.sockets.len(), "dropping sockets at the deadline");
        }
    }

    async fn accept(self, port: Port, listener: TcpListener, routes: Router) {
        let places = Arc::new(Semaphore::new(self.limits.sockets.min(Semaphore::MAX_PERMITS)));
        let served = Arc::new(Served { port, http: self.http(port), routes, listeners: self });
        let Listeners { telemetry, sockets, .. } = &served.listeners;
        let errors = telemetry.accept_errors(port.name());
        let refused = telemetry.sockets_refused(port.name());
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                // The peer gave up while it was queued: nothing is wrong with the next one.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    tracing::warn!(port = port.name(), %error, "cannot accept");
                    errors.increment(1);
                    sleep(ACCEPT_BACK_OFF).await;
                    continue;
                }
            };
            let Ok(place) = places.clone().try_acquire_owned() else {
                refused.increment(1);
                continue;
            };
            let holds = watch::Sender::new(0);
            let socket = Arc::new(Socket { holds, _place: place, _tracked: sockets.token() });
            let served = served.clone();
            tokio::spawn(async move {
                if let Err(error) = served.socket(stream, socket).await {
                    tracing::debug!(port = port.name(), %error, "a socket failed");
                }
            });
        }
    }

    fn http(&self, port: Port) -> auto::Builder<TokioExecutor> {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(self.timeouts.handshake)
            .max_buf_size(HEADER_BYTES as usize);
        let mut http2 = http.http2();
        http2
            .timer(TokioTimer::new())
            .keep_alive_interval(self.timeouts.keepalive)
            .keep_alive_timeout(self.timeouts.keepalive * 2)
            .max_header_list_size(HEADER_BYTES)
            .max_local_error_reset_streams(1024)
            .max_send_buf_size(64 * 1024);
        if port == Port::Control {
            // One channel may publish many worlds. A stream that is held back keeps its 1 MiB
            // window full, which must leave room for the others. h2 also sizes its tolerance of
            // small unread messages by the connection's window.
            http2.max_concurrent_streams(1000).initial_connection_window_size(1 << 30);
        } else {
            http2.max_concurrent_streams(100);
        }
        http
    }
}

/// One port's settings and routes.
struct Served {
    port: Port,
    http: auto::Builder<TokioExecutor>,
    routes: Router,
    listeners: Listeners,
}

impl Served {
    async fn socket(&self, stream: TcpStream, socket: Arc<Socket>) -> Result<(), tower::BoxError> {
        let Listeners { timeouts, stopping, stopped, .. } = &self.listeners;
        stream.set_nodelay(true)?;
        // Finds a dead WebSocket peer in a world so quiet that it is sent nothing.
        let probe_after = timeouts.keepalive.max(Duration::from_secs(1));
        let keepalive = TcpKeepalive::new().with_time(probe_after).with_interval(probe_after);
        SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;

        // On the client port only a viewer's connection holds the socket. Elsewhere peers are
        // trusted, and may idle once they have made a request.
        let trusted = (self.port != Port::Clients).then(|| Arc::new(OnceLock::new()));
        let extension = socket.clone();
        let service = self.routes.clone().map_request(move |mut request: Request<_>| {
            if let Some(hold) = &trusted {
                hold.get_or_init(|| extension.hold());
            }
            request.extensions_mut().insert(extension.clone());
            request
        });
        let (io, service) = (TokioIo::new(stream), TowerToHyperService::new(service));
        let mut http = pin!(self.http.serve_connection_with_upgrades(io, service));

        // Polled with every frame of a gRPC client: a child has a lock of its own.
        let stopping = stopping.child_token();
        tokio::select! {
            outcome = &mut http => return outcome,
            () = socket.unheld_for(timeouts.handshake) => {}
            () = stopping.cancelled() => {}
        }
        http.as_mut().graceful_shutdown();
        tokio::select! {
            outcome = http => outcome,
            () = socket.unheld_for(timeouts.close) => Ok(()),
            () = stopped.cancelled() => Ok(()),
        }
    }
}
