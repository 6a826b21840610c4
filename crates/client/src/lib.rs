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
mod fault;
mod notice;
mod pose;
mod predictor;
mod replica;
mod scene;
mod snapshot;
mod timeline;
mod welcome;

#[cfg(feature = "_connection")]
pub use client::{Client, Stats, Token};
#[cfg(feature = "_connection")]
pub use connection::{ClientOptions, Connection, Error, Fallback, Transport};
pub use correction::{Corrected, Correction, CorrectionSettings};
pub use fault::ProtocolError;
pub use notice::Notice;
pub use pose::Pose;
pub use predictor::{Predicted, Predictor};
pub use replica::Replica;
pub use scene::{Scene, SceneEntity};
pub use snapshot::{Change, Entity, FrameHeader, InputAck, Snapshot, Update};
pub use timeline::{ClassicSettings, Sample, Timeline};
pub use viewcast_wire::{Close, CloseReason, LeaveReason, Retry, Rotation, UpAxis};
pub use welcome::Welcome;

// The manual is the package's readme, which is elsewhere in a package than in the repository.
#[cfg(all(doctest, feature = "websocket"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Guide;
