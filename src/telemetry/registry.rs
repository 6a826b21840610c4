//! The series of one relay, apart from those of any other in the process.

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{
    BuildError, PrometheusBuilder, PrometheusHandle, PrometheusRecorder,
};

/// The buckets span a small world's tick to a stalled one's, with edges at the usual tick intervals.
const BUCKETS_SECONDS: [f64; 15] = [
    0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.005, 0.008, 0.016, 0.033, 0.05, 0.1,
    0.25, 1.0, 5.0,
];
const METADATA: Metadata<'static> = Metadata::new("viewcast", Level::INFO, None);

/// Asking for a series again gives the same one.
pub(super) struct Registry(PrometheusRecorder);

impl Registry {
    pub fn new() -> Result<Self, BuildError> {
        Ok(Self(PrometheusBuilder::new().set_buckets(&BUCKETS_SECONDS)?.build_recorder()))
    }

    pub fn handle(&self) -> PrometheusHandle {
        self.0.handle()
    }

    pub fn counter(&self, key: impl Into<Key>, help: &'static str) -> Counter {
        let key = key.into();
        self.0.describe_counter(key.name().to_owned().into(), None, help.into());
        self.0.register_counter(&key, &METADATA)
    }

    pub fn gauge(&self, key: impl Into<Key>, help: &'static str) -> Gauge {
        let key = key.into();
        self.0.describe_gauge(key.name().to_owned().into(), None, help.into());
        self.0.register_gauge(&key, &METADATA)
    }

    pub fn histogram(&self, name: &'static str, help: &'static str) -> Histogram {
        self.0.describe_histogram(name.into(), None, help.into());
        self.0.register_histogram(&name.into(), &METADATA)
    }
}

pub(super) fn labelled(name: &'static str, label: &'static str, value: &'static str) -> Key {
    Key::from_parts(name, vec![Label::new(label, value)])
}
