//! The Rust client of a Viewcast relay.
//!
//! A [`Replica`] turns frames into entities and changes, and does no I/O. A `Connection` feeds one
//! from a relay, on Tokio. Each transport is a feature: `websocket` (the default) and `grpc`.
//! The feature `tls` adds TLS to both.

#[cfg(any(feature = "websocket", feature = "grpc"))]
mod connection;
mod correction;
mod notice;
mod pose;
mod predictor;
mod replica;
mod scene;
mod snapshot;
mod timeline;

#[cfg(any(feature = "websocket", feature = "grpc"))]
pub use connection::{ConnectOptions, Connection, Error};
pub use correction::{Corrected, Correction, CorrectionSettings};
pub use notice::Notice;
pub use pose::Pose;
pub use predictor::{Predicted, Predictor};
pub use replica::{Replica, ReplicaError};
pub use scene::{Scene, SceneEntity};
pub use snapshot::{Change, Entity, InputAck, Snapshot, Update};
pub use timeline::{ClassicSettings, Sample, Timeline};
pub use viewcast_wire as wire;
