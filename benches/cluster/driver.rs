//! The game server: it sends the same ticks to each of its relays, and times the inputs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{convert::Infallible, mem};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, timeout};
use viewcast_testkit::relay::{publish_response::Response, *};
use viewcast_workload::Workload;

use crate::DEADLINE;

/// What a predicting game might send back: a position, a velocity and some flags.
const ACK_STATE: [u8; 32] = [0; 32];

/// Ticks and inputs carry the time at which they were sent.
pub fn clock_micros() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_micros() as u64
}

#[derive(Default)]
pub struct Shared {
    /// These updates go out with the next tick.
    pub viewer_updates: Vec<ViewerUpdate>,
    /// Whether each tick acknowledges the inputs that came before it.
    pub is_acking: bool,
    pub acks_sent: u64,
    pub inputs_received: u64,
    /// The latency of each input, by viewer.
    pub input_micros: HashMap<u64, Vec<u64>>,
    unacked: BTreeMap<u64, InputAck>,
}

pub struct Driver {
    pub shared: Arc<Mutex<Shared>>,
    /// The same workload again, to check clients against.
    pub oracle: Workload,
    pub oracle_tick: u64,
    sent: watch::Receiver<u64>,
    tasks: JoinSet<Result<Infallible>>,
}

impl Driver {
    pub async fn start(workload: Workload, relays: &[&Relay]) -> Result<Self> {
        let shared = Arc::<Mutex<Shared>>::default();
        let (mut streams, mut tasks) = (Vec::new(), JoinSet::new());
        for relay in relays {
            let publisher = relay.try_stream(1).await?.open(workload.world()).await;
            let publisher = publisher.context("cannot open the world")?;
            streams.extend(publisher.requests.clone());
            tasks.spawn(listen(publisher, shared.clone()));
        }
        let (announce, sent) = watch::channel(0);
        tasks.spawn(publish(workload.clone(), streams, shared.clone(), announce));
        Ok(Self { shared, oracle: workload, oracle_tick: 0, sent, tasks })
    }

    /// The number of the last tick sent.
    pub fn tick(&self) -> u64 {
        *self.sent.borrow()
    }

    pub async fn run_for(&mut self, ticks: u64) -> Result<()> {
        for _ in 0..ticks {
            self.sent.mark_unchanged();
            tokio::select! {
                biased;
                Some(ended) = self.tasks.join_next() => match ended?? {},
                sent = timeout(DEADLINE, self.sent.changed()) => sent.context("a relay is stuck")??,
            }
        }
        Ok(())
    }

    pub async fn run_until(
        &mut self,
        what: &str,
        mut is_done: impl AsyncFnMut(&Self) -> Result<bool>,
    ) -> Result<()> {
        let started = Instant::now();
        while !is_done(self).await? {
            ensure!(started.elapsed() < DEADLINE, "timed out waiting for {what}");
            self.run_for(1).await?;
        }
        Ok(())
    }
}

async fn publish(
    mut workload: Workload,
    streams: Vec<mpsc::Sender<PublishRequest>>,
    shared: Arc<Mutex<Shared>>,
    announce: watch::Sender<u64>,
) -> Result<Infallible> {
    let mut due = interval(Duration::from_secs_f64(1.0 / workload.world().tick_rate));
    due.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        due.tick().await;
        let mut tick = workload.next_tick();
        tick.viewers.extend(shared.lock().take_updates());
        tick.time_micros = Some(clock_micros());
        for stream in &streams {
            // If the stream has ended, its responses say why.
            stream.send(tick_request(tick.clone())).await.ok();
        }
        announce.send_replace(tick.number);
    }
}

async fn listen(mut publisher: Publisher, shared: Arc<Mutex<Shared>>) -> Result<Infallible> {
    let mut sequences = HashMap::new();
    while let Some(response) = publisher.response().await.context("a relay cut off the world")? {
        let now = clock_micros();
        match response {
            Response::Applied(TickApplied { number, rejections }) => {
                ensure!(rejections.is_empty(), "tick {number} was refused: {:?}", rejections[0]);
            }
            Response::Activity(activity) => {
                for ViewerEvent { viewer, connection, event } in activity.events {
                    let Some(viewer_event::Event::Input(input)) = event else { continue };
                    let last = sequences.insert(connection, input.sequence).unwrap_or(0);
                    ensure!(
                        input.sequence == last + 1,
                        "viewer {viewer}'s inputs are out of order"
                    );
                    let sent = u64::from_le_bytes(input.data[..].try_into()?);
                    shared.lock().take_input(viewer, connection, input.sequence, now - sent);
                }
            }
            Response::Opened(_) => bail!("a second Opened"),
        }
    }
    bail!("a relay ended the world's stream")
}

impl Shared {
    fn take_input(&mut self, viewer: u64, connection: u64, sequence: u64, micros: u64) {
        self.inputs_received += 1;
        self.input_micros.entry(viewer).or_default().push(micros);
        if self.is_acking {
            let state = Bytes::from_static(&ACK_STATE);
            self.unacked.insert(viewer, InputAck { sequence, state, connection: Some(connection) });
        }
    }

    fn take_updates(&mut self) -> Vec<ViewerUpdate> {
        self.acks_sent += self.unacked.len() as u64;
        let update = |(id, ack)| ViewerUpdate { id, input_ack: Some(ack), ..Default::default() };
        let acks = mem::take(&mut self.unacked).into_iter().map(update);
        self.viewer_updates.drain(..).chain(acks).collect()
    }
}
