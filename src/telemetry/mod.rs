//! One relay's metrics. No series has a label per world or viewer: series cannot be removed.

mod cluster;
mod limit;
mod port;
mod registry;
mod scrape;
mod stats;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use metrics::{Counter, Gauge, Histogram};
use metrics_exporter_prometheus::BuildError;
use viewcast_core::Stats;
use viewcast_wire::CloseReason;

use crate::Port;
pub(crate) use cluster::ClusterTelemetry;
pub(crate) use limit::Limit;
pub(crate) use port::PortTelemetry;
use registry::{Registry, labelled};
pub(crate) use scrape::Gauges;
use stats::StatsTelemetry;

/// Histogram samples pile up until they are scraped or folded into their buckets.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// The reason of a connection that its client or the network ended.
pub(crate) const CLIENT_LEFT: &str = "client_left";

/// A counter's name, its one label, and its help.
type Family = [&'static str; 3];

const CLOSES: Family = ["viewcast_closes_total", "reason", "Connections ended or refused."];
const BAD_TICKS: Family = ["viewcast_bad_ticks_total", "reason", "Bad ticks and opens."];
const LIMIT_HITS: Family = ["viewcast_limit_hits_total", "limit", "Refusals at a limit."];
const DENIED: Family = ["viewcast_requests_denied_total", "port", "Requests denied access."];
const RELOADS: Family = ["viewcast_reloads_total", "result", "Changes to secrets and TLS."];

pub(crate) struct Telemetry {
    registry: Registry,
    stats: StatsTelemetry,
    pub tick_duration: Histogram,
    pub tick_wait: Histogram,
    pub ticks: Counter,
    pub ticks_coalesced: Counter,
    pub rejections: Counter,
    pub inputs: Counter,
    pub input_bytes: Counter,
    pub world_panics: Counter,
    pub webtransport_sessions: Counter,
    pub address_validations: Counter,
    pub reload_failing: Gauge,
    pub cluster: ClusterTelemetry,
}

impl Telemetry {
    #[rustfmt::skip]
    pub fn new() -> Result<Self, BuildError> {
        let registry = Registry::new()?;
        let telemetry = Self {
            stats: StatsTelemetry::new(&registry),
            tick_duration: registry.histogram("viewcast_tick_duration_seconds", "Time to apply a tick, rank, and pack and hand over its frames."),
            tick_wait: registry.histogram("viewcast_tick_wait_seconds", "Time from a tick's arrival until work on it starts."),
            ticks: registry.counter("viewcast_ticks_total", "Ticks applied."),
            ticks_coalesced: registry.counter("viewcast_ticks_coalesced_total", "Late ticks whose state went out with a newer tick's."),
            rejections: registry.counter("viewcast_rejections_total", "Rejections reported to publishers."),
            inputs: registry.counter("viewcast_inputs_total", "Inputs accepted from clients."),
            input_bytes: registry.counter("viewcast_input_bytes_total", "Bytes of accepted inputs."),
            world_panics: registry.counter("viewcast_world_panics_total", "Worlds closed by a relay fault."),
            webtransport_sessions: registry.counter("viewcast_webtransport_sessions_total", "WebTransport sessions opened."),
            address_validations: registry.counter("viewcast_address_validations_total", "QUIC peers that had to prove their address first."),
            reload_failing: registry.gauge("viewcast_reload_failing", "Secrets and certificates whose files are bad."),
            cluster: ClusterTelemetry::new(&registry),
            registry,
        };
        telemetry.start_series();
        Ok(telemetry)
    }

    /// A series that first appears at 1 shows no increase, so all start at 0.
    fn start_series(&self) {
        let closes =
            Vec::from_iter(CloseReason::known().map(CloseReason::name).chain([CLIENT_LEFT]));
        let families: [(Family, &[&'static str]); 5] = [
            (CLOSES, &closes),
            (BAD_TICKS, &["invalid", "over_limit"]),
            (LIMIT_HITS, &Limit::ALL.map(Limit::key)),
            (DENIED, &[Port::Control.name(), Port::Admin.name()]),
            (RELOADS, &["ok", "failed"]),
        ];
        for (family, values) in families {
            values.iter().for_each(|value| self.series(family, value).increment(0));
        }
        let build = labelled("viewcast_build_info", "version", env!("CARGO_PKG_VERSION"));
        self.registry.gauge(build, "Always 1.").set(1);
        let (name, help) = ("process_start_time_seconds", "When the relay started, in Unix time.");
        self.registry.gauge(name, help).set(unix_seconds(SystemTime::now()));
    }

    fn series(&self, [name, label, help]: Family, value: &'static str) -> Counter {
        self.registry.counter(labelled(name, label, value), help)
    }

    pub fn add_stats(&self, stats: &Stats) {
        self.stats.add(stats);
    }

    pub fn closed(&self, reason: &'static str) {
        self.series(CLOSES, reason).increment(1);
    }

    pub fn bad_tick(&self, is_over_limit: bool) {
        self.series(BAD_TICKS, if is_over_limit { "over_limit" } else { "invalid" }).increment(1);
    }

    pub fn limit_hit(&self, limit: Limit) {
        self.series(LIMIT_HITS, limit.key()).increment(1);
    }

    pub fn request_denied(&self, port: Port) {
        self.series(DENIED, port.name()).increment(1);
    }

    pub fn reloaded(&self, is_ok: bool) {
        self.series(RELOADS, if is_ok { "ok" } else { "failed" }).increment(1);
    }

    pub fn set_certificate_expiry(&self, expiry: SystemTime) {
        let name = "viewcast_tls_certificate_expiry_timestamp_seconds";
        self.registry.gauge(name, "The certificate's end, in Unix time.").set(unix_seconds(expiry));
    }

    /// Folds histogram samples into their buckets, for as long as it is polled.
    pub async fn keep_up(self: Arc<Self>) {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            self.registry.handle().run_upkeep();
        }
    }
}

fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0.0, |since| since.as_secs() as f64)
}

#[cfg(test)]
mod tests;
