//! The series that are read when Prometheus asks.

use super::Telemetry;
use crate::process;

/// What a relay holds at one moment. It is counted for each scrape, so it cannot drift.
#[derive(Debug, Default)]
pub(crate) struct Gauges {
    pub is_ready: bool,
    pub memory_bytes: usize,
    pub memory_limit_bytes: usize,
    pub worlds: usize,
    pub followed_worlds: usize,
    pub publishers: usize,
    pub stalled_worlds: usize,
    pub entities: usize,
    pub viewers: usize,
    pub connections: usize,
    pub waiting_clients: usize,
    pub unwritten_bytes: usize,
    pub in_flight_bytes: usize,
    pub activity_bytes: usize,
}

impl Telemetry {
    /// Renders every series in Prometheus's text format.
    pub fn render(&self, gauges: &Gauges) -> String {
        self.set_gauges(gauges);
        self.set_process();
        let mut text = self.registry.handle().render();
        // This series is written by hand, because the recorder's counters are whole numbers.
        if let Some(time) = process::cpu_time() {
            let (name, seconds) = ("process_cpu_seconds_total", time.as_secs_f64());
            text += &format!("# HELP {name} CPU time.\n# TYPE {name} counter\n{name} {seconds}\n");
        }
        text
    }

    #[rustfmt::skip]
    fn set_gauges(&self, gauges: &Gauges) {
        let set = |name: &'static str, value: usize, help| self.registry.gauge(name, help).set(value as f64);
        set("viewcast_ready", gauges.is_ready.into(), "1, or 0 once drained or stopping.");
        set("viewcast_memory_bytes", gauges.memory_bytes, "Memory that counts towards its limit.");
        set("viewcast_memory_limit_bytes", gauges.memory_limit_bytes, "The limit on memory.");
        set("viewcast_worlds", gauges.worlds, "Open worlds.");
        set("viewcast_cluster_followed_worlds", gauges.followed_worlds, "Open worlds that another node owns.");
        set("viewcast_publishers", gauges.publishers, "Worlds that have a publisher.");
        set("viewcast_worlds_stalled", gauges.stalled_worlds, "Worlds whose publisher is connected, but sends no ticks.");
        set("viewcast_entities", gauges.entities, "Entities in all worlds.");
        set("viewcast_viewers", gauges.viewers, "Viewers in all worlds.");
        set("viewcast_connections", gauges.connections, "Connected clients.");
        set("viewcast_clients_waiting", gauges.waiting_clients, "Clients that wait for their world to be opened.");
        set("viewcast_unwritten_bytes", gauges.unwritten_bytes, "Bytes queued for sockets.");
        set("viewcast_in_flight_bytes", gauges.in_flight_bytes, "Unacknowledged frame bytes.");
        set("viewcast_activity_bytes", gauges.activity_bytes, "Bytes queued for publishers.");
    }

    fn set_process(&self) {
        let set = |name: &'static str, value: Option<u64>, help| {
            if let Some(value) = value {
                self.registry.gauge(name, help).set(value as f64);
            }
        };
        set("process_max_fds", process::file_limit(), "The limit on open file descriptors.");
        #[cfg(target_os = "linux")]
        {
            let process = metrics_process::collector::collect();
            set("process_resident_memory_bytes", process.resident_memory_bytes, "Resident memory.");
            set("process_open_fds", process.open_fds, "Open file descriptors.");
        }
    }
}
