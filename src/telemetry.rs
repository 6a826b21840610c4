//! One relay's metrics. No series has a label per world or viewer: series cannot be removed.

mod cluster;
mod limit;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusRecorder};
use viewcast_core::Stats;
use viewcast_wire::CloseReason;

use crate::link::REFUSALS_AND_CLOSES;
use crate::{Port, process, tls};
use cluster::ClusterTelemetry;
pub(crate) use limit::Limit;

/// From a small world's tick to a stalled one's, with edges at the usual tick intervals.
const BUCKETS_SECONDS: [f64; 15] = [
    0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.005, 0.008, 0.016, 0.033, 0.05, 0.1,
    0.25, 1.0, 5.0,
];
/// Histogram samples pile up until they are scraped or folded into their buckets.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);
const METADATA: Metadata<'static> = Metadata::new("viewcast", Level::INFO, None);

/// A metric's name and help.
type Name = (&'static str, &'static str);

type Field = fn(&Stats) -> u64;

#[rustfmt::skip]
const CORE_COUNTERS: [(Name, Field); 19] = [
    (("viewcast_blocks_encoded_total", "Block values encoded."), |s| s.blocks_encoded),
    (("viewcast_motions_encoded_total", "Motions encoded."), |s| s.motions_encoded),
    (("viewcast_range_changes_total", "Ranges changed by crowd density."), |s| s.range_changes),
    (("viewcast_viewers_ranked_total", "Passes, each for one viewer."), |s| s.viewers_ranked),
    (("viewcast_passes_deferred_total", "Passes put off by the work limit."), |s| s.passes_deferred),
    (("viewcast_pairs_scored_total", "Viewer and entity pairs scored in passes."), |s| s.pairs_scored),
    (("viewcast_pairs_over_budget_total", "Pairs that a budget excluded in passes."), |s| s.pairs_over_budget),
    (("viewcast_pairs_rate_limited_total", "Pairs given a lower rate in passes."), |s| s.pairs_rate_limited),
    (("viewcast_pairs_pinned_total", "Pinned pairs in passes."), |s| s.pairs_pinned),
    (("viewcast_pairs_served_total", "Held pairs, summed over each serving of a viewer."), |s| s.pairs),
    (("viewcast_enters_total", "Entities that entered a view."), |s| s.enters),
    (("viewcast_leaves_total", "Entities that left a view."), |s| s.leaves),
    (("viewcast_records_deferred_total", "Records put off by a byte budget."), |s| s.records_deferred),
    (("viewcast_viewers_skipped_total", "Times a viewer's state was held back whole."), |s| s.viewers_skipped),
    (("viewcast_events_sent_total", "Events and messages sent to clients."), |s| s.events_sent),
    (("viewcast_events_missed_total", "Events and messages that overflowed a backlog."), |s| s.events_missed),
    (("viewcast_frames_total", "Frames sent to clients."), |s| s.frames),
    (("viewcast_datagrams_total", "Datagrams sent to clients."), |s| s.datagrams),
    (("viewcast_frame_bytes_total", "Bytes of frames and datagrams sent to clients."), |s| s.frame_bytes),
];

const CLOSES: Name = ("viewcast_closes_total", "Connections ended or refused, by reason.");
const BAD_TICKS: Name = ("viewcast_bad_ticks_total", "Publishers ended for a bad request.");
const LIMIT_HITS: Name = ("viewcast_limit_hits_total", "Refusals at a limit, by its key.");
const DENIED: Name = ("viewcast_requests_denied_total", "Requests without the right credential.");
const RELOADS: Name = ("viewcast_reloads_total", "Changes to the files of secrets and TLS.");

/// The reason of a connection that its client or the network ended.
pub(crate) const CLIENT_LEFT: &str = "client_left";

/// What a relay holds at one moment. It is counted for each scrape, so it cannot drift.
#[derive(Debug, Default)]
pub(crate) struct Census {
    pub is_ready: bool,
    pub worlds: usize,
    pub followed_worlds: usize,
    pub publishers: usize,
    pub entities: usize,
    pub viewers: usize,
    pub connections: usize,
    pub unwritten_bytes: usize,
    pub in_flight_bytes: usize,
    pub activity_bytes: usize,
}

/// The series of one port.
pub(crate) struct PortTelemetry {
    pub relay: Arc<Telemetry>,
    pub sockets: Gauge,
    pub unauthenticated: Gauge,
    pub sockets_refused: Counter,
    pub accept_errors: Counter,
    pub tls_failures: Counter,
}

