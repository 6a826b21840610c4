//! The seeded workloads that `viewcast demo`, `viewcast load` and the benchmarks share.

pub mod published;
mod workload;

pub use workload::{Workload, WorkloadEntity};
