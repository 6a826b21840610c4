//! The largest worlds and ticks, at the limit of a container of 1 GiB.

use super::*;

const MILLION: u64 = 1_000_000;

async fn start() -> (Limited, Publisher) {
    let limited = Limited::to(768 * MIB).await;
    let game = limited.relay.try_open(rated()).await.unwrap();
    (limited, game)
}

fn full(number: u64, count: u64) -> impl Iterator<Item = Tick> {
    parts(number, 0..count, 100_000, plain).map(|part| Tick { full: true, ..part })
}

#[tokio::test]
#[ignore = "takes 1 GiB"]
async fn entities_of_64_kib_are_refused_before_there_are_15_400() {
    let (mut limited, mut game) = start().await;
    let entities = 100 * fill(&mut game, spawning(100, heavy)).await;
    println!("{entities} entities fit.");
    assert!((8000..15_400).contains(&entities));
    limited.check().await;
}

#[tokio::test]
#[ignore = "takes 1 GiB"]
async fn eleven_megabytes_of_empty_updates_are_refused() {
    let (mut limited, mut game) = start().await;
    let empty = parts(1, 0..5_500_000, 500_000, |_| EntityUpdate::default());
    assert_refused(publish(&mut game, empty).await, Code::ResourceExhausted, &["limits."]);
    limited.check().await;
}

#[tokio::test]
#[ignore = "takes 1 GiB"]
async fn a_full_tick_of_a_million_entities_is_refused_twice() {
    let mut limited = Limited::to(768 * MIB).await;
    for _ in 0..2 {
        let mut game = limited.relay.try_open(rated()).await.unwrap();
        let outcome = publish(&mut game, full(1, MILLION)).await;
        assert_refused(outcome, Code::ResourceExhausted, &[KEY_NAME]);
    }
    limited.check().await;
}

#[tokio::test]
#[ignore = "takes 1 GiB"]
async fn a_full_tick_of_600_000_entities_fits_twice() {
    let (mut limited, mut game) = start().await;
    for number in 1..=2 {
        publish(&mut game, full(number, 600_000)).await.unwrap();
    }
    limited.check().await;
}

#[tokio::test]
#[ignore = "takes 1 GiB"]
async fn a_world_grows_to_a_million_entities_and_shrinks_to_ten() {
    const STEP: u64 = 10_000;
    let (mut limited, mut game) = start().await;
    for count in 0..MILLION / STEP {
        game.apply(Tick { number: count + 1, ..spawning(STEP, plain)(count) }).await;
    }
    game.apply(moving(200, 0..50_000)).await;
    println!("It counts as {} MiB.", limited.town("memory_bytes").await / MIB);
    publish(&mut game, full(201, 10)).await.unwrap();
    until(async || limited.relay.memory("VmRSS") < 64 * MIB).await;
    println!("{} MiB are left.", limited.relay.memory("VmRSS") / MIB);
    limited.check().await;
}

#[tokio::test]
#[ignore = "takes 1 GiB"]
async fn half_a_million_entities_all_wake_at_once() {
    let (mut limited, mut game) = start().await;
    publish(&mut game, full(1, MILLION / 2)).await.unwrap();
    for number in 2..5 {
        let halves = [0..MILLION / 4, MILLION / 4..MILLION / 2].map(|ids| moving(number, ids));
        publish(&mut game, halves.into_iter()).await.unwrap();
    }
    limited.check().await;
}
