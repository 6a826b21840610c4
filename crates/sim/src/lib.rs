//! Seeded workloads and a reference model for testing Viewcast.