pub(crate) struct Telemetry {
    recorder: PrometheusRecorder,
    core: [Counter; CORE_COUNTERS.len()],
    pass_duration: Histogram,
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
    /// Set if the relay has a certificate.
    pub tls: OnceLock<Arc<tls::Acceptor>>,
}

impl Telemetry {
    pub fn new() -> Result<Self, BuildError> {
        let recorder = PrometheusBuilder::new().set_buckets(&BUCKETS_SECONDS)?.build_recorder();
        let plain = |name, help| counter(&recorder, (name, help), None);
        let histogram = |name, help| histogram(&recorder, (name, help));
        // A series that first appears at 1 shows no increase, so all start at 0.
        let reasons = REFUSALS_AND_CLOSES.map(CloseReason::name);
        for reason in reasons.into_iter().chain([CLIENT_LEFT]) {
            counter(&recorder, CLOSES, Some(("reason", reason))).increment(0);
        }
        for reason in ["invalid", "over_limit"] {
            counter(&recorder, BAD_TICKS, Some(("reason", reason))).increment(0);
        }
        for limit in Limit::ALL {
            counter(&recorder, LIMIT_HITS, Some(("limit", limit.key()))).increment(0);
        }
        for port in [Port::Control, Port::Admin] {
            counter(&recorder, DENIED, Some(("port", port.name()))).increment(0);
        }
        for result in ["ok", "failed"] {
            counter(&recorder, RELOADS, Some(("result", result))).increment(0);
        }
        let version = Some(("version", env!("CARGO_PKG_VERSION")));
        gauge(&recorder, ("viewcast_build_info", "Always 1."), version).set(1);
        let started = ("process_start_time_seconds", "When the relay started, in Unix time.");
        gauge(&recorder, started, None).set(unix_seconds(SystemTime::now()));
        let failing = ("viewcast_reload_failing", "Secrets and certificates whose files are bad.");
        Ok(Self {
            core: CORE_COUNTERS.map(|(name, _)| counter(&recorder, name, None)),
            pass_duration: histogram(
                "viewcast_pass_duration_seconds",
                "Time in the passes of one tick or batch of joins, summed over threads.",
            ),
            tick_duration: histogram(
                "viewcast_tick_duration_seconds",
                "Time to apply a tick, rank, and pack and hand over its frames.",
            ),
            tick_wait: histogram(
                "viewcast_tick_wait_seconds",
                "Time from a tick's arrival until work on it starts.",
            ),
            ticks: plain("viewcast_ticks_total", "Ticks applied."),
            ticks_coalesced: plain(
                "viewcast_ticks_coalesced_total",
                "Late ticks whose state went out with a newer tick's.",
            ),
            rejections: plain("viewcast_rejections_total", "Rejections reported to publishers."),
            inputs: plain("viewcast_inputs_total", "Inputs accepted from clients."),
            input_bytes: plain("viewcast_input_bytes_total", "Bytes of accepted inputs."),
            world_panics: plain("viewcast_world_panics_total", "Worlds closed by a relay fault."),
            webtransport_sessions: plain(
                "viewcast_webtransport_sessions_total",
                "WebTransport sessions opened.",
            ),
            address_validations: plain(
                "viewcast_address_validations_total",
                "QUIC peers that had to prove their address first.",
            ),
            reload_failing: gauge(&recorder, failing, None),
            cluster: ClusterTelemetry::new(&recorder),
            tls: OnceLock::new(),
            recorder,
        })
    }

    pub fn add_stats(&self, stats: &Stats) {
        for (counter, (_, field)) in self.core.iter().zip(CORE_COUNTERS) {
            if field(stats) > 0 {
                counter.increment(field(stats));
            }
        }
        if stats.viewers_ranked > 0 {
            self.pass_duration.record(Duration::from_nanos(stats.pass_nanos));
        }
    }

    pub fn closed(&self, reason: &'static str) {
        counter(&self.recorder, CLOSES, Some(("reason", reason))).increment(1);
    }

    pub fn bad_tick(&self, error: &viewcast_core::Error) {
        let over_limit = matches!(error, viewcast_core::Error::OverLimit(_));
        let reason = if over_limit { "over_limit" } else { "invalid" };
        counter(&self.recorder, BAD_TICKS, Some(("reason", reason))).increment(1);
        if let viewcast_core::Error::OverLimit(refusal) = error {
            self.refused(refusal);
        }
    }

    /// Counts a hit if the refusal names a limit.
    pub fn refused(&self, refusal: &str) {
        Limit::named_by(refusal).into_iter().for_each(|limit| self.limit_hit(limit));
    }

    pub fn limit_hit(&self, limit: Limit) {
        counter(&self.recorder, LIMIT_HITS, Some(("limit", limit.key()))).increment(1);
    }

