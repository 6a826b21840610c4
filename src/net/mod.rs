//! How every port is bound, set up for HTTP, and server.
//!
//! tonic's and axum's own loops keep silent sockets for ever, have no cap, and wait without a
//! deadline when they stop.

mod accept;
mod admission;
mod pending_auth;
mod socket;
pub(crate) mod tls;

use std::{io, net::SocketAddr, sync::Arc};

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};

use crate::telemetry::Telemetry;
use crate::{Limits, Port, Timeouts};
use accept::PortServer;
pub(crate) use admission::Admission;
pub use admission::socket_limit;
pub(crate) use socket::{AuthGuard, Socket, SocketGuard};

/// The backlog is large because every client reconnects at once after a restart. The system may
/// lower it.
const BACKLOG: u32 = 4096;
const HEADER_BYTES: u32 = 16 * 1024;

/// The stream that hyper reads, and gives back after an upgrade.
pub(crate) type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows the option would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// What the accept loops of one relay share.
#[derive(Clone)]
pub(crate) struct Listeners {
    pub limits: Limits,
    pub timeouts: Timeouts,
    pub telemetry: Arc<Telemetry>,
    /// Once this is cancelled no new work is taken, but work under way may finish.
    pub stopping: CancellationToken,
    /// Once this is cancelled, whatever is left is dropped.
    pub stopped: CancellationToken,
    pub sockets: TaskTracker,
}

impl Listeners {
    pub fn serve(
        &self,
        port: Port,
        listener: TcpListener,
        tls: Option<Arc<tls::Acceptor>>,
        routes: Router,
    ) -> Arc<Admission> {
        let admission = Admission::new(port, self.clone());
        let server =
            PortServer { port, tls, http: self.http(port), routes, admission: admission.clone() };
        let accepting = Arc::new(server).accept(listener);
        self.sockets.spawn(self.stopping.clone().run_until_cancelled_owned(accepting));
        admission
    }

    /// Waits for the sockets to close, once `stopping` is cancelled.
    pub async fn closed(&self) {
        self.sockets.close();
        if timeout(self.timeouts.shutdown, self.sockets.wait()).await.is_err() {
            tracing::warn!(sockets = self.sockets.len(), "dropping sockets at the deadline");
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
            // One channel may publish many worlds. A stream that is held back keeps its own
            // window full, which must leave room for the others. h2 also sizes its tolerance of
            // small unread messages by the connection's window.
            http2.max_concurrent_streams(1000).initial_connection_window_size(1 << 30);
            // hyper's adaptive window would make the connection's no larger than one stream's.
            http2.initial_stream_window_size(self.limits.publisher_window_bytes);
        } else {
            http2.max_concurrent_streams(100);
        }
        if port == Port::Clients {
            // A link that has stalled delivers its small inputs faster than their session reads
            // them. With this window h2 tolerates 30 s of them at the default rate.
            http2.initial_connection_window_size(8 << 20);
        }
        http
    }
}
