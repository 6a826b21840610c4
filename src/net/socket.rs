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
/// It is closed when nothing has held it for the handshake timeout, or when the lobby evicts it.
pub(crate) struct Socket {
    pub peer: SocketAddr,
    pub(super) ticket: PendingGuard,
    pub handshake_deadline: Instant,
    holds: watch::Sender<usize>,
    trusted: Once,
    players: Mutex<usize>,
    _place: OwnedSemaphorePermit,
    _tracked: TaskTrackerToken,
}

/// Keeps a socket open and counted for one client, also after an upgrade has taken it from hyper.
pub(crate) struct SocketGuard {
    socket: Arc<Socket>,
    /// Streams that share a socket each wait in the lobby, or one socket could bring a hundred.
    ticket: Option<PendingGuard>,
}

impl Socket {
    pub(super) fn new(
        peer: SocketAddr,
        ticket: PendingGuard,
        handshake: Duration,
        _place: OwnedSemaphorePermit,
        _tracked: TaskTrackerToken,
    ) -> Arc<Self> {
        ticket.lobby.telemetry.sockets.increment(1);
        let (holds, trusted) = (watch::Sender::new(0), Once::new());
        let handshake_deadline = Instant::now() + handshake;
        Arc::new(Self {
            peer,
            ticket,
            handshake_deadline,
            holds,
            trusted,
            players: Mutex::new(0),
            _place,
            _tracked,
        })
    }

    pub fn hold(self: &Arc<Self>) -> SocketGuard {
        let mut is_shared = false;
        self.holds.send_modify(|holds| (is_shared, *holds) = (*holds > 0, *holds + 1));
        SocketGuard { socket: self.clone(), ticket: is_shared.then(|| self.ticket.lobby.enter()) }
    }

    /// For a game server or an operator, which may idle from now on.
    pub fn trust(&self) {
        self.trusted.call_once(|| {
            self.ticket.leave();
            self.holds.send_modify(|holds| *holds += 1);
        });
    }

    /// Gives a request that anyone may make a place in the lobby. `None` if it is evicted.
    pub async fn as_stranger<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        let ticket = self.ticket.lobby.enter();
        ticket.evicted.run_until_cancelled(request).await
    }

    /// Counts from `since` at first, and then from the end of each last hold.
    pub(super) async fn unheld_for(&self, duration: Duration, since: Instant) {
        let mut holds = self.holds.subscribe();
        let mut left = duration.saturating_sub(since.elapsed());
        loop {
            drop(holds.wait_for(|&holds| holds == 0).await);
            if timeout(left, holds.changed()).await.is_err() {
                return;
            }
            left = duration;
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let telemetry = &self.ticket.lobby.telemetry;
        if self.ticket.leave() && Instant::now() >= self.handshake_deadline {
            telemetry.relay.limit_hit(Limit::HANDSHAKE);
        }
        telemetry.sockets.decrement(1);
    }
}

impl SocketGuard {
    pub fn peer(&self) -> SocketAddr {
        self.socket.peer
    }

    /// The client has shown a good token.
    pub fn authenticated(&self) -> AuthGuard {
        let mut players = self.socket.players.lock();
        *players += 1;
        for ticket in self.ticket.iter().chain([&self.socket.ticket]) {
            ticket.leave();
        }
        AuthGuard(self.socket.clone())
    }

    /// Completes if the lobby gives its place away. The client must then be dropped at once.
    pub fn evicted(&self) -> impl Future<Output = ()> + use<> {
        self.ticket.as_ref().unwrap_or(&self.socket.ticket).evicted.clone().cancelled_owned()
    }
}

/// Keeps a socket from being evicted. A token does so only while its connection lasts, or one token
/// could fill the port.
pub(crate) struct AuthGuard(Arc<Socket>);

impl Drop for AuthGuard {
    fn drop(&mut self) {
        let mut players = self.0.players.lock();
        *players -= 1;
        if *players == 0 {
            self.0.ticket.vacate();
        }
    }
}

impl Drop for SocketGuard {
    fn drop(&mut self) {
        self.socket.holds.send_modify(|holds| *holds -= 1);
    }
}
