//! A game in full swing: ticks, secrets and inputs flow, and are checked, while a test does its harm.

mod heist;
mod ledger;
mod player;
mod stage;
mod witness;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::harness::*;
use heist::VIEWERS;
use player::Player;
use stage::{Shared, Stage, keep_ticking, listen, open};

pub const ALL: [u64; VIEWERS as usize] = [1, 2, 3, 4, 5, 6];
/// Ticks from this number on are not the game's.
const ZOMBIE_TICKS: u64 = 1 << 30;
/// Only a test that fails waits this long.
const DEADLINE: Duration = Duration::from_secs(45);

pub struct Play {
    shared: Shared,
    tasks: JoinSet<Result<()>>,
}

impl Play {
    /// The first relay gets the publisher. Viewers 1 and 2 play on it, 3 and 4 on the next, and so on.
    pub async fn start(relays: [&Relay; 3]) -> Self {
        let player = |viewer| Player::new(viewer, relays[(viewer as usize - 1) / 2].clients);
        let stage = Stage::new((1..=VIEWERS).map(player).collect());
        let mut play = Self { shared: Arc::new(Mutex::new(stage)), tasks: JoinSet::new() };
        play.publish_on(relays[0]).await;
        play.tasks.spawn(keep_ticking(play.shared.clone()));
        for viewer in 1..=VIEWERS {
            let token = relays[0].token(WORLD, viewer).await;
            play.tasks.spawn(player::run(play.shared.clone(), viewer, token));
        }
        play.all_play(10).await;
        play
    }

    pub fn stage(&self) -> parking_lot::MutexGuard<'_, Stage> {
        self.shared.lock()
    }

    pub fn player(&self, viewer: u64) -> Player {
        self.stage().players[viewer as usize - 1].clone()
    }

    /// Opens a new stream, trying again as a game server would, and gives its epoch.
    pub async fn publish_on(&mut self, relay: &Relay) -> u64 {
        let (requests, mut responses, opened) = soon(async {
            loop {
                match open(relay).await {
                    Ok(stream) => break stream,
                    Err(status) => assert_eq!(status.code(), Code::Unavailable, "{status}"),
                }
                sleep(Duration::from_millis(100)).await;
            }
        })
        .await;
        let mut stage = self.shared.lock();
        stage.ledger.open(&opened);
        stage.stream_ends.push(None);
        stage.requests = Some(requests.clone());
        let (shared, stream) = (self.shared.clone(), stage.ledger.streams());
        self.tasks.spawn(async move {
            // Only the relay ends a stream.
            let _requests = requests;
            listen(&shared, stream, &mut responses).await
        });
        opened.epoch
    }

    /// The game leaves its stream open, with ticks in it that are no part of its history.
    pub fn haunt_stream(&self) {
        let requests = self.stage().requests.take().unwrap();
        for number in ZOMBIE_TICKS..ZOMBIE_TICKS + 20 {
            let zombies =
                (0..4).map(|place| with_event(at(number + place, place as f64 * 25.0), 9));
            requests.try_send(tick_request(tick(number, zombies))).unwrap();
        }
    }

    /// Those who play on `from` go to `to` when they next connect.
    pub fn redirect(&self, from: &Relay, to: &Relay) {
        let players = &mut self.stage().players;
        players
            .iter_mut()
            .filter(|it| it.relay == from.clients)
            .for_each(|it| it.relay = to.clients);
    }

    /// Fails as soon as any check has.
    pub async fn try_until(&mut self, what: &str, holds: impl Fn(&Stage) -> bool) -> Result<()> {
        let deadline = Instant::now() + DEADLINE;
        loop {
            while let Some(ended) = self.tasks.try_join_next() {
                ended??;
            }
            if holds(&self.stage()) {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "it never came about that {what}: {}", self.stage());
            sleep(Duration::from_millis(10)).await;
        }
    }

    pub async fn until(&mut self, what: &str, holds: impl Fn(&Stage) -> bool) {
        self.try_until(what, holds).await.unwrap_or_else(|fault| panic!("{fault:#}"));
    }

    /// These viewers are right at a tick that is `ticks` from now, and their inputs get through.
    pub async fn play(&mut self, viewers: &[u64], ticks: u64) {
        let due = self.stage().tick() + ticks;
        let before: Vec<_> = viewers.iter().map(|&viewer| self.player(viewer)).collect();
        let has_played = |stage: &Stage, before: &Player| {
            let now = &stage.players[before.viewer as usize - 1];
            let sent = if now.connection == before.connection { before.inputs_sent } else { 0 };
            now.seen.right_at >= due && (!now.sends_inputs || now.input_acked > sent)
        };
        let what = format!("viewers {viewers:?} reach tick {due}");
        self.until(&what, |stage| before.iter().all(|it| has_played(stage, it))).await;
    }

    pub async fn all_play(&mut self, ticks: u64) {
        self.play(&ALL, ticks).await;
    }

    /// Every input arrives and is acknowledged, the game knows who is there, and every view is right.
    pub async fn finish(&mut self) {
        self.all_play(10).await;
        self.stage().players.iter_mut().for_each(|player| player.sends_inputs = false);
        let is_known = |stage: &Stage, it: &Player| {
            let latest = it.connection.map(|connection| (connection, it.inputs_sent));
            latest.is_some()
                && stage.ledger.latest(it.viewer) == latest
                && it.input_acked == it.inputs_sent
        };
        self.until("every input is acknowledged", |stage| {
            stage.players.iter().all(|player| is_known(stage, player))
        })
        .await;
        self.stage().is_ticking = false;
        self.until("all hold the last tick", |stage| {
            stage.players.iter().all(|player| player.seen.right_at == stage.tick())
        })
        .await;
        let stage = self.stage();
        assert!(stage.stream_ends.last().unwrap().is_none(), "{stage}");
    }

    /// Each connection of these viewers, but the present one, ended for one of these reasons.
    #[track_caller]
    pub fn assert_ends(&self, viewers: &[u64], reasons: &[&str]) {
        for player in viewers.iter().map(|&viewer| self.player(viewer)) {
            assert!(player.ends.iter().all(|end| reasons.contains(end)), "{player:?}");
        }
    }

    /// These viewers are on their first connection, and got every event.
    #[track_caller]
    pub fn assert_undisturbed(&self, viewers: &[u64]) {
        for player in viewers.iter().map(|&viewer| self.player(viewer)) {
            assert!(player.ends.is_empty() && player.seen.missed == 0, "{player:?}");
        }
    }
}
