//! Cubic, fitted to a sender that has a burst at each tick and nothing between.
//!
//! quinn grows a window only while it blocks the sender, and every loss shrinks it. On a lossy
//! link it would settle where ticks wait for acks. Here it grows once half of it is in use, as in
//! Linux's TCP, and a few packets may pass it. The byte budget follows Cubic's own window.

use std::{any::Any, sync::Arc, time::Instant};

use quinn::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::RttEstimator;

/// The bytes that may be in flight beyond Cubic's window: a lost packet counts until it is found missing.
pub(crate) const HEADROOM_BYTES: u64 = 4 * 1200;

pub(crate) struct Factory;

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Ticking { cubic: Arc::new(CubicConfig::default()).build(now, mtu), in_flight: 0 })
    }
}

struct Ticking {
    cubic: Box<dyn Controller>,
    in_flight: u64,
}

impl Controller for Ticking {
    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        self.in_flight += bytes;
        self.cubic.on_sent(now, bytes, last_packet);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        let is_spare = idle && self.in_flight < self.cubic.window() / 2;
        self.cubic.on_ack(now, sent, bytes, is_spare, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, idle: bool, largest: Option<u64>) {
        self.in_flight = in_flight;
        self.cubic.on_end_acks(now, in_flight, idle, largest);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persists: bool, lost: u64) {
        self.cubic.on_congestion_event(now, sent, persists, lost);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window() + HEADROOM_BYTES
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window() + HEADROOM_BYTES
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), in_flight: self.in_flight })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
