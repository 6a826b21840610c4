//! The peers of one port that have not yet shown a token or a credential.
//!
//! When it is full the oldest goes, not the newest: a real client needs only a few round trips, so
//! a crowd of silent sockets cannot keep it out.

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
    /// Sockets whose players have all gone. They may still be taking a close, so they go only when
    /// the port is full, but then before anyone else.
    vacated: BTreeMap<u64, CancellationToken>,
    arrivals: u64,
}

/// A place in the lobby, until it is dropped.
pub(super) struct PendingGuard {
    pub lobby: Arc<PendingAuth>,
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
        PendingGuard { lobby: self.clone(), arrival, evicted }
    }

    pub fn len(&self) -> usize {
        self.waiting.lock().by_arrival.len()
    }

    /// False if nobody is waiting.
    fn evict_oldest(&self) -> bool {
        let oldest = self.change(|waiting| waiting.by_arrival.pop_first());
        oldest.inspect(|(_, evicted)| evicted.cancel()).is_some()
    }

    /// For a port that is full. False if nobody can be made to go.
    pub fn make_room(&self) -> bool {
        let vacated = self.change(|waiting| waiting.vacated.pop_first());
        vacated.inspect(|(_, evicted)| evicted.cancel()).is_some() || self.evict_oldest()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Waiting) -> T) -> T {
        let mut waiting = self.waiting.lock();
        let outcome = change(&mut waiting);
        self.telemetry.unauthenticated.set(waiting.by_arrival.len() as f64);
        outcome
    }
}

impl PendingGuard {
    /// False if it had left already, or been evicted.
    pub fn leave(&self) -> bool {
        self.lobby.change(|waiting| {
            waiting.vacated.remove(&self.arrival);
            waiting.by_arrival.remove(&self.arrival).is_some()
        })
    }

    pub fn vacate(&self) {
        self.lobby.change(|waiting| waiting.vacated.insert(self.arrival, self.evicted.clone()));
    }
}

impl Drop for PendingGuard {
    fn drop(&mut self) {
        self.leave();
    }
}
