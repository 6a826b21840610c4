//! Each process's CPU time per tick, as clients, inputs and declared viewers are added.
//!
//! The lone relay gets the same ticks at the same moments. While it has no client it is the
//! control: whatever a busy machine does to the owner's time, it does to that relay's too.

use std::{array, ops::Range, time::Duration};

use anyhow::{Result, ensure};
use viewcast_testkit::relay::{Relay, Vec3, ViewerSetters, viewer};
use viewcast_workload::Workload;

use crate::nodes::Nodes;
use crate::report::{RANGE, Table};
use crate::{Args, crowd::Crowd, driver::Driver};

const INPUT_INTERVAL: Duration = Duration::from_millis(100);
const WARM_UP_TICKS: u64 = 10;
/// The default of `limits.world.viewers`.
const MOST_VIEWERS: u64 = 100_000;

pub async fn measure(args: &Args, nodes: &Nodes, workload: Workload) -> Result<()> {
    let driver = Driver::start(workload, &[&nodes.owner, &nodes.lone]).await?;
    let mut bench = Bench { nodes, driver, ticks: args.ticks, table: Table::new("cpu") };
    for round in 1..=args.rounds {
        for &clients in &args.clients {
            eprintln!("cpu: round {round} of {}, {clients} client(s)", args.rounds);
            bench.on_followers(clients).await?;
            bench.on_the_lone_relay(clients).await?;
        }
    }
    // The declared viewers come last, since the memory that they take might slow later turns.
    for round in 1..=args.rounds {
        eprintln!("cpu: round {round} of {}, declared viewers", args.rounds);
        bench.declared_viewers().await?;
    }
    bench.table.print(RANGE, args.json);
    Ok(())
}

struct Bench<'a> {
    nodes: &'a Nodes,
    driver: Driver,
    ticks: u64,
    table: Table,
}

/// What one tick used, on average over a turn.
#[derive(Clone, Copy)]
struct Usage {
    owner_ms: f64,
    followers_ms: f64,
    nats_ms: f64,
    lone_ms: f64,
    log_bytes: f64,
    inputs: f64,
    acks: f64,
}

