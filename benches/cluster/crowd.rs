//! Clients of the Rust SDK, on WebSocket. Each decodes every frame, and is checked when it leaves.

use std::{ops::Range, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio::{sync::watch, task::JoinSet};
use viewcast_testkit::relay::{Connection, Relay};
use viewcast_workload::published::{check_entity, check_none_missing, find_entity};

use crate::DEADLINE;
use crate::driver::{Driver, clock_micros};

const JOINS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Command {
    Watch,
    SendInputs,
    Leave,
}

/// A tick that a client has received whole.
#[derive(Clone, Copy)]
pub struct Arrival {
    tick: u64,
    pub micros: u64,
}

type Arrivals = Arc<Mutex<Vec<Arrival>>>;

pub struct Crowd {
    commands: watch::Sender<Command>,
    arrivals: Vec<Arrivals>,
    clients: JoinSet<Result<TimedClient>>,
    earlier_inputs: u64,
}

impl Crowd {
    /// Viewer `i` joins at `relays[i]`.
    pub async fn join(
        driver: &Driver,
        relays: &[&Relay],
        input_interval: Duration,
    ) -> Result<Self> {
        let (commands, world) = (watch::Sender::new(Command::Watch), driver.oracle.world().name);
        let joins = stream::iter((0..).zip(relays)).map(|(viewer, relay)| {
            let world = world.clone();
            async move {
                let connection = relay.connect("ws", &relay.token(&world, viewer).await).await?;
                anyhow::Ok(TimedClient { viewer, connection, tick: 0, inputs_sent: 0 })
            }
        });
        let mut joins = joins.buffered(JOINS_AT_ONCE);
        let (mut arrivals, mut clients) = (Vec::new(), JoinSet::new());
        let start = Instant::now();
        while let Some(client) = joins.try_next().await.context("cannot join")? {
            // Each player sends its inputs at a different moment.
            let phase = input_interval.mul_f64(client.viewer as f64 / relays.len() as f64);
            let log = arrivals.push_mut(Arrivals::default()).clone();
            clients.spawn(client.run(commands.subscribe(), log, start + phase, input_interval));
        }
        let earlier_inputs = driver.shared.lock().inputs_received;
        Ok(Self { commands, arrivals, clients, earlier_inputs })
    }

    pub fn send_inputs(&self) {
        self.commands.send_replace(Command::SendInputs);
    }

    /// Runs until every client has the tick that was sent last, or a later one.
    pub async fn catch_up(&mut self, driver: &mut Driver) -> Result<()> {
        let tick = driver.tick();
        driver
            .run_until("the clients' frames", async |_| {
                if let Some(ended) = self.clients.try_join_next() {
                    bail!("viewer {} left early", ended??.viewer);
                }
                let has_it =
                    |log: &Arrivals| log.lock().last().is_some_and(|last| last.tick >= tick);
                Ok(self.arrivals.iter().all(has_it))
            })
            .await
    }

    /// Returns each viewer's arrivals of these ticks.
    pub fn arrivals(&self, ticks: &Range<u64>) -> Vec<Vec<Arrival>> {
        let is_wanted = |arrival: &Arrival| ticks.contains(&arrival.tick);
        let wanted = |log: &Arrivals| log.lock().iter().copied().filter(is_wanted).collect();
        self.arrivals.iter().map(wanted).collect()
    }

    /// Fails unless each client holds what was published, and the game has all of their inputs.
    pub async fn leave(self, driver: &mut Driver) -> Result<()> {
        self.commands.send_replace(Command::Leave);
        let clients = timeout(DEADLINE, self.clients.join_all()).await.context("no last frame")?;
        let mut clients = clients.into_iter().collect::<Result<Vec<_>>>()?;
        let inputs = self.earlier_inputs + clients.iter().map(|it| it.inputs_sent).sum::<u64>();
        let has_inputs = async |driver: &Driver| Ok(driver.shared.lock().inputs_received == inputs);
        driver.run_until("the inputs", has_inputs).await?;

        clients.sort_by_key(|client| client.tick);
        for client in clients {
            while driver.oracle_tick < client.tick {
                driver.oracle_tick = driver.oracle.next_tick().number;
            }
            let wrong = || format!("viewer {} is wrong at tick {}", client.viewer, client.tick);
            client.check(driver).with_context(wrong)?;
        }
        Ok(())
    }
}

struct TimedClient {
    viewer: u64,
    connection: Connection,
    tick: u64,
    inputs_sent: u64,
}

impl TimedClient {
    async fn run(
        mut self,
        commands: watch::Receiver<Command>,
        arrivals: Arrivals,
        first_input: Instant,
        input_interval: Duration,
    ) -> Result<Self> {
        let mut input_due = interval_at(first_input, input_interval);
        input_due.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let command = || *commands.borrow();
        loop {
            let header = tokio::select! {
                snapshot = self.connection.next() => snapshot?.header,
                _ = input_due.tick(), if command() == Command::SendInputs => {
                    self.connection.send_input(&clock_micros().to_le_bytes(), None)?;
                    self.inputs_sent += 1;
                    continue;
                }
            };
            if header.synced && !header.more && !header.partial && header.tick > self.tick {
                self.tick = header.tick;
                let micros = clock_micros() - header.time_micros;
                arrivals.lock().push(Arrival { tick: header.tick, micros });
                if command() == Command::Leave {
                    return Ok(self);
                }
            }
        }
    }

    fn check(&self, driver: &Driver) -> Result<()> {
        let (replica, entities) = (self.connection.replica(), driver.oracle.entities());
        ensure!(
            driver.oracle_tick == self.tick,
            "it is behind a client that left before it joined"
        );
        let precision = self.connection.welcome().precision;
        for entity in replica.entities() {
            check_entity(entity, find_entity(entities, entity.id)?, precision)?;
        }
        let range = driver.oracle.world().classes[0].range();
        check_none_missing(replica, find_entity(entities, self.viewer)?, entities, range)
    }
}
