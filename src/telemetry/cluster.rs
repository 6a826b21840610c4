//! The series of a cluster's node. They stay at 0 on a relay that stands alone.

use metrics::{Counter, Gauge, Histogram};

use super::Registry;

pub(crate) struct ClusterTelemetry {
    pub cut_off: Gauge,
    pub lag: Histogram,
    pub gaps: Counter,
    pub resyncs: Counter,
    pub log_sent_bytes: Counter,
    pub log_received_bytes: Counter,
    pub reports_repeated: Counter,
    pub leases_lost: Counter,
    pub followers_lost: Counter,
}

impl ClusterTelemetry {
    #[rustfmt::skip]
    pub(super) fn new(registry: &Registry) -> Self {
        Self {
            cut_off: registry.gauge("viewcast_cluster_cut_off", "1 while NATS cannot be reached."),
            lag: registry.histogram("viewcast_cluster_lag_seconds", "Time from an owner's log to a follower's world."),
            gaps: registry.counter("viewcast_cluster_gaps_total", "Gaps found in logs."),
            resyncs: registry.counter("viewcast_cluster_resyncs_total", "Times that a world's state was fetched."),
            log_sent_bytes: registry.counter("viewcast_cluster_log_sent_bytes_total", "Bytes of logs sent to NATS."),
            log_received_bytes: registry.counter("viewcast_cluster_log_received_bytes_total", "Bytes of logs received."),
            reports_repeated: registry.counter("viewcast_cluster_reports_repeated_total", "Reports of activity sent again."),
            leases_lost: registry.counter("viewcast_cluster_leases_lost_total", "Worlds that another node took over."),
            followers_lost: registry.counter("viewcast_cluster_followers_lost_total", "Followers with clients that fell silent."),
        }
    }
}
