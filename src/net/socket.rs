//! What keeps an accepted socket open, and what counts it.

use std::sync::{Arc, Once};
use std::{net::SocketAddr, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, timeout};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::pending_auth::PendingGuard;
use crate::telemetry::Limit;

/// An accepted socket, found in the extensions of its requests.
/// The socket closes when it has had no guard for the handshake timeout, or when it is evicted.
pub(crate) struct Socket {
    pub peer: SocketAddr,
    pub(super) pending: PendingGuard,
    pub handshake_deadline: Instant,
    guards: watch::Sender<usize>,
    trusted: Once,
    auth_guards: Mutex<usize>,
    _permit: OwnedSemaphorePermit,
    _tracked: TaskTrackerToken,
}

/// Keeps a socket open and counted for one client, also after an upgrade has taken it from hyper.
pub(crate) struct SocketGuard {
    socket: Arc<Socket>,
    /// Each further HTTP/2 stream of a socket counts against the limit on unauthenticated sockets.
    /// Otherwise one socket could bring a hundred unauthenticated clients.
    pending: Option<PendingGuard>,
}

impl Socket {
    pub(super) fn new(
        peer: SocketAddr,
        pending: PendingGuard,
        handshake: Duration,
        _permit: OwnedSemaphorePermit,
        _tracked: TaskTrackerToken,
    ) -> Arc<Self> {
        pending.list.telemetry.sockets.increment(1);
        Arc::new(Self {
            peer,
            pending,
            handshake_deadline: Instant::now() + handshake,
            guards: watch::Sender::new(0),
            trusted: Once::new(),
            auth_guards: Mutex::new(0),
            _permit,
            _tracked,
        })
    }

    pub fn guard(self: &Arc<Self>) -> SocketGuard {
        let mut is_shared = false;
        self.guards.send_modify(|guards| {
            is_shared = *guards > 0;
            *guards += 1;
        });
        SocketGuard { socket: self.clone(), pending: is_shared.then(|| self.pending.list.enter()) }
    }

    /// Marks the socket as a game server's or an operator's, which may idle from now on.
    pub fn trust(&self) {
        self.trusted.call_once(|| {
            self.pending.leave();
            self.guards.send_modify(|guards| *guards += 1);
        });
    }

    /// Counts a request that needs no credential as an unauthenticated peer while it runs.
    /// Returns `None` if the request is evicted.
    pub async fn while_pending<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        let pending = self.pending.list.enter();
        pending.evicted.run_until_cancelled(request).await
    }

    /// Completes once the socket has had no guard for `duration`. The time counts from `since` at
    /// first, and afterwards from whenever the last guard was dropped.
    pub(super) async fn idle_for(&self, duration: Duration, since: Instant) {
        let mut guards = self.guards.subscribe();
        let mut left = duration.saturating_sub(since.elapsed());
        loop {
            drop(guards.wait_for(|&guards| guards == 0).await);
            if timeout(left, guards.changed()).await.is_err() {
                return;
            }
            left = duration;
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let telemetry = &self.pending.list.telemetry;
        if self.pending.leave() && Instant::now() >= self.handshake_deadline {
            telemetry.relay.limit_hit(Limit::HANDSHAKE);
        }
        telemetry.sockets.decrement(1);
    }
}

impl SocketGuard {
    pub fn peer(&self) -> SocketAddr {
        self.socket.peer
    }

    /// Records that the client has shown a good token.
    pub fn authenticated(&self) -> AuthGuard {
        let mut auth_guards = self.socket.auth_guards.lock();
        *auth_guards += 1;
        for pending in self.pending.iter().chain([&self.socket.pending]) {
            pending.leave();
        }
        AuthGuard(self.socket.clone())
    }

    /// Completes if the client is evicted, in which case it must be dropped at once.
    pub fn evicted(&self) -> impl Future<Output = ()> + use<> {
        self.pending.as_ref().unwrap_or(&self.socket.pending).evicted.clone().cancelled_owned()
    }
}

/// Keeps a socket from being evicted. The guard lasts only as long as its client's session, or one
/// token could fill the port.
pub(crate) struct AuthGuard(Arc<Socket>);

impl Drop for AuthGuard {
    fn drop(&mut self) {
        let mut auth_guards = self.0.auth_guards.lock();
        *auth_guards -= 1;
        if *auth_guards == 0 {
            self.0.pending.vacate();
        }
    }
}

impl Drop for SocketGuard {
    fn drop(&mut self) {
        self.socket.guards.send_modify(|guards| *guards -= 1);
    }
}
