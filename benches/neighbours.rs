//! How long a world's tick takes beside worlds that use all the CPU, in their relay and in another.
//!
//!     cargo bench --bench neighbours -- [--greedy N,N]

use std::time::{Duration, Instant};

use clap::Parser;
use tokio::task::JoinSet;
use viewcast_testkit::relay::*;

/// The players and entities of the worlds that are measured. All see all, and all move.
const SIZES: [(u64, u64); 2] = [(2, 30), (70, 700)];
const GREEDY_PLAYERS: u64 = 128;
const GREEDY_ENTITIES: u64 = 30_000;
const GREEDY_BUDGET: u32 = 400;
const TICKS: usize = 100;
const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Parser)]
struct Args {
    /// The numbers of greedy worlds to try
    #[arg(long, value_delimiter = ',', default_value = "1,12")]
    greedy: Vec<usize>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() {
    let args = Args::parse();
    // `cargo test --all-targets` runs this too, unoptimised and without `--bench`.
    if !args.bench {
        return eprintln!("skipped: run it with `cargo bench --bench neighbours`");
    }
    viewcast::process::raise_file_limit();
    println!("greedy  players  beside them p50, p90 ms  apart p50, p90 ms  ratio of p50");
    for greedy in args.greedy {
        let relays = [Relay::serve(&[]), Relay::serve(&[])];
        let mut games = Vec::new();
        for index in 0..greedy {
            let name = format!("greedy-{index}");
            let size = (GREEDY_PLAYERS, GREEDY_ENTITIES);
            games.push(Game::open(&relays[0], &name, size, GREEDY_BUDGET).await);
        }
        let mut load = JoinSet::from_iter(games.into_iter().map(Game::rank_without_pause));
        for size @ (players, _) in SIZES {
            let [[beside, beside_p90], [apart, apart_p90]] = measure(&relays, size).await;
            println!(
                "{greedy:>6} {players:>8} {beside:>16.2} {beside_p90:>7.2} {apart:>10.2} \
                 {apart_p90:>7.2} {:>12.2}×",
                beside / apart
            );
        }
        assert!(load.try_join_next().is_none(), "a greedy world stopped early");
    }
}

/// Returns each relay's median and 90th percentile, in milliseconds from a tick to its answer.
async fn measure(relays: &[Relay; 2], size: (u64, u64)) -> [[f64; 2]; 2] {
    let mut sides = Vec::new();
    for relay in relays {
        sides.push((Game::open(relay, &format!("world-{}", size.0), size, 0).await, Vec::new()));
    }
    for _ in 0..TICKS {
        for (game, times) in &mut sides {
            tokio::time::sleep(INTERVAL / 2).await;
            let moves = Vec::from_iter((0..size.1).map(|id| placed(id, game.ticks)));
            times.push(game.publish(changes(moves, [])).await.as_secs_f64() * 1e3);
        }
    }
    [0, 1].map(|side| {
        let times = &mut sides[side].1;
        times.sort_by(f64::total_cmp);
        [times[TICKS / 2], times[TICKS * 9 / 10]]
    })
}

/// Every entity is within the default range of every other.
fn placed(id: u64, tick: u64) -> EntityUpdate {
    entity(id).to(point((id % 200 + tick % 5) as f64 / 4.0, 0.0, (id / 200) as f64 / 4.0))
}

struct Game {
    publisher: Publisher,
    ticks: u64,
    /// Dropping the set disconnects the players.
    _players: JoinSet<()>,
}

impl Game {
    async fn open(relay: &Relay, name: &str, (players, entities): (u64, u64), budget: u32) -> Self {
        let classes = vec![ClassSpec { budget, ..Default::default() }];
        let world = World { name: name.into(), tick_rate: 20.0, classes, ..Default::default() };
        let mut publisher = relay.try_open(world).await.unwrap();
        let first = tick(1, (0..entities).map(|id| placed(id, 0)));
        publisher.apply(first.with_viewers((0..players).map(player))).await;
        let mut readers = JoinSet::new();
        for viewer in 0..players {
            let mut client = relay.connect("ws", &relay.token(name, viewer).await).await.unwrap();
            readers.spawn(async move { while client.next().await.is_ok() {} });
        }
        Self { publisher, ticks: 1, _players: readers }
    }

    async fn publish(&mut self, tick: Tick) -> Duration {
        self.ticks += 1;
        let started = Instant::now();
        self.publisher.apply(Tick { number: self.ticks, ..tick }).await;
        started.elapsed()
    }

    async fn rank_without_pause(mut self) {
        loop {
            self.publish(Tick { rank_now: true, ..Tick::default() }).await;
        }
    }
}
