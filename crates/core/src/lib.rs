//! Viewcast's world, interest management and frame packing.
//!
//! There are no sockets, tasks or clocks here: time comes in as an argument, frames go out through
//! a [`Link`], and statistics come out as a value. Start reading at [`LiveWorld::apply`].

mod cache;
mod connection;
mod declaration;
mod error;
mod fragments;
mod interest;
mod limits;
mod live_world;
mod pack;
mod policy;
mod stats;
mod view;
mod world;

pub use connection::{DatagramPath, Link};
pub use declaration::{Declaration, check_world_name};
pub use error::Error;
pub use interest::{Sighting, Survey, Treatment};
pub use limits::Limits;
pub use live_world::{Applied, LiveWorld, Packing, ViewerState, Whereabouts};
pub use stats::Stats;
pub use world::History;
