//! The Rust client of a Viewcast relay.
//!
//! A game starts with a `Client`, which keeps a [`Scene`] of smoothly moving entities, and predicts
//! its avatar with a [`Predictor`]. A bot or a tool may prefer a `Connection`, which keeps only the
//! [`Replica`] of what was last received. A [`Timeline`] can also be used alone.
//!
//! Only `Client` and `Connection` do I/O. Each transport is a feature: `websocket` (the default),
//! `grpc` and `webtransport`. The feature `tls` adds TLS to the first two.

#[cfg(feature = "_connection")]
mod client;
#[cfg(feature = "_connection")]
mod connection;
mod correction;
mod notice;
mod pose;
mod predictor;
mod replica;
mod scene;
mod snapshot;
mod timeline;

#[cfg(feature = "_connection")]
pub use client::{Client, Stats, Token};
#[cfg(feature = "_connection")]
pub use connection::{ConnectOptions, Connection, Error, Fallback, Transport};
pub use correction::{Corrected, Correction, CorrectionSettings};
pub use notice::Notice;
pub use pose::Pose;
pub use predictor::{Predicted, Predictor};
pub use replica::{Replica, ReplicaError};
pub use scene::{Scene, SceneEntity};
pub use snapshot::{Change, Entity, InputAck, Snapshot, Update};
pub use timeline::{ClassicSettings, Sample, Timeline};
pub use viewcast_wire as wire;

#[cfg(all(doctest, feature = "websocket"))]
#[doc = include_str!("../../../docs/rust.md")]
struct Guide;
