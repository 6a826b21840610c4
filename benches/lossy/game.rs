//! A small action game: everyone runs, and every tick has a shot, a hit and a change of health.
//!
//! The game's clock is the machine's, and a runner's x says when it was there. So a player can
//! tell the age of all that it holds.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use tokio::task::JoinHandle;
use tonic::transport::Endpoint;
use viewcast::rpc::relay_service_client::RelayServiceClient;
use viewcast_proto::{publish_request::Request, *};

pub const RUNNERS: u64 = 24;
/// The first runners are their avatars.
const PLAYERS: u64 = 16;
const TICK_RATE: f64 = 20.0;
/// Units a second.
pub const SPEED: f64 = 5.0;
const SHOT_TICKS: u64 = 6;
const WORLD: &str = "lossy";

/// Seconds since the machine started, which both hosts agree on.
pub fn clock() -> f64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}

/// Returns the players' tokens, and the task that publishes.
pub async fn start(control: SocketAddr) -> Result<(Vec<String>, JoinHandle<Result<()>>)> {
    let channel = Endpoint::from_shared(format!("http://{control}"))?.connect().await?;
    let mut relay = RelayServiceClient::new(channel);
    let mut tokens = Vec::new();
    for viewer in 0..PLAYERS {
        let request =
            IssueTokenRequest { world: WORLD.into(), viewer, lifetime_seconds: Some(7200) };
        tokens.push(relay.issue_token(request).await?.into_inner().token);
    }
    let world = World {
        name: WORLD.into(),
        tick_rate: TICK_RATE,
        blocks: vec![BlockSpec {
            id: 0,
            name: "health".into(),
            audience: Audience::Everyone.into(),
        }],
        policy: Some(Policy { full_rate_cap: Some(0), ..Default::default() }),
        ..Default::default()
    };
    let timer = tokio::time::interval(Duration::from_secs_f64(1.0 / TICK_RATE));
    let ticks = stream::unfold((timer, 1), async |(mut timer, number)| {
        timer.tick().await;
        Some((Request::Tick(tick(number, clock())), (timer, number + 1)))
    });
    let requests = stream::iter([Request::Open(Open { world: Some(world) })]).chain(ticks);
    let requests = requests.map(|request| PublishRequest { request: Some(request) });
    let mut responses = relay.publish(requests).await?.into_inner();
    responses.message().await?;
    let playing = tokio::spawn(async move {
        while responses.message().await?.is_some() {}
        Ok(())
    });
    Ok((tokens, playing))
}

fn tick(number: u64, time: f64) -> Tick {
    let at = |id, z| EntityUpdate {
        id,
        position: Some(Vec3 { x: time * SPEED, y: 0.0, z }),
        rotation: Some(entity_update::Rotation::Yaw((number + id) as f32 / 10.0)),
        ..Default::default()
    };
    let mut entities: Vec<_> = (0..RUNNERS).map(|id| at(id, id as f64)).collect();
    let hit = &mut entities[(number % RUNNERS) as usize];
    hit.blocks.insert(0, number.to_le_bytes().to_vec().into());
    hit.events.push(GameEvent { kind: 1, ..Default::default() });
    entities.extend((0..=SHOT_TICKS.min(number - 1)).map(|age| EntityUpdate {
        remove: age == SHOT_TICKS,
        ..at(RUNNERS + number - age, age as f64 * 3.0)
    }));
    let viewer = |id| ViewerUpdate { id, avatar: Some(id), ..Default::default() };
    let viewers = if number == 1 { (0..PLAYERS).map(viewer).collect() } else { Vec::new() };
    Tick { number, time_micros: Some((time * 1e6) as u64), entities, viewers, ..Default::default() }
}
