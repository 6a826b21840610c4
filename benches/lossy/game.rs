//! A small action game: everyone runs, and every tick has a shot, a hit and a change of health.
//!
//! The game's clock is the machine's, and a runner's x says when it was there. So a player can
//! tell the age of all that it holds.

use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinHandle;
use viewcast_testkit::relay::*;

pub const RUNNERS: u64 = 24;
/// The first runners are the players' avatars.
const PLAYERS: u64 = 16;
const TICK_RATE: f64 = 20.0;
/// The runners' speed, in units a second.
pub const SPEED: f64 = 5.0;
const SHOT_TICKS: u64 = 6;
const WORLD: &str = "lossy";

/// Seconds since the machine started, which both hosts agree on.
pub fn clock() -> f64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}

/// Returns the players' tokens, and the task that publishes.
pub async fn start(relay: &Relay) -> Result<(Vec<String>, JoinHandle<()>)> {
    let mut tokens = Vec::new();
    for viewer in 0..PLAYERS {
        tokens.push(relay.try_token(WORLD, viewer, Some(7200)).await?);
    }
    let world = World {
        name: WORLD.into(),
        tick_rate: TICK_RATE,
        blocks: vec![block_spec(0, Audience::Everyone)],
        policy: Some(Policy { full_rate_cap: Some(0), ..Default::default() }),
        ..Default::default()
    };
    let mut publisher = relay.try_open(world).await?;
    let mut timer = tokio::time::interval(Duration::from_secs_f64(1.0 / TICK_RATE));
    let publishing = tokio::spawn(async move {
        for number in 1.. {
            timer.tick().await;
            publisher.apply(tick_at(number, clock())).await;
            publisher.forget_events();
        }
    });
    Ok((tokens, publishing))
}

fn tick_at(number: u64, time: f64) -> Tick {
    let at = |id, z| entity(id).to(point(time * SPEED, 0.0, z)).yaw((number + id) as f32 / 10.0);
    let mut entities: Vec<_> = (0..RUNNERS).map(|id| at(id, id as f64)).collect();
    let hit = &mut entities[(number % RUNNERS) as usize];
    hit.blocks.insert(0, number.to_le_bytes().to_vec().into());
    hit.events.push(GameEvent { kind: 1, ..Default::default() });
    entities.extend((0..=SHOT_TICKS.min(number - 1)).map(|age| EntityUpdate {
        remove: age == SHOT_TICKS,
        ..at(RUNNERS + number - age, age as f64 * 3.0)
    }));
    let viewers = if number == 1 { (0..PLAYERS).map(player).collect() } else { Vec::new() };
    Tick { number, time_micros: Some((time * 1e6) as u64), entities, viewers, ..Default::default() }
}
