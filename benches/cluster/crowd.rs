//! Clients of the Rust SDK, on WebSocket. Each decodes every frame, and is checked when it leaves.

use std::{ops::Range, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio::{sync::watch, task::JoinSet};
use viewcast_client::Connection;
use viewcast_proto::IssueTokenRequest;
use viewcast_workload::published::{check_entity, check_none_missing, find_entity};

use crate::game::{Game, clock_micros};
use crate::{PATIENCE, nodes::Relay};

const JOINS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Order {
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
    orders: watch::Sender<Order>,
    arrivals: Vec<Arrivals>,
    clients: JoinSet<Result<Client>>,
    earlier_inputs: u64,
}

impl Crowd {
    /// Viewer `i` joins at `relays[i]`.
    pub async fn join(game: &Game, relays: &[&Relay], input_interval: Duration) -> Result<Self> {
        let (orders, world) = (watch::Sender::new(Order::Watch), game.truth.world().name);
        let joins = stream::iter((0..).zip(relays)).map(|(viewer, relay)| {
            let world = world.clone();
            async move {
                let request = IssueTokenRequest { world, viewer, lifetime_seconds: None };
                let token = relay.control.clone().issue_token(request).await?.into_inner().token;
                let connection = Connection::connect(&relay.clients_url, &token).await?;
                anyhow::Ok(Client { viewer, connection, tick: 0, inputs_sent: 0 })
            }
        });
        let mut joins = joins.buffered(JOINS_AT_ONCE);
        let (mut arrivals, mut clients) = (Vec::new(), JoinSet::new());
        let start = Instant::now();
        while let Some(client) = joins.try_next().await.context("cannot join")? {
            // Players are not in step.
            let phase = input_interval.mul_f64(client.viewer as f64 / relays.len() as f64);
            let log = arrivals.push_mut(Arrivals::default()).clone();
            clients.spawn(client.run(orders.subscribe(), log, start + phase, input_interval));
        }
        let earlier_inputs = game.desk.lock().inputs_received;
        Ok(Self { orders, arrivals, clients, earlier_inputs })
    }

    pub fn send_inputs(&self) {
        self.orders.send_replace(Order::SendInputs);
    }

    /// Plays on until every client has the tick that was sent last, or a later one.
    pub async fn catch_up(&mut self, game: &mut Game) -> Result<()> {
        let tick = game.tick();
        game.play_until("the clients' frames", async |_| {
            if let Some(ended) = self.clients.try_join_next() {
                bail!("viewer {} left early", ended??.viewer);
            }
            let has_it = |log: &Arrivals| log.lock().last().is_some_and(|last| last.tick >= tick);
            Ok(self.arrivals.iter().all(has_it))
        })
        .await
    }

    /// By viewer.
    pub fn arrivals(&self, ticks: &Range<u64>) -> Vec<Vec<Arrival>> {
        let is_wanted = |arrival: &Arrival| ticks.contains(&arrival.tick);
        let wanted = |log: &Arrivals| log.lock().iter().copied().filter(is_wanted).collect();
        self.arrivals.iter().map(wanted).collect()
    }

    /// Fails unless each client holds what was published, and the game has all of their inputs.
    pub async fn leave(self, game: &mut Game) -> Result<()> {
        self.orders.send_replace(Order::Leave);
        let clients = timeout(PATIENCE, self.clients.join_all()).await.context("no last frame")?;
        let mut clients = clients.into_iter().collect::<Result<Vec<_>>>()?;
        let inputs = self.earlier_inputs + clients.iter().map(|it| it.inputs_sent).sum::<u64>();
        let has_inputs = async |game: &Game| Ok(game.desk.lock().inputs_received == inputs);
        game.play_until("the inputs", has_inputs).await?;

        clients.sort_by_key(|client| client.tick);
        for client in clients {
            while game.truth_tick < client.tick {
                game.truth_tick = game.truth.next_tick().number;
            }
            let wrong = || format!("viewer {} is wrong at tick {}", client.viewer, client.tick);
            client.check(game).with_context(wrong)?;
        }
        Ok(())
    }
}

struct Client {
    viewer: u64,
    connection: Connection,
    tick: u64,
    inputs_sent: u64,
}

impl Client {
    async fn run(
        mut self,
        orders: watch::Receiver<Order>,
        arrivals: Arrivals,
        first_input: Instant,
        input_interval: Duration,
    ) -> Result<Self> {
        let mut input_due = interval_at(first_input, input_interval);
        input_due.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let order = || *orders.borrow();
        loop {
            let header = tokio::select! {
                snapshot = self.connection.next() => snapshot?.header,
                _ = input_due.tick(), if order() == Order::SendInputs => {
                    self.connection.send_input(&clock_micros().to_le_bytes(), None)?;
                    self.inputs_sent += 1;
                    continue;
                }
            };
            if header.synced && !header.more && !header.partial && header.tick > self.tick {
                self.tick = header.tick;
                let micros = clock_micros() - header.time_micros;
                arrivals.lock().push(Arrival { tick: header.tick, micros });
                if order() == Order::Leave {
                    return Ok(self);
                }
            }
        }
    }

    fn check(&self, game: &Game) -> Result<()> {
        let (replica, entities) = (self.connection.replica(), game.truth.entities());
        ensure!(game.truth_tick == self.tick, "it is behind a client that left before it joined");
        let precision = self.connection.welcome().precision;
        for entity in replica.entities() {
            check_entity(entity, find_entity(entities, entity.id)?, precision)?;
        }
        let range = game.truth.world().classes[0].range();
        check_none_missing(replica, find_entity(entities, self.viewer)?, entities, range)
    }
}
