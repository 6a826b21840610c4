//! What Viewcast did in a tick, for the peer to repeat, and what either spent on it.

use std::ops::AddAssign;

use viewcast_workload::WorkloadEntity;

/// One tick.
pub struct Step {
    pub tick: u64,
    /// The entities, indexed by id.
    pub entities: Vec<WorkloadEntity>,
    /// Each viewer's enters and leaves, in the order of its frames.
    pub view_changes: Vec<Vec<ViewChange>>,
    /// The entities that each sampled viewer's replica holds afterwards.
    pub sampled_views: Vec<(u64, Vec<u64>)>,
}

/// An enter or a leave.
pub struct ViewChange {
    pub entity: u64,
    pub visible: bool,
}

/// What one side spent, summed over all viewers.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub cpu_ms: f64,
    pub bytes: usize,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.cpu_ms += other.cpu_ms;
        self.bytes += other.bytes;
    }
}
