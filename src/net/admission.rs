//! One port's limit on sockets, over TCP and UDP alike.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::{Listeners, Socket, pending_auth::PendingAuth};
use crate::telemetry::{Limit, PortTelemetry};
use crate::{Limits, Port, process};

/// The wait for an evicted socket to close, which takes one poll of its task.
const EVICTION_WAIT: Duration = Duration::from_secs(1);
/// This many unauthenticated sockets at once mean a rush of clients, or a flood.
const CROWD: usize = 64;

pub(crate) struct Admission {
    pub listeners: Listeners,
    permits: Arc<Semaphore>,
    pending_auth: Arc<PendingAuth>,
}

impl Admission {
    pub(super) fn new(port: Port, listeners: Listeners) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(socket_limit(port, &listeners.limits)));
        let pending_auth = PendingAuth::new(
            unauthenticated_limit(port, &listeners.limits),
            listeners.telemetry.port(port),
        );
        Arc::new(Self { listeners, permits, pending_auth })
    }

    pub fn telemetry(&self) -> &PortTelemetry {
        &self.pending_auth.telemetry
    }

    /// Whether many sockets are unauthenticated, or one more socket would evict another.
    pub fn is_crowded(&self) -> bool {
        self.pending_auth.len() >= CROWD.min(self.listeners.limits.unauthenticated_sockets)
            || self.permits.available_permits() == 0
    }

    /// Returns `None` if the port is full of peers that have shown a token or a credential.
    pub async fn admit(&self, peer: SocketAddr) -> Option<Arc<Socket>> {
        let Listeners { timeouts, sockets, .. } = &self.listeners;
        let Some(permit) = self.permit().await else {
            self.telemetry().sockets_refused.increment(1);
            return None;
        };
        Some(Socket::new(
            peer,
            self.pending_auth.enter(),
            timeouts.handshake,
            permit,
            sockets.token(),
        ))
    }

    /// At the limit, this evicts a socket that has no authenticated peer, if there is one.
    async fn permit(&self) -> Option<OwnedSemaphorePermit> {
        if let Ok(permit) = self.permits.clone().try_acquire_owned() {
            return Some(permit);
        }
        self.listeners.telemetry.limit_hit(Limit::SOCKETS);
        if !self.pending_auth.make_room() {
            return None;
        }
        timeout(EVICTION_WAIT, self.permits.clone().acquire_owned()).await.ok()?.ok()
    }
}

/// Clients get fewer sockets than the process has descriptors, so that however many come, game
/// servers and probes still get in.
pub fn socket_limit(port: Port, limits: &Limits) -> usize {
    let files = process::file_limit().filter(|_| port == Port::Clients);
    let spare = files.map(|files| files.saturating_sub(reserved(files)).max(1));
    let spare = spare.and_then(|spare| spare.try_into().ok()).unwrap_or(usize::MAX);
    limits.sockets.min(spare).min(Semaphore::MAX_PERMITS)
}

/// Unauthenticated sockets on the control and admin ports get a quarter each of the descriptors
/// that are kept from clients.
fn unauthenticated_limit(port: Port, limits: &Limits) -> usize {
    let files = process::file_limit().filter(|_| port != Port::Clients);
    let share = files.and_then(|files| (reserved(files) / 4).try_into().ok());
    limits.unauthenticated_sockets.min(share.unwrap_or(usize::MAX))
}

/// How many of the process's descriptors are kept from the client port.
fn reserved(files: u64) -> u64 {
    (files / 16).max(32)
}
