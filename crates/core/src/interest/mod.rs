//! Who sees what: the rules for one pair, the pass that ranks a viewer's pairs against its
//! budgets, and the schedule of passes.

mod budgets;
mod candidate;
mod earshot;
mod explain;
mod pass;
mod rules;
mod schedule;
mod sieve;
mod view_report;

pub(crate) use explain::explain;
pub(crate) use pass::{Pass, Scope};
pub(crate) use rules::Sight;
pub(crate) use schedule::{Schedule, grant_passes};
pub(crate) use view_report::view_report;
pub use view_report::{ReportEntry, Treatment, ViewReport};

/// The same on every machine and in every run, so that ties never depend on where a world runs.
pub(crate) fn stable_hash(id: u64) -> u32 {
    let mixed = (id ^ id >> 32).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

/// An integer that orders as the score does.
#[inline]
pub(crate) fn rising_bits(score: f32) -> u32 {
    let bits = score.to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}
