//! Answers questions about a world between its revisions. Nothing here changes the world or a view.

mod entity;
mod explain;
mod nearest;
mod reason;
mod view_report;

pub use entity::EntitySummary;
pub(crate) use entity::entity_state;
pub(crate) use explain::explain;
pub(crate) use nearest::NearestIndex;
pub(crate) use view_report::view_report;
pub use view_report::{ReportEntry, Treatment, ViewReport};
