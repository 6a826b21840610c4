//! Seeded workloads and a reference model for testing Viewcast.

mod simulation;
mod workload;

pub use simulation::{Coverage, Failure, simulate, trace};
pub use workload::{Workload, WorkloadEntity};