    pub fn request_denied(&self, port: Port) {
        counter(&self.recorder, DENIED, Some(("port", port.name()))).increment(1);
    }

    pub fn reloaded(&self, is_ok: bool) {
        let result = if is_ok { "ok" } else { "failed" };
        counter(&self.recorder, RELOADS, Some(("result", result))).increment(1);
    }

    pub fn port(self: &Arc<Self>, port: Port) -> PortTelemetry {
        let label = Some(("port", port.name()));
        let counter = |name, help| counter(&self.recorder, (name, help), label);
        let gauge = |name, help| gauge(&self.recorder, (name, help), label);
        PortTelemetry {
            relay: self.clone(),
            sockets: gauge("viewcast_sockets", "Open sockets."),
            unauthenticated: gauge(
                "viewcast_unauthenticated_sockets",
                "Sockets that have shown no token or credential.",
            ),
            sockets_refused: counter("viewcast_sockets_refused_total", "Sockets over the limit."),
            accept_errors: counter("viewcast_accept_errors_total", "Failures to accept a socket."),
            tls_failures: counter(
                "viewcast_tls_handshake_failures_total",
                "Failed TLS handshakes.",
            ),
        }
    }

    /// Prometheus's text format.
    pub fn render(&self, census: &Census) -> String {
        if let Some(tls) = self.tls.get() {
            let name = "viewcast_tls_certificate_expiry_timestamp_seconds";
            let expiry =
                gauge(&self.recorder, (name, "The certificate's end, in Unix time."), None);
            expiry.set(unix_seconds(tls.expires_at()));
        }
        let gauge =
            |name, value: usize, help| gauge(&self.recorder, (name, help), None).set(value as f64);
        gauge("viewcast_ready", census.is_ready.into(), "1, or 0 once drained or stopping.");
        gauge("viewcast_worlds", census.worlds, "Open worlds.");
        gauge(
            "viewcast_cluster_followed_worlds",
            census.followed_worlds,
            "Open worlds that another node owns.",
        );
        gauge("viewcast_publishers", census.publishers, "Worlds that have a publisher.");
        gauge("viewcast_entities", census.entities, "Entities in all worlds.");
        gauge("viewcast_viewers", census.viewers, "Viewers in all worlds.");
        gauge("viewcast_connections", census.connections, "Connected clients.");
        gauge("viewcast_unwritten_bytes", census.unwritten_bytes, "Bytes queued for sockets.");
        gauge("viewcast_in_flight_bytes", census.in_flight_bytes, "Unacknowledged frame bytes.");
        gauge("viewcast_activity_bytes", census.activity_bytes, "Bytes queued for publishers.");
        if let Some(bytes) = process::resident_bytes() {
            gauge("process_resident_memory_bytes", bytes as usize, "Resident memory.");
        }
        if let Some(files) = process::open_files() {
            gauge("process_open_fds", files, "Open file descriptors.");
        }
        if let Some(files) = process::file_limit() {
            gauge("process_max_fds", files as usize, "The limit on open file descriptors.");
        }
        let mut text = self.recorder.handle().render();
        // By hand, because the recorder's counters are whole numbers.
        if let Some(time) = process::cpu_time() {
            let (name, seconds) = ("process_cpu_seconds_total", time.as_secs_f64());
            text += &format!("# HELP {name} CPU time.\n# TYPE {name} counter\n{name} {seconds}\n");
        }
        text
    }

    /// Never returns.
    pub async fn keep_up(self: Arc<Self>) {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            self.recorder.handle().run_upkeep();
        }
    }
}

fn counter(recorder: &PrometheusRecorder, (name, help): Name, label: Option<Name>) -> Counter {
    recorder.describe_counter(name.into(), None, help.into());
    recorder.register_counter(&series(name, label), &METADATA)
}

fn gauge(recorder: &PrometheusRecorder, (name, help): Name, label: Option<Name>) -> Gauge {
    recorder.describe_gauge(name.into(), None, help.into());
    recorder.register_gauge(&series(name, label), &METADATA)
}

fn histogram(recorder: &PrometheusRecorder, (name, help): Name) -> Histogram {
    recorder.describe_histogram(name.into(), None, help.into());
    recorder.register_histogram(&series(name, None), &METADATA)
}

fn series(name: &'static str, label: Option<Name>) -> Key {
    Key::from_parts(name, Vec::from_iter(label.map(|(key, value)| Label::new(key, value))))
}

fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0.0, |since| since.as_secs() as f64)
}

#[cfg(test)]
mod tests;
