//! A seeded simulation that checks Viewcast's core against a reference model.

mod simulation;

pub use simulation::{Coverage, Failure, reference, simulate, trace};
