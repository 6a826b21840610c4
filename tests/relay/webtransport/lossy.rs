//! The SDK and the relay, over a bad network.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use viewcast_client::Snapshot;

use super::path::{Conditions, Path};
use crate::fixture::*;

const TICK: Duration = Duration::from_millis(50);

struct Fixture {
    relay: Relay,
    game: Publisher,
    path: Path,
    client: Connection,
    tick: u64,
}

impl Fixture {
    async fn start(
        conditions: Conditions,
        entities: impl IntoIterator<Item = EntityUpdate>,
    ) -> Self {
        let relay = Relay::start().await;
        let game = relay.open_with(entities).await;
        let path = Path::to(relay.clients, conditions).await;
        let (url, token) = (format!("https://{}", path.address), relay.token(WORLD, 1).await);
        let mut client = Connection::connect_with(&url, &token, &no_fallback()).await.unwrap();
        reach(&mut client, 1).await;
        Self { relay, game, path, client, tick: 1 }
    }

    /// Publishes a tick, and returns what arrives until the next is due.
    async fn step(&mut self, entities: impl IntoIterator<Item = EntityUpdate>) -> Vec<Snapshot> {
        self.tick += 1;
        self.game.apply(tick(self.tick, entities)).await;
        let (next_due, mut snapshots) = (Instant::now() + TICK, Vec::new());
        while let Ok(snapshot) = timeout_at(next_due, self.client.next()).await {
            snapshots.push(snapshot.unwrap());
        }
        snapshots
    }

    async fn step_crowd(&mut self) -> Vec<Snapshot> {
        self.step(crowd(self.tick + 1)).await
    }
}

/// The crowd makes about 4 KB of motion in each tick.
fn crowd(tick: u64) -> impl Iterator<Item = EntityUpdate> {
    (2..800).map(move |id| at(id, 2.0 + (tick % 100) as f64 / 10.0))
}

fn events(snapshots: Vec<Snapshot>) -> impl Iterator<Item = u32> {
    snapshots.into_iter().flat_map(|snapshot| snapshot.changes).filter_map(|change| match change {
        Change::Event { kind, .. } => Some(kind),
        _ => None,
    })
}

#[tokio::test]
async fn nothing_that_must_arrive_is_lost_and_the_view_converges() {
    let mut fixture = Fixture::start(Conditions::default(), [at(2, 0.0)]).await;
    let jitter = Duration::from_millis(20);
    let bad = Conditions { loss: 0.3, duplication: 0.2, jitter, ..Conditions::default() };
    let mut heard = Vec::new();
    for number in 1..=60 {
        // The last positions, and the reuse of an id, come while the loss is worst.
        fixture.path.set(if number > 50 { Conditions { loss: 0.99, ..bad } } else { bad });
        fixture.client.send_input(&[number as u8], None).unwrap();
        let x = f64::from(number) / 10.0;
        let other = if number == 53 { entity(3).removed() } else { at(3, -x) };
        heard.extend(events(fixture.step([at(1, 0.0).event(number), at(2, x), other]).await));
    }
    fixture.path.set(Conditions { loss: 0.1, ..bad });
    soon(async {
        while heard.len() < 60 || view(&fixture.client) != [(1, 0.0), (2, 6.0), (3, -6.0)] {
            heard.extend(events(fixture.step([]).await));
        }
    })
    .await;
    assert_eq!(heard, Vec::from_iter(1..=60));
    let connection = fixture.client.welcome().connection;
    assert_eq!(fixture.game.event_of(connection).await, "connected");
    for sequence in 1..=60 {
        assert_eq!(fixture.game.event_of(connection).await, format!("input {sequence}"));
    }
}

#[tokio::test]
async fn datagrams_fit_a_path_with_small_packets() {
    let narrow = Conditions { max_bytes: Some(1200), ..Conditions::default() };
    let mut fixture = Fixture::start(narrow, crowd(1)).await;
    soon(async {
        loop {
            let snapshots = fixture.step_crowd().await;
            let datagrams =
                snapshots.iter().filter(|each| each.datagram && each.header.tick == fixture.tick);
            assert!(datagrams.clone().all(|datagram| datagram.bytes < 1200));
            if datagrams.map(|datagram| datagram.changes.len()).sum::<usize>() == crowd(0).count() {
                break;
            }
        }
    })
    .await;
}

#[tokio::test]
async fn state_is_skipped_not_queued_while_nothing_gets_through() {
    let mut fixture = Fixture::start(Conditions::default(), crowd(1)).await;
    fixture.path.set(Conditions { loss: 1.0, ..Conditions::default() });
    soon(async {
        while fixture.relay.metric("viewers_skipped_total").await < 15.0 {
            fixture.step_crowd().await;
        }
    })
    .await;
    fixture.path.set(Conditions::default());
    let (healed_at, mut stale_ticks) = (fixture.tick, Vec::new());
    soon(async {
        while stale_ticks.last().is_none_or(|&tick| tick <= healed_at) {
            let snapshots = fixture.step_crowd().await;
            stale_ticks
                .extend(snapshots.iter().filter(|each| each.datagram).map(|each| each.header.tick));
        }
    })
    .await;
    stale_ticks.retain(|&tick| tick <= healed_at);
    stale_ticks.dedup();
    assert!(stale_ticks.len() <= 2, "{stale_ticks:?}");
}

#[tokio::test]
async fn the_byte_budget_falls_on_a_slow_path_and_grows_when_it_is_fast_again() {
    let fast = Conditions { delay: Duration::from_millis(50), ..Conditions::default() };
    let mut fixture = Fixture::start(fast, crowd(1)).await;
    fixture.path.set(Conditions { bytes_per_second: Some(20_000.0), ..fast });
    let deferred = async |fixture: &Fixture| fixture.relay.metric("records_deferred_total").await;
    soon(async {
        let before = deferred(&fixture).await;
        while deferred(&fixture).await < before + 5000.0 {
            fixture.step_crowd().await;
        }
        fixture.path.set(fast);
        // The run is longer than the byte budget's savings last.
        let mut whole_ticks = 0;
        while whole_ticks < 20 {
            let before = deferred(&fixture).await;
            fixture.step_crowd().await;
            whole_ticks = if deferred(&fixture).await == before { whole_ticks + 1 } else { 0 };
        }
    })
    .await;
}
