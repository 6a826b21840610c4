//! Viewers, and the health of their links.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use viewcast_core::ViewerState;

use super::Uint64;
use crate::worlds::sink::ClientSink;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ViewerList {
    /// In order of id.
    pub viewers: Vec<Viewer>,
    pub next_page_token: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Viewer {
    pub id: Uint64,
    /// False for a client whose viewer the game has not declared. It sees nothing.
    declared: bool,
    avatar: Option<Uint64>,
    /// The entity that its camera follows.
    follow: Option<Uint64>,
    space: Uint64,
    /// Where it looks from: x, y and z.
    position: Option<[f64; 3]>,
    team: Option<Uint64>,
    party: Option<Uint64>,
    guild: Option<Uint64>,
    range_scale: f64,
    /// Its byte budget: its own, or else the policy's. 0 is unlimited.
    bytes_per_second: u32,
    /// Null when it is not connected.
    connection: Option<Connection>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Connection {
    id: Uint64,
    /// Entities that the client has, or is about to be sent.
    entities: usize,
    /// False while state is held back because the client acknowledges too little.
    keeping_up: bool,
    frames: u64,
    frame_bytes: u64,
    /// Sent, and not yet acknowledged.
    in_flight_bytes: usize,
    /// Not yet taken by the socket.
    unwritten_bytes: usize,
    /// How long the relay has waited for an ack or for the socket. A healthy client keeps it under a second.
    waiting_seconds: f64,
    /// The least time from a frame to its ack. Null before the first ack.
    least_round_trip_seconds: Option<f64>,
}

impl Viewer {
    pub(crate) fn new(state: &ViewerState<'_, ClientSink>, now: Duration) -> Self {
        let connection = |seat: &ClientSink| {
            seat.link.with_flow(|flow| Connection {
                id: Uint64(seat.connection),
                entities: state.in_view,
                keeping_up: seat.was_ready,
                frames: seat.frames_sent,
                frame_bytes: seat.bytes_sent,
                in_flight_bytes: flow.in_flight_bytes(),
                unwritten_bytes: flow.unwritten_bytes(),
                waiting_seconds: (flow.stalled_since())
                    .map_or(0.0, |since| now.saturating_sub(since).as_secs_f64()),
                least_round_trip_seconds: flow.least_round_trip().map(|time| time.as_secs_f64()),
            })
        };
        Self {
            id: Uint64(state.id.0),
            declared: state.declared,
            avatar: state.avatar.map(Uint64),
            follow: state.follow.map(Uint64),
            space: Uint64(state.space),
            position: state.position,
            team: state.team.map(Uint64),
            party: state.party.map(Uint64),
            guild: state.guild.map(Uint64),
            range_scale: state.range_scale,
            bytes_per_second: state.bytes_per_second,
            connection: state.sink.map(connection),
        }
    }
}
