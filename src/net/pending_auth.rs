//! The peers of one port that have not yet shown a token or a credential.
//!
//! When the list is full the oldest peer is evicted, not the newest. A real client needs only a few
//! round trips, so a crowd of silent sockets cannot keep it out.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::telemetry::{Limit, PortTelemetry};

pub(super) struct PendingAuth {
    capacity: usize,
    waiting: Mutex<Waiting>,
    pub telemetry: PortTelemetry,
}

#[derive(Default)]
struct Waiting {
    by_arrival: BTreeMap<u64, CancellationToken>,
    /// Sockets whose authenticated clients have all gone. They may still be receiving a close, so
    /// they are evicted only when the port is full, but then before any other.
    vacated: BTreeMap<u64, CancellationToken>,
    arrivals: u64,
}

/// Keeps a peer on the list until the guard is dropped.
pub(super) struct PendingGuard {
    pub list: Arc<PendingAuth>,
    arrival: u64,
    pub evicted: CancellationToken,
}

impl PendingAuth {
    pub fn new(capacity: usize, telemetry: PortTelemetry) -> Arc<Self> {
        Arc::new(Self { capacity, waiting: Mutex::default(), telemetry })
    }

    pub fn enter(self: &Arc<Self>) -> PendingGuard {
        let evicted = CancellationToken::new();
        let (arrival, is_over) = self.change(|waiting| {
            waiting.arrivals += 1;
            waiting.by_arrival.insert(waiting.arrivals, evicted.clone());
            (waiting.arrivals, waiting.by_arrival.len() > self.capacity)
        });
        if is_over && self.evict_oldest() {
            self.telemetry.relay.limit_hit(Limit::UNAUTHENTICATED_SOCKETS);
        }
        PendingGuard { list: self.clone(), arrival, evicted }
    }

    pub fn len(&self) -> usize {
        self.waiting.lock().by_arrival.len()
    }

    /// Returns false if the list is empty.
    fn evict_oldest(&self) -> bool {
        evict(self.change(|waiting| waiting.by_arrival.pop_first()))
    }

    /// Evicts one peer from a port that is full. Returns false if there is none to evict.
    pub fn make_room(&self) -> bool {
        evict(self.change(|waiting| waiting.vacated.pop_first())) || self.evict_oldest()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Waiting) -> T) -> T {
        let mut waiting = self.waiting.lock();
        let outcome = change(&mut waiting);
        self.telemetry.unauthenticated.set(waiting.by_arrival.len() as f64);
        outcome
    }
}

fn evict(peer: Option<(u64, CancellationToken)>) -> bool {
    let Some((_, evicted)) = peer else { return false };
    evicted.cancel();
    true
}

impl PendingGuard {
    /// Takes the peer off the list. Returns false if it had left already, or been evicted.
    pub fn leave(&self) -> bool {
        self.list.change(|waiting| {
            waiting.vacated.remove(&self.arrival);
            waiting.by_arrival.remove(&self.arrival).is_some()
        })
    }

    /// Lets a socket that had authenticated be evicted again, once the port is full.
    pub fn vacate(&self) {
        self.list.change(|waiting| waiting.vacated.insert(self.arrival, self.evicted.clone()));
    }
}

impl Drop for PendingGuard {
    fn drop(&mut self) {
        self.leave();
    }
}
