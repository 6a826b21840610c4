//! A game server that hangs, or goes.

use std::fs::{File, read_to_string};
use std::time::{Duration, Instant};

use crate::fixture::{admin::*, *};

/// A relay process, and the folder with its log.
struct Logged {
    relay: Relay,
    folder: Folder,
}

impl Logged {
    fn start() -> Self {
        let (folder, mut command) = (Folder::new(), Relay::supervised_command());
        command.args(["--log-filter", "info", "--log-format", "json"]);
        let relay = Relay::spawn(command.stderr(File::create(folder.path("log")).unwrap()));
        Self { relay, folder }
    }

    /// The log's entries about the world whose message has these words.
    fn entries(&self, world: &str, words: &str) -> Vec<Value> {
        let log = read_to_string(self.folder.path("log")).unwrap();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let has_words = |entry: &Value| entry["message"].as_str().unwrap().contains(words);
        entries.filter(|entry| entry["world"] == world && has_words(entry)).collect()
    }

    async fn first_entry(&self, world: &str, words: &str) -> Value {
        until(async || !self.entries(world, words).is_empty()).await;
        self.entries(world, words).remove(0)
    }
}

async fn stalled_seconds(relay: &Relay, world: &str) -> Option<f64> {
    get(relay, &format!("/v1/worlds/{world}")).await["stalled_seconds"].as_f64()
}

#[tokio::test]
async fn a_world_without_ticks_is_stalled_and_stays_open_until_they_resume() {
    let logged = Logged::start();
    let relay = &logged.relay;
    let _slow = relay.try_open(World { tick_rate: 0.01, ..world("slow") }).await.unwrap();
    relay.try_open(world("left")).await.unwrap().half_close().await.unwrap();
    let mut silent = relay.try_open(world("silent")).await.unwrap();
    let before_tick = Instant::now();
    let mut game = relay.open_with([]).await;
    let mut client = relay.join_at("ws", 1, 1).await;

    assert_eq!(logged.first_entry(WORLD, "stalled").await["level"], "WARN");
    assert!(before_tick.elapsed() >= Duration::from_secs(5));
    relay.metric_becomes("worlds_stalled", 2.0).await;
    for name in [WORLD, "silent"] {
        assert!(stalled_seconds(relay, name).await >= Some(5.0), "{name}");
    }
    for name in ["slow", "left"] {
        assert_eq!(stalled_seconds(relay, name).await, None, "{name}");
    }

    game.apply(tick(2, [at(1, 1.0)])).await;
    assert_eq!(stalled_seconds(relay, WORLD).await, None);
    until_view(&mut client, &[(1, 1.0)]).await;
    assert!(logged.first_entry(WORLD, "resumed").await["seconds"].as_u64() >= Some(5));
    silent.half_close().await.unwrap();
    until(async || stalled_seconds(relay, "silent").await.is_none()).await;

    // Each stall has one line.
    until(async || logged.entries(WORLD, "stalled").len() == 2).await;
    assert_eq!(logged.entries("silent", "stalled").len(), 1);
    assert_eq!(relay.metric("worlds_stalled").await, 1.0);
}

#[tokio::test]
async fn the_log_says_why_a_publisher_went() {
    let logged = Logged::start();
    let open = async |name| logged.relay.try_open(world(name)).await.unwrap();
    open("ended").await.half_close().await.unwrap();
    let _both = [open("fenced").await, open("fenced").await];
    let bad = open("bad").await;
    bad.request(open_request(world("bad"))).await;
    let link = Link::to(logged.relay.control).await;
    let distant = Relay::at(link.address, logged.relay.clients, logged.relay.admin);
    let _cut = distant.try_open(world("cut")).await.unwrap();
    drop(link);

    for (name, level, cause) in [
        ("ended", "INFO", "it ended its stream"),
        ("fenced", "INFO", "a newer publisher"),
        ("bad", "WARN", "a stream has only one"),
        ("cut", "WARN", "its connection broke"),
    ] {
        let entry = logged.first_entry(name, "publisher detached").await;
        let has_cause = entry["cause"].as_str().unwrap().contains(cause);
        assert!(entry["level"] == level && has_cause, "{entry}");
    }
}
