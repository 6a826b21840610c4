//! The course of a soak: one long life of the relay, then several short ones.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use viewcast_proto::DeleteWorldRequest;
use viewcast_workload::Workload;

use crate::game::{Game, Sabotage, Truth};
use crate::memory::Memory;
use crate::player::{Habit, Player};
use crate::relay::{Life, Relay};
use crate::tally::Tally;

/// That of the workloads.
pub const TICK_RATE: u64 = 20;
const TICKS_PER_SAMPLE: u64 = 5;
/// The long life has at least these, however brief the plan or busy the machine.
const LEAST_TICKS: u64 = 120;
/// Each on both transports, since their number is odd.
const HABITS: [Habit; 5] =
    [Habit::Stays, Habit::Reconnects, Habit::Replaces, Habit::Visits, Habit::Stalls];
pub const PLAYERS: usize = 6 * HABITS.len();
const MATCH_TICKS: u64 = 40;
/// For any one thing to happen, the end of a stall included.
const DEADLINE: Duration = Duration::from_secs(90);

pub struct Plan {
    pub long_life: Duration,
    pub kills: u32,
    pub short_life: Duration,
    pub sabotage: Sabotage,
}

/// Fails as soon as a client is wrong. Otherwise gives the memory of the long life.
pub async fn soak(plan: Plan) -> Result<Memory> {
    let relay = Relay::start().await?;
    let (lives, tally) = (watch::Sender::new(relay.life.clone()), Arc::<Tally>::default());
    let game = Game::new("lasting".into(), workload("world", 0, PLAYERS)?, plan.sabotage);
    let truth = game.truth.clone();

    let mut tasks = JoinSet::new();
    let stream_ticks = match plan.sabotage {
        // A full tick would clear the hoard away.
        Sabotage::Hoard => LEAST_TICKS,
        _ => plan.long_life.as_secs().clamp(2, 20) * TICK_RATE,
    };
    tasks.spawn(game.run(lives.subscribe(), stream_ticks, tally.clone()));
    tasks.spawn(hold_matches(lives.subscribe(), tally.clone()));
    let mut players = Vec::new();
    for (viewer, &habit) in (0..).zip(HABITS.iter().cycle().take(PLAYERS)) {
        let player = player(viewer, habit, &truth, &tally);
        players.push(player.right_at.subscribe());
        tasks.spawn(player.run(lives.subscribe()));
    }

    let mut director = Director { relay, lives, truth, players, tally };
    tokio::select! {
        memory = director.direct(&plan) => memory,
        Some(ended) = tasks.join_next() => match ended?? {},
    }
}

fn workload(name: &str, seed: u64, viewers: usize) -> Result<Workload> {
    Ok(Workload::named(name, seed).context("there is no such workload")?.scaled_to(viewers))
}

fn player(viewer: u64, habit: Habit, truth: &Arc<Truth>, tally: &Arc<Tally>) -> Player {
    Player { viewer, habit, truth: truth.clone(), tally: tally.clone(), right_at: <_>::default() }
}

/// Small worlds, one after another, each under a new name and deleted with its players in it.
async fn hold_matches(lives: watch::Receiver<Life>, tally: Arc<Tally>) -> Result<Infallible> {
    let mut number = 0;
    loop {
        number += 1;
        let (mut life, world) = (lives.borrow().clone(), format!("match-{number}"));
        let mut game = Game::new(world.clone(), workload("town", number, 4)?, Sabotage::None);
        let mut players = JoinSet::new();
        for viewer in 0..4 {
            players.spawn(player(viewer, Habit::Stays, &game.truth, &tally).run(lives.clone()));
        }
        let played = tokio::select! {
            played = game.publish(&life, MATCH_TICKS, &tally) => played,
            Some(ended) = players.join_next() => match ended?? {},
        };
        let deleted = life.control.delete_world(DeleteWorldRequest { world }).await;
        match played.and(deleted.map_err(Into::into)) {
            Ok(_) => tally.matches.add(),
            Err(_) if life.over.is_cancelled() => sleep(Duration::from_millis(100)).await,
            Err(error) => return Err(error.context("a match")),
        }
    }
}

struct Director {
    relay: Relay,
    lives: watch::Sender<Life>,
    truth: Arc<Truth>,
    /// The last tick at which each was right.
    players: Vec<watch::Receiver<u64>>,
    tally: Arc<Tally>,
}

impl Director {
    async fn direct(&mut self, plan: &Plan) -> Result<Memory> {
        let (mut memory, started) = (Memory::default(), Instant::now());
        let (mut tick, mut minutes) = (0, 0);
        while tick < LEAST_TICKS || started.elapsed() < plan.long_life {
            tick += TICKS_PER_SAMPLE;
            until("the game's next tick", || self.truth.tick() >= tick).await?;
            let sample = self.relay.sample()?;
            memory.0.push(sample);
            if started.elapsed().as_secs() / 60 > minutes {
                minutes += 1;
                println!("minute {minutes}, tick {tick}: {sample:?}");
            }
        }
        until("every kind of trouble", || self.tally.has_every_kind()).await?;
        self.all_are_right().await?;

        for _ in 0..plan.kills {
            let next = Instant::now() + plan.short_life;
            self.relay.kill().await?;
            self.tally.kills.add();
            self.relay = Relay::start().await?;
            self.lives.send_replace(self.relay.life.clone());
            self.all_are_right().await?;
            sleep_until(next).await;
        }
        self.all_are_right().await?;
        println!("ticks{:32}\n{}{memory}", self.truth.tick(), self.tally);
        Ok(memory)
    }

    /// A client that gets nothing is never found wrong, so each must show that it is current.
    async fn all_are_right(&self) -> Result<()> {
        let now = self.truth.tick();
        for (viewer, right_at) in self.players.iter().enumerate() {
            until(&format!("a view after tick {now} for player {viewer}"), || {
                *right_at.borrow() > now
            })
            .await?;
        }
        Ok(())
    }
}

async fn until(what: &str, condition: impl Fn() -> bool) -> Result<()> {
    let waiting = async {
        while !condition() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(DEADLINE, waiting).await.with_context(|| format!("waiting for {what}"))
}
