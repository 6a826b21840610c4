//! The world that most tests of a relay use, and the messages of its peers.

use viewcast_wire::VERSION;

use super::*;

/// A world at 20 Hz, with blocks 0 to 7 for everyone, and neither rate limits nor a byte budget.
pub fn world(name: &str) -> World {
    let policy = Policy { full_rate_cap: Some(0), bytes_per_second: Some(0), ..Default::default() };
    World {
        name: name.into(),
        tick_rate: 20.0,
        blocks: (0..8).map(|id| block_spec(id, Audience::Everyone)).collect(),
        policy: Some(policy),
        ..Default::default()
    }
}

/// A tick that also declares viewer 1, with its avatar at the origin.
pub fn scene(number: u64, entities: impl IntoIterator<Item = EntityUpdate>) -> Tick {
    tick(number, [at(1, 0.0)].into_iter().chain(entities)).with_viewers([player(1)])
}

/// A tick that removes these viewers.
pub fn removing(number: u64, viewers: impl IntoIterator<Item = u64>) -> Tick {
    tick(number, []).with_viewers(viewers.into_iter().map(|id| viewer(id).removed()))
}

/// A game's answer to the `Disconnected` of one of viewer 1's connections.
pub fn removing_after(number: u64, connection: u64) -> Tick {
    let mut tick = removing(number, [1]);
    tick.viewers[0].connection = Some(connection);
    tick
}

pub fn open_request(world: World) -> PublishRequest {
    PublishRequest { request: Some(publish_request::Request::Open(Open { world: Some(world) })) }
}

pub fn tick_request(tick: Tick) -> PublishRequest {
    PublishRequest { request: Some(publish_request::Request::Tick(tick)) }
}

pub fn hello(token: &str) -> Vec<u8> {
    ClientMessage::Hello { version: VERSION, capabilities: 0, token }.to_vec()
}

pub fn ack(sequence: u64) -> Vec<u8> {
    ClientMessage::Ack { sequence }.to_vec()
}

pub fn input(sequence: u64, data: &[u8]) -> Vec<u8> {
    ClientMessage::Input { sequence, render_time_micros: None, data }.to_vec()
}