impl Bench<'_> {
    async fn on_followers(&mut self, clients: u64) -> Result<()> {
        let places: Vec<_> = self.nodes.followers.iter().cycle().take(clients as usize).collect();
        let mut crowd = Crowd::join(&self.driver, &places, INPUT_INTERVAL).await?;
        let row = format!("{clients} on followers");
        let watching = self.cluster_turn(&row, &mut crowd).await?;

        // One client's inputs are lost in the noise.
        if clients > 1 {
            crowd.send_inputs();
            let row = format!("{row}, with inputs");
            let sending = self.cluster_turn(&row, &mut crowd).await?;
            let micros = 1e3 * sending.owner_ms_over(&watching) / sending.inputs;
            self.table.add(&row, [("inputs", sending.inputs), ("owner_us_per_input", micros)]);

            self.driver.shared.lock().is_acking = true;
            let row = format!("{row} and acks");
            let acking = self.cluster_turn(&row, &mut crowd).await?;
            let bytes = (acking.log_bytes - sending.log_bytes) / acking.acks;
            self.table.add(&row, [("acks", acking.acks), ("log_bytes_per_ack", bytes)]);
            self.driver.shared.lock().is_acking = false;
        }
        crowd.leave(&mut self.driver).await
    }

    async fn on_the_lone_relay(&mut self, clients: u64) -> Result<()> {
        let places = vec![&self.nodes.lone; clients as usize];
        let mut crowd = Crowd::join(&self.driver, &places, INPUT_INTERVAL).await?;
        let row = format!("{clients} on the lone relay");
        let usage = self.turn(&row, &mut crowd).await?;
        self.table.add(&row, [("lone_ms", usage.lone_ms)]);
        crowd.leave(&mut self.driver).await
    }

    async fn declared_viewers(&mut self) -> Result<()> {
        let [first, second] = &self.nodes.followers;
        let mut crowd = Crowd::join(&self.driver, &[first, second], INPUT_INTERVAL).await?;
        let usual = self.driver.oracle.viewers().end;
        for declared in [MOST_VIEWERS, usual] {
            let update = |id| match declared == usual {
                true => viewer(id).removed(),
                false => viewer(id).look_from(Vec3::default(), 0),
            };
            self.driver.shared.lock().viewer_updates.extend((usual..MOST_VIEWERS).map(update));
            let has_them = async |_: &Driver| Ok(first.metric("viewers").await == declared as f64);
            self.driver.run_until("the viewers", has_them).await?;
            self.cluster_turn(&format!("2 on followers, {declared} declared"), &mut crowd).await?;
        }
        crowd.leave(&mut self.driver).await
    }

    async fn cluster_turn(&mut self, row: &str, crowd: &mut Crowd) -> Result<Usage> {
        let usage = self.turn(row, crowd).await?;
        let frames = self.nodes.owner.metric("frames_total").await;
        ensure!(frames == 0.0, "the owner served a client itself");
        let figures = [
            ("owner_ms", usage.owner_ms),
            ("control_ms", usage.lone_ms),
            ("owner_over_control", usage.owner_ms / usage.lone_ms),
            ("followers_ms", usage.followers_ms),
            ("nats_ms", usage.nats_ms),
            ("log_bytes", usage.log_bytes),
        ];
        self.table.add(row, figures);
        Ok(usage)
    }

    async fn turn(&mut self, row: &str, crowd: &mut Crowd) -> Result<Usage> {
        crowd.catch_up(&mut self.driver).await?;
        self.driver.run_for(WARM_UP_TICKS).await?;
        let (first, before) = (self.driver.tick(), self.totals().await?);
        self.driver.run_for(self.ticks).await?;
        let (ticks, after) = (first..self.driver.tick(), self.totals().await?);
        crowd.catch_up(&mut self.driver).await?;

        let arrivals = crowd.arrivals(&ticks);
        let received: usize = arrivals.iter().map(Vec::len).sum();
        let share = received as f64 / arrivals.len() as f64 / length(&ticks);
        self.table.add(row, [("frames_received_percent", 100.0 * share)]);
        let [owner_ms, followers_ms, nats_ms, lone_ms, log_bytes, inputs, acks] =
            array::from_fn(|index| (after[index] - before[index]) / length(&ticks));
        Ok(Usage { owner_ms, followers_ms, nats_ms, lone_ms, log_bytes, inputs, acks })
    }

    /// Returns the running totals, in the order of the fields of [`Usage`].
    async fn totals(&self) -> Result<[f64; 7]> {
        let Nodes { owner, followers: [first, second], lone, .. } = self.nodes;
        let read = async |relay: &Relay| {
            let names = ["process_cpu_seconds_total", "viewcast_cluster_log_sent_bytes_total"];
            let [seconds, bytes] = relay.scrape(names).await;
            (1e3 * seconds, bytes)
        };
        let ((owner, log_bytes), (first, _), (second, _), (lone, _)) =
            tokio::join!(read(owner), read(first), read(second), read(lone));
        let (nats, shared) = (1e3 * self.nodes.nats_cpu_seconds()?, self.driver.shared.lock());
        let (inputs, acks) = (shared.inputs_received as f64, shared.acks_sent as f64);
        Ok([owner, first + second, nats, lone, log_bytes, inputs, acks])
    }
}

impl Usage {
    /// How much more the owner took than it would have in the `other` turn at this turn's speed.
    fn owner_ms_over(&self, other: &Self) -> f64 {
        self.owner_ms - other.owner_ms * self.lone_ms / other.lone_ms
    }
}

fn length(ticks: &Range<u64>) -> f64 {
    (ticks.end - ticks.start) as f64
}
