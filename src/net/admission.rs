//! Who gets in at one port, over TCP and UDP alike.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::{Listeners, Socket, pending_auth::PendingAuth};
use crate::telemetry::{Limit, PortTelemetry};
use crate::{Limits, Port, process};

/// For an evicted socket to close, which takes one turn of its task.
const EVICTION_WAIT: Duration = Duration::from_secs(1);
/// This many strangers at once are a rush, or a flood.
const CROWD: usize = 64;

pub(crate) struct Admission {
    pub listeners: Listeners,
    places: Arc<Semaphore>,
    lobby: Arc<PendingAuth>,
}

impl Admission {
    pub(super) fn new(port: Port, listeners: Listeners) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(socket_limit(port, &listeners.limits)));
        let lobby = PendingAuth::new(
            stranger_limit(port, &listeners.limits),
            listeners.telemetry.port(port),
        );
        Arc::new(Self { listeners, places, lobby })
    }

    pub fn telemetry(&self) -> &PortTelemetry {
        &self.lobby.telemetry
    }

    /// Whether many strangers are waiting, or one more would evict somebody.
    pub fn is_crowded(&self) -> bool {
        self.lobby.len() >= CROWD.min(self.listeners.limits.unauthenticated_sockets)
            || self.places.available_permits() == 0
    }

    /// `None` if the port is full of peers that have shown a token or a credential.
    pub async fn admit(&self, peer: SocketAddr) -> Option<Arc<Socket>> {
        let Listeners { timeouts, sockets, .. } = &self.listeners;
        let Some(place) = self.place().await else {
            self.telemetry().sockets_refused.increment(1);
            return None;
        };
        Some(Socket::new(peer, self.lobby.enter(), timeouts.handshake, place, sockets.token()))
    }

    /// At the limit, it takes the place of a socket without a player, if there is one.
    async fn place(&self) -> Option<OwnedSemaphorePermit> {
        if let Ok(place) = self.places.clone().try_acquire_owned() {
            return Some(place);
        }
        self.listeners.telemetry.limit_hit(Limit::SOCKETS);
        if !self.lobby.make_room() {
            return None;
        }
        timeout(EVICTION_WAIT, self.places.clone().acquire_owned()).await.ok()?.ok()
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

/// Strangers on the other two ports get a quarter each of the descriptors that clients leave.
fn stranger_limit(port: Port, limits: &Limits) -> usize {
    let files = process::file_limit().filter(|_| port != Port::Clients);
    let share = files.and_then(|files| (reserved(files) / 4).try_into().ok());
    limits.unauthenticated_sockets.min(share.unwrap_or(usize::MAX))
}

fn reserved(files: u64) -> u64 {
    (files / 16).max(32)
}
