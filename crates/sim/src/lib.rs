//! Seeded workloads and a reference model for testing Viewcast.

mod workload;

pub use workload::{Workload, WorkloadEntity};
