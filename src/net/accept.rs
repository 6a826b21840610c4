//! One port's accept loop, and the life of each socket: TLS, HTTP, then a close under a deadline.

use std::{io, pin::pin, sync::Arc, time::Duration};

use axum::{Router, http::Request};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::{server::conn::auto, service::TowerToHyperService};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::either::Either;
use tower::{BoxError, ServiceExt};

use super::{Admission, Listeners, Socket, Stream, tls};
use crate::{Port, Timeouts};

/// The pause after a failed accept. Without one, running out of descriptors spins a core.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(100);
/// The least and the most that Linux accepts for a TCP keepalive.
const KEEPALIVE_SECONDS: (u64, u64) = (1, 32_767);

/// One port's settings and routes.
pub(super) struct PortServer {
    pub port: Port,
    pub tls: Option<Arc<tls::Acceptor>>,
    pub http: auto::Builder<TokioExecutor>,
    pub routes: Router,
    pub admission: Arc<Admission>,
}

impl PortServer {
    pub async fn accept(self: Arc<Self>, listener: TcpListener) {
        let port = self.port.name();
        let mut is_failing = false;
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                // The peer gave up while it was queued: nothing is wrong with the next one.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    if !is_failing {
                        tracing::warn!(port, %error, "cannot accept");
                    }
                    is_failing = true;
                    self.admission.telemetry().accept_errors.increment(1);
                    sleep(ACCEPT_BACK_OFF).await;
                    continue;
                }
            };
            is_failing = false;
            let Some(socket) = self.admission.admit(peer).await else { continue };
            let server = self.clone();
            tokio::spawn(async move {
                let evicted = socket.pending.evicted.clone();
                let serving = evicted.run_until_cancelled(server.serve(stream, socket));
                if let Some(Err(error)) = serving.await {
                    tracing::debug!(port, %peer, %error, "a socket failed");
                }
            });
        }
    }

    async fn serve(&self, stream: TcpStream, socket: Arc<Socket>) -> Result<(), BoxError> {
        let Listeners { timeouts, stopping, stopped, .. } = &self.admission.listeners;
        let accepted_at = Instant::now();
        // This is polled with every frame of a gRPC client, and a child token has its own lock.
        let stopping = stopping.child_token();
        tune(&stream, timeouts)?;
        let stream: Stream = match &self.tls {
            None => Either::Left(stream),
            Some(tls) => {
                // Unboxed, the handshake's kilobytes would stay in the task of every socket.
                let handshake = timeout_at(socket.handshake_deadline, Box::pin(tls.accept(stream)));
                let Some(outcome) = stopping.run_until_cancelled(handshake).await else {
                    return Ok(());
                };
                let outcome =
                    outcome?.inspect_err(|_| self.admission.telemetry().tls_failures.increment(1));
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
            () = socket.idle_for(timeouts.handshake, accepted_at) => {}
            () = stopping.cancelled() => {}
        }
        http.as_mut().graceful_shutdown();
        tokio::select! {
            outcome = http => outcome,
            () = socket.idle_for(timeouts.close, Instant::now()) => Ok(()),
            () = stopped.cancelled() => Ok(()),
        }
    }
}

fn tune(stream: &TcpStream, timeouts: &Timeouts) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // The keepalive finds a dead WebSocket peer in a world so quiet that it is sent nothing.
    let (least, most) = KEEPALIVE_SECONDS;
    let probe_after = Duration::from_secs(timeouts.keepalive.as_secs().clamp(least, most));
    let keepalive = TcpKeepalive::new().with_time(probe_after).with_interval(probe_after);
    SockRef::from(stream).set_tcp_keepalive(&keepalive)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::bind;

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
