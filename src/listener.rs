//! The accept loop of every port, and the life of each socket.
//!
//! tonic's and axum's own loops keep silent sockets for ever, have no cap, and wait without a
//! deadline when they stop.

mod door;
mod lobby;
mod socket;

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{Router, http::Request};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::{server::conn::auto, service::TowerToHyperService};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_rustls::server::TlsStream;
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};
use tower::{BoxError, ServiceExt};

use crate::telemetry::Telemetry;
use crate::{Limits, Port, Timeouts, process, tls};
pub(crate) use door::Door;
pub(crate) use socket::{Hold, Player, Socket};

/// Everyone reconnects at once after a restart. The system may lower it.
const BACKLOG: u32 = 4096;
/// The pause after a failed accept. Without one, running out of descriptors spins a core.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(100);
const HEADER_BYTES: u32 = 16 * 1024;
/// What Linux accepts.
const KEEPALIVE_SECONDS: (u64, u64) = (1, 32_767);

/// What hyper reads, and gives back after an upgrade.
pub(crate) type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows the option would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Clients get fewer sockets than the process has descriptors, so that however many come, game
/// servers and probes still get in.
pub(crate) fn socket_limit(port: Port, limits: &Limits) -> usize {
    let files = process::file_limit().filter(|_| port == Port::Clients);
    let spare = files.map(|files| files.saturating_sub(reserved(files)).max(1));
    let spare = spare.and_then(|spare| spare.try_into().ok()).unwrap_or(usize::MAX);
    limits.sockets.min(spare).min(Semaphore::MAX_PERMITS)
}

/// Strangers on the other two ports get a quarter each of the descriptors that clients leave.
fn stranger_limit(port: Port, limits: &Limits) -> usize {
    let files = process::file_limit().filter(|_| port != Port::Clients);
    let share = files.and_then(|files| (reserved(files) / 4).try_into().ok());
    limits.unauthenticated_sockets.min(share.unwrap_or(usize::MAX))
}

fn reserved(files: u64) -> u64 {
    (files / 16).max(32)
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
    pub fn serve(
        &self,
        port: Port,
        listener: TcpListener,
        tls: Option<Arc<tls::Acceptor>>,
        routes: Router,
    ) -> Arc<Door> {
        let door = Door::new(port, self.clone());
        let served = Served { port, tls, http: self.http(port), routes, door: door.clone() };
        let accepting = Arc::new(served).accept(listener);
        self.sockets.spawn(self.stopping.clone().run_until_cancelled_owned(accepting));
        door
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
    tls: Option<Arc<tls::Acceptor>>,
    http: auto::Builder<TokioExecutor>,
    routes: Router,
    door: Arc<Door>,
}

impl Served {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let port = self.port.name();
        let mut is_failing = false;
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                // The peer gave up while it was queued: nothing is wrong with the next one.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(port, %error, "cannot accept");
                    }
                    self.door.telemetry().accept_errors.increment(1);
                    sleep(ACCEPT_BACK_OFF).await;
                    continue;
                }
            };
            is_failing = false;
            let Some(socket) = self.door.admit(peer).await else { continue };
            let served = self.clone();
            tokio::spawn(async move {
                let evicted = socket.ticket.evicted.clone();
                let serving = evicted.run_until_cancelled(served.serve(stream, socket));
                if let Some(Err(error)) = serving.await {
                    tracing::debug!(port, %peer, %error, "a socket failed");
                }
            });
        }
    }

    async fn serve(&self, stream: TcpStream, socket: Arc<Socket>) -> Result<(), BoxError> {
        let Listeners { timeouts, stopping, stopped, .. } = &self.door.listeners;
        let accepted_at = Instant::now();
        // Polled with every frame of a gRPC client: a child has a lock of its own.
        let stopping = stopping.child_token();
        tune(&stream, timeouts)?;
        let stream: Stream = match &self.tls {
            None => Either::Left(stream),
            Some(tls) => {
                // Boxed, or its kilobytes would stay in the task of every socket.
                let handshake = timeout_at(socket.handshake_deadline, Box::pin(tls.accept(stream)));
                let Some(outcome) = stopping.run_until_cancelled(handshake).await else {
                    return Ok(());
                };
                let outcome =
                    outcome?.inspect_err(|_| self.door.telemetry().tls_failures.increment(1));
                let Some(stream) = outcome? else { return Ok(()) };
                Either::Right(stream)
            }
        };

        let extension = socket.clone();
        let service = self.routes.clone().map_request(move |mut request: Request<_>| {
            request.extensions_mut().insert(extension.clone());
            request
        });
        let (io, service) = (TokioIo::new(stream), TowerToHyperService::new(service));
        let mut http = pin!(self.http.serve_connection_with_upgrades(io, service));
        tokio::select! {
            outcome = &mut http => return outcome,
            () = socket.unheld_for(timeouts.handshake, accepted_at) => {}
            () = stopping.cancelled() => {}
        }
        http.as_mut().graceful_shutdown();
        tokio::select! {
            outcome = http => outcome,
            () = socket.unheld_for(timeouts.close, Instant::now()) => Ok(()),
            () = stopped.cancelled() => Ok(()),
        }
    }
}

fn tune(stream: &TcpStream, timeouts: &Timeouts) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // Finds a dead WebSocket peer in a world so quiet that it is sent nothing.
    let (least, most) = KEEPALIVE_SECONDS;
    let probe_after = Duration::from_secs(timeouts.keepalive.as_secs().clamp(least, most));
    let keepalive = TcpKeepalive::new().with_time(probe_after).with_interval(probe_after);
    SockRef::from(stream).set_tcp_keepalive(&keepalive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_accepted_socket_sends_at_once_and_is_probed_whatever_the_keepalive() {
        let listener = bind(([127, 0, 0, 1], 0).into()).unwrap();
        for keepalive in [Duration::from_millis(1), Duration::from_secs(1_000_000)] {
            let _peer = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let (stream, _) = listener.accept().await.unwrap();
            tune(&stream, &Timeouts { keepalive, ..Timeouts::default() }).unwrap();
            assert!(stream.nodelay().unwrap() && SockRef::from(&stream).keepalive().unwrap());
        }
    }
}
