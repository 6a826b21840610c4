//! The limits and timeouts, and their defaults.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The bounds on what peers can make a relay hold.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Those that apply inside each world.
    pub world: viewcast_core::Limits,
    pub worlds: usize,
    /// TCP and QUIC connections on each port, authenticated or not.
    pub sockets: usize,
    /// Those on each port that have shown no token or credential yet. The oldest makes way.
    pub unauthenticated_sockets: usize,
    /// Viewers' connections, over all worlds.
    pub connections: usize,
    /// Records of whose tokens are void, over all worlds.
    pub revocations: usize,
    /// One message on the control port.
    pub message_bytes: usize,
    /// List and map entries in one message on the control port. They bound its decoded size.
    pub message_entries: usize,
    /// All the parts of one tick.
    pub tick_bytes: usize,
    pub tick_entries: usize,
    /// A publisher's ticks that have been read but not answered.
    pub queued_ticks: usize,
    /// The decoded size of a publisher's ticks that wait to be applied. One tick always fits.
    pub queued_tick_bytes: u32,
    /// One input's data.
    pub input_bytes: usize,
    /// For each connection, with a burst of as many.
    pub inputs_per_second: u32,
    /// One viewer's inputs, joins and leaves that the publisher has not read.
    pub activity_bytes: usize,
    /// The same, over all the viewers of a world.
    pub world_activity_bytes: usize,
    /// A connection with this much unacknowledged gets no state, whatever its window.
    pub in_flight_bytes: usize,
    /// It bounds the relay's record of them, and has no key.
    pub in_flight_frames: usize,
    /// A connection with this much that its socket has not taken gets no state.
    pub unwritten_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            world: viewcast_core::Limits::default(),
            worlds: 10_000,
            sockets: 60_000,
            unauthenticated_sockets: 10_000,
            connections: 50_000,
            revocations: 500_000,
            message_bytes: 16 * MIB,
            message_entries: 500_000,
            tick_bytes: 256 * MIB,
            tick_entries: 5_000_000,
            queued_ticks: 32,
            queued_tick_bytes: 32 * MIB as u32,
            input_bytes: 4 * KIB,
            inputs_per_second: 256,
            // Over a whole burst of the largest inputs.
            activity_bytes: 2 * MIB,
            world_activity_bytes: 256 * MIB,
            in_flight_bytes: 4 * MIB,
            in_flight_frames: 4096,
            unwritten_bytes: 256 * KIB,
        }
    }
}

/// How long a relay waits for things.
#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// For a socket's first request, and then for a client's hello.
    pub handshake: Duration,
    /// Silence before a peer is probed. It has twice as long to answer.
    pub keepalive: Duration,
    /// How late an ack may be before the link counts as slow.
    pub ack_margin: Duration,
    /// For a client with frames outstanding to make any progress.
    pub stall: Duration,
    /// For a closed connection to take its last frames and its close.
    pub close: Duration,
    /// For a new publisher, before a world without one is closed.
    pub abandoned_world: Duration,
    /// In a cluster, for a silent node to count as gone. Every node needs the same.
    pub lease: Duration,
    /// Between looks at the files of keys, credentials and TLS.
    pub reload: Duration,
    /// For everything to end, once the relay is told to stop.
    pub shutdown: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            handshake: Duration::from_secs(10),
            keepalive: Duration::from_secs(15),
            ack_margin: Duration::from_millis(100),
            stall: Duration::from_secs(30),
            close: Duration::from_secs(3),
            abandoned_world: Duration::from_secs(60),
            lease: Duration::from_secs(10),
            reload: Duration::from_secs(2),
            shutdown: Duration::from_secs(5),
        }
    }
}
