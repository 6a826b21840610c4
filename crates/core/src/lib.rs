//! Viewcast's world, interest management and frame packing.
//!
//! There are no sockets, tasks or clocks here: time comes in as an argument, frames go out through
//! a [`FrameSink`], and statistics come out as a value. Start reading at [`Replicator::apply`]. It leads to:
//!
//! 1. `World::apply`, which checks the tick and changes the entities and viewers.
//! 2. `Fragments::encode`, which encodes each change once.
//! 3. `Schedule::review`, which says whether a viewer needs a pass out of turn.
//! 4. `Connection::serve`, which runs the viewer's `Pass` and then its `Packer`.

mod cache;
mod connection;
mod declaration;
mod error;
mod fragments;
mod ids;
mod interest;
mod limits;
mod pack;
mod policy;
mod replicator;
mod sink;
mod stats;
mod view;
mod world;

pub use declaration::{Declaration, check_world_name};
pub use error::Error;
pub use ids::{ConnectionId, EntityId, ViewerId};
pub use interest::{ReportEntry, Treatment, ViewReport};
pub use limits::{Limit, Limits};
pub use replicator::{Applied, EntitySummary, Packing, Replicator, ViewerState};
pub use sink::{DatagramPath, FrameSink};
pub use stats::Stats;
pub use world::History;
