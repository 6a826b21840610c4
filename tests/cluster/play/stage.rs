//! The game server, and what it shares with its players.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};
use tonic::{Status, Streaming};
use viewcast_sim::reference::Reference;

use super::heist::{Heist, declaration};
use super::witness::{History, Moment};
use super::{ledger::Ledger, player::Player};
use crate::harness::{publish_response::Response, *};

/// More than the game makes in any test.
const UNSENT_TICKS: usize = 4096;

pub type Shared = Arc<Mutex<Stage>>;

pub struct Stage {
    pub players: Vec<Player>,
    pub ledger: Ledger,
    /// How each stream has ended.
    pub stream_ends: Vec<Option<Status>>,
    heist: Heist,
    pub history: History,
    pub requests: Option<mpsc::Sender<PublishRequest>>,
    pub is_ticking: bool,
    /// Changes what the relay is sent, behind the model's back.
    pub sabotage: fn(&mut Tick),
}

impl Stage {
    pub fn new(players: Vec<Player>) -> Self {
        let world = Reference::new(&declaration()).unwrap();
        Self {
            players,
            ledger: Ledger::default(),
            stream_ends: Vec::new(),
            heist: Heist::new(),
            history: [(0, Moment { world, stream: 0, is_applied: false })].into(),
            requests: None,
            is_ticking: true,
            sabotage: |_| {},
        }
    }

    pub fn tick(&self) -> u64 {
        *self.history.last_key_value().unwrap().0
    }

    /// The game goes on whether or not it has a stream.
    fn step(&mut self) -> Result<()> {
        let (last, stream) = (self.history.last_key_value().unwrap().1, self.ledger.streams());
        let mut tick = self.heist.step();
        if last.stream != stream {
            tick = self.heist.full_tick();
        }
        for update in &mut tick.viewers {
            let latest = self.ledger.latest(update.id).filter(|&(_, sequence)| sequence > 0);
            update.input_ack = latest.map(|(connection, sequence)| InputAck {
                sequence,
                state: connection.to_le_bytes().to_vec().into(),
                connection: Some(connection),
            });
        }
        let world = last.world.after(&tick)?;
        self.history.insert(tick.number, Moment { world, stream, is_applied: false });
        (self.sabotage)(&mut tick);
        // If the stream has ended, `listen` notes why.
        if let Some(requests) = &self.requests {
            let _ = requests.try_send(tick_request(tick));
        }
        Ok(())
    }
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "tick {}, streams {:?}\n{:?}", self.tick(), self.stream_ends, self.ledger)?;
        self.players.iter().try_for_each(|player| writeln!(f, "{player:?}"))
    }
}

type Stream = (mpsc::Sender<PublishRequest>, Streaming<PublishResponse>, Opened);

pub async fn open(relay: &Relay) -> Result<Stream, Status> {
    let (requests, unsent) = mpsc::channel(UNSENT_TICKS);
    requests.try_send(open_request(declaration())).unwrap();
    let mut responses = relay.rpc().publish(receiver_stream(unsent)).await?.into_inner();
    match responses.message().await?.and_then(|message| message.response) {
        Some(Response::Opened(opened)) => Ok((requests, responses, opened)),
        other => panic!("{other:?} came before Opened"),
    }
}

pub async fn keep_ticking(shared: Shared) -> Result<()> {
    let mut clock = interval(Duration::from_secs(1).div_f64(declaration().tick_rate));
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while shared.lock().is_ticking {
        shared.lock().step()?;
        clock.tick().await;
    }
    Ok(())
}

pub async fn listen(
    shared: &Shared,
    stream: usize,
    responses: &mut Streaming<PublishResponse>,
) -> Result<()> {
    loop {
        let message = responses.message().await;
        let mut stage = shared.lock();
        match message.map(|message| message.and_then(|it| it.response)) {
            Ok(Some(Response::Applied(TickApplied { number, rejections }))) => {
                ensure!(rejections.is_empty(), "the relay refused {rejections:?}");
                stage.history.entry(number).and_modify(|moment| moment.is_applied = true);
            }
            Ok(Some(Response::Activity(activity))) => {
                for event in &activity.events {
                    let noted = stage.ledger.note(stream, event);
                    noted.with_context(|| format!("on stream {stream}, {event:?}"))?;
                }
            }
            Ok(Some(Response::Opened(_))) => return Err(anyhow!("a second Opened")),
            end => {
                stage.stream_ends[stream - 1] = Some(end.err().unwrap_or(Status::ok("")));
                return Ok(());
            }
        }
    }
}
