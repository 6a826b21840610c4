//! Seeded workloads and a reference model for testing Viewcast.

mod budgeted_view;
pub mod published;
mod simulation;
mod workload;

pub use budgeted_view::check_budgeted_view;
pub use simulation::{Coverage, Failure, reference, simulate, trace};
pub use workload::{Workload, WorkloadEntity};
