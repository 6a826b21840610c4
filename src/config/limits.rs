//! The limits and timeouts, and their defaults.

use std::time::Duration;

use super::keys::{Key, table};
use super::slot::Slot::{self, Count, Size};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Resident memory may pass the limit by a quarter, and a cgroup counts sockets' buffers too.
fn default_memory_bytes() -> usize {
    let available = crate::process::memory_limit().and_then(|bytes| usize::try_from(bytes).ok());
    available.unwrap_or(usize::MAX) / 4 * 3
}

table! {
    /// The bounds on what peers can make a relay hold.
    #[derive(Copy)]
    pub struct Limits("limits.", |config| config.limits) {
        /// Memory for all worlds, ticks and clients.
        memory_bytes: usize = default_memory_bytes(), kind: Size;
        /// Open worlds.
        worlds: usize = 10_000, kind: Count;
        /// TCP and QUIC connections on each port.
        sockets: usize = 60_000, kind: Count;
        /// Sockets on each port that have shown no token or credential yet.
        unauthenticated_sockets: usize = 10_000, kind: Count;
        /// Connected clients, over all worlds.
        connections: usize = 50_000, kind: Count;
        /// Records of whose tokens are void, over all worlds.
        revocations: usize = 500_000, kind: Count;
        /// One message on the control port.
        message_bytes: usize = 16 * MIB, kind: Size;
        /// List and map entries in one message on the control port.
        /// The number of entries bounds the message's decoded size.
        message_entries: usize = 500_000, kind: Count;
        /// All the parts of one tick.
        tick_bytes: usize = 256 * MIB, kind: Size;
        /// List and map entries in all the parts of one tick.
        tick_entries: usize = 5_000_000, kind: Count;
        /// A publisher's ticks that have been read but not answered.
        queued_ticks: usize = 32, kind: Count;
        /// A publisher's decoded ticks that wait to be applied. One tick always fits.
        queued_tick_bytes: u32 = 32 * MIB as u32, kind: Size32;
        /// A publisher's bytes that are on their way or unread: its HTTP/2 stream's window.
        publisher_window_bytes: u32 = 4 * MIB as u32, kind: Size32;
        /// One input.
        input_bytes: usize = 4 * KIB, kind: Size;
        /// A viewer's joins, with a burst of ten times as many.
        joins_per_second: u32 = 1, kind: Count32;
        /// A viewer's inputs, with a burst of as many.
        inputs_per_second: u32 = 512, kind: Count32;
        /// A viewer's inputs, joins and leaves that the publisher has not read.
        /// The default has room for a whole burst of the largest inputs.
        activity_bytes: usize = 2 * MIB, kind: Size;
        /// A connection's unacknowledged frames, before its state is held back.
        in_flight_bytes: usize = 4 * MIB, kind: Size;
        /// Bounds the relay's record of a connection's unacknowledged frames. It has no key.
        in_flight_frames: usize = 4096;
        /// Frames that a connection's socket has not taken, before its state is held back.
        unwritten_bytes: usize = 256 * KIB, kind: Size;
        /// The limits that the core applies inside each world. Their keys are in `WORLD_KEYS`.
        world: viewcast_core::Limits = viewcast_core::Limits::default();
        /// The key `limits.world.activity_bytes`, which the relay applies and not the core.
        world_activity_bytes: usize = 256 * MIB;
    }
}

/// The keys whose names do not follow from their fields, most of which the core declares.
#[rustfmt::skip]
pub(super) const WORLD_KEYS: &[Key] = &[
    Key { name: "limits.payload_bytes", slot: |c| Size(&mut c.limits.world.payload_bytes), help: "A block, event, viewer message or input ack" },
    Key { name: "limits.backlog_bytes", slot: |c| Size(&mut c.limits.world.backlog_bytes), help: "Events and messages for a client that is behind" },
    Key { name: "limits.world.entities", slot: |c| Count(&mut c.limits.world.entities), help: "Entities in a world" },
    Key { name: "limits.world.viewers", slot: |c| Count(&mut c.limits.world.viewers), help: "Viewers in a world" },
    Key { name: "limits.world.rank_work", slot: |c| Count(&mut c.limits.world.rank_work), help: "Candidates per tick in passes ahead of schedule" },
    Key { name: "limits.world.activity_bytes", slot: |c| Size(&mut c.limits.world_activity_bytes), help: "A world's inputs, joins and leaves that its publisher has not read" },
];

table! {
    /// How long a relay waits for things.
    #[derive(Copy)]
    pub struct Timeouts("timeouts.", |config| config.timeouts) {
        /// The wait for a socket's first request, and then for a client's hello.
        handshake: Duration = Duration::from_secs(10), kind: Time;
        /// Silence before a peer is probed. The peer has twice as long to answer.
        keepalive: Duration = Duration::from_secs(15), kind: Time;
        /// How late an ack may be before the client's link counts as slow.
        ack_margin: Duration = Duration::from_millis(100), kind: Time;
        /// The wait for a client that is behind to make progress.
        stall: Duration = Duration::from_secs(30), kind: Time;
        /// The wait for a closed client to take its last frames and its close.
        close: Duration = Duration::from_secs(3), kind: Time;
        /// The wait for a new publisher, before a world without one is closed.
        abandoned_world: Duration = Duration::from_secs(60), kind: Time;
        /// A client's wait for its world to be opened, before it is told to try again.
        unopened_world: Duration = Duration::from_secs(3), kind: Time;
        /// Silence before a node of a cluster counts as gone. Every node needs the same value.
        lease: Duration = Duration::from_secs(10), kind: Time;
        /// The time between looks at the files of secrets and TLS.
        reload: Duration = Duration::from_secs(2), kind: Time;
        /// The wait for everything to end, once the relay is told to stop.
        shutdown: Duration = Duration::from_secs(5), kind: Time;
    }
}

impl Timeouts {
    /// How long a client's link can carry nothing and still be kept. The keepalive decides that in
    /// a world that sends no frames.
    pub(crate) fn longest_stall(&self) -> Duration {
        self.stall.max(self.keepalive.saturating_mul(3))
    }
}
