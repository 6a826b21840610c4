//! The game server: it sends the same ticks to each of its relays, and times the inputs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{convert::Infallible, mem};

use anyhow::{Context, Result, bail, ensure};
use futures_util::stream;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tonic::Streaming;
use viewcast_proto::{publish_request::Request, publish_response::Response, *};
use viewcast_workload::Workload;

use crate::{PATIENCE, nodes::Relay};

/// What a predicting game might send back: a position, a velocity and some flags.
const ACK_STATE: [u8; 32] = [0; 32];

/// Ticks and inputs carry the time at which they were sent.
pub fn clock_micros() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_micros() as u64
}

#[derive(Default)]
pub struct Desk {
    /// They go out with the next tick.
    pub viewer_updates: Vec<ViewerUpdate>,
    /// Whether each tick acknowledges the inputs that came before it.
    pub is_acking: bool,
    pub acks_sent: u64,
    pub inputs_received: u64,
    /// By viewer.
    pub input_micros: HashMap<u64, Vec<u64>>,
    unacked: BTreeMap<u64, InputAck>,
}

pub struct Game {
    pub desk: Arc<Mutex<Desk>>,
    /// The same workload again, to check clients against.
    pub truth: Workload,
    pub truth_tick: u64,
    sent: watch::Receiver<u64>,
    tasks: JoinSet<Result<Infallible>>,
}

impl Game {
    pub async fn start(workload: Workload, relays: &[&Relay]) -> Result<Self> {
        let desk = Arc::<Mutex<Desk>>::default();
        let (mut streams, mut tasks) = (Vec::new(), JoinSet::new());
        for relay in relays {
            let (requests, mut unsent) = mpsc::channel(1);
            requests.send(Request::Open(Open { world: Some(workload.world()) })).await?;
            let wrap = |request| PublishRequest { request: Some(request) };
            let unsent = stream::poll_fn(move |cx| unsent.poll_recv(cx).map(|next| next.map(wrap)));
            let mut responses = relay.control.clone().publish(unsent).await?.into_inner();
            responses.message().await.context("cannot open the world")?;
            tasks.spawn(listen(responses, desk.clone()));
            streams.push(requests);
        }
        let (announce, sent) = watch::channel(0);
        tasks.spawn(publish(workload.clone(), streams, desk.clone(), announce));
        Ok(Self { desk, truth: workload, truth_tick: 0, sent, tasks })
    }

    /// The number of the last tick sent.
    pub fn tick(&self) -> u64 {
        *self.sent.borrow()
    }

    pub async fn play(&mut self, ticks: u64) -> Result<()> {
        for _ in 0..ticks {
            self.sent.mark_unchanged();
            tokio::select! {
                biased;
                Some(ended) = self.tasks.join_next() => match ended?? {},
                sent = timeout(PATIENCE, self.sent.changed()) => sent.context("a relay is stuck")??,
            }
        }
        Ok(())
    }

    pub async fn play_until(
        &mut self,
        what: &str,
        mut is_done: impl AsyncFnMut(&Self) -> Result<bool>,
    ) -> Result<()> {
        let started = Instant::now();
        while !is_done(self).await? {
            ensure!(started.elapsed() < PATIENCE, "timed out waiting for {what}");
            self.play(1).await?;
        }
        Ok(())
    }
}

async fn publish(
    mut workload: Workload,
    streams: Vec<mpsc::Sender<Request>>,
    desk: Arc<Mutex<Desk>>,
    announce: watch::Sender<u64>,
) -> Result<Infallible> {
    let mut due = interval(Duration::from_secs_f64(1.0 / workload.world().tick_rate));
    due.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        due.tick().await;
        let mut tick = workload.next_tick();
        tick.viewers.extend(desk.lock().take_updates());
        tick.time_micros = Some(clock_micros());
        for stream in &streams {
            // If the stream has ended, its responses say why.
            stream.send(Request::Tick(tick.clone())).await.ok();
        }
        announce.send_replace(tick.number);
    }
}

async fn listen(
    mut responses: Streaming<PublishResponse>,
    desk: Arc<Mutex<Desk>>,
) -> Result<Infallible> {
    let mut sequences = HashMap::new();
    while let Some(message) = responses.message().await.context("a relay cut off the world")? {
        let now = clock_micros();
        match message.response {
            Some(Response::Applied(TickApplied { number, rejections })) => {
                ensure!(rejections.is_empty(), "tick {number} was refused: {:?}", rejections[0]);
            }
            Some(Response::Activity(activity)) => {
                for ViewerEvent { viewer, connection, event } in activity.events {
                    let Some(viewer_event::Event::Input(input)) = event else { continue };
                    let last = sequences.insert(connection, input.sequence).unwrap_or(0);
                    ensure!(
                        input.sequence == last + 1,
                        "viewer {viewer}'s inputs are out of order"
                    );
                    let sent = u64::from_le_bytes(input.data[..].try_into()?);
                    desk.lock().take_input(viewer, connection, input.sequence, now - sent);
                }
            }
            _ => {}
        }
    }
    bail!("a relay ended the world's stream")
}

impl Desk {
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
