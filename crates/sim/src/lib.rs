//! Seeded workloads and a reference model for testing Viewcast.

pub mod published;
mod simulation;
mod workload;

pub use simulation::{Coverage, Failure, reference, simulate, trace};
pub use workload::{Workload, WorkloadEntity};
