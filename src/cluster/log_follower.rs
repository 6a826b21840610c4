//! Keeps a follower's copy of a world equal to its owner's: by the log, or else by fetching the state.

use std::{sync::Arc, time::Duration};

use prost::Message;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use viewcast_core::{Declaration, History};
use viewcast_proto::cluster::{
    self as proto, Admitted, Entry, Fetch, Snapshot, entry::Change, snapshot::Content,
};
use viewcast_proto::{PublishRequest, Tick, publish_request::Request};

use super::lease::{Lease, Standing};
use super::log::{Reader, Received};
use super::{Cluster, compute, decode, rpc::topic, unknown};
use crate::clock::{now, unix_micros};
use crate::worlds::actor::{Command, QueuedTick, WorldActor};
use crate::worlds::{Error, WorldHandle, publisher::PublisherSession, sessions::Route};

/// A decoded tick takes about this many times its encoded bytes.
const DECODED_SIZE: usize = 8;
/// A log that has missed this many heartbeats may have another owner.
const SILENT_HEARTBEATS: u32 = 4;

pub(super) struct LogFollower<'a> {
    cluster: &'a Cluster,
    world: &'a WorldHandle,
    /// It stands where a publisher would.
    tenure: &'a Arc<PublisherSession>,
    name: proto::Follower,
    /// Tells the reporter where to report.
    owner: watch::Sender<Option<Lease>>,
    log: &'a mut Reader,
    memory: Arc<Semaphore>,
    /// `None` until the first fetch.
    position: Option<Position>,
    /// The newest that the bucket has been asked about.
    newest_epoch: u64,
    /// When an owner was last heard from, and NATS.
    heard_at: Duration,
    reached_at: Duration,
    /// For each answer to a fetch.
    patience: Duration,
}

/// How far the copy has come in a log.
#[derive(Clone, Copy)]
struct Position {
    term: u64,
    sequence: u64,
    /// The copy was the owner's state at `sequence`. If not, only its declaration was.
    is_exact: bool,
    /// The log cannot be applied until the state is fetched.
    is_broken: bool,
    fetched_at: Duration,
}

impl<'a> LogFollower<'a> {
    pub fn new(
        cluster: &'a Cluster,
        world: &'a WorldHandle,
        tenure: &'a Arc<PublisherSession>,
        name: proto::Follower,
        owner: watch::Sender<Option<Lease>>,
        log: &'a mut Reader,
    ) -> Self {
        let memory = Arc::new(Semaphore::new(world.runtime.limits.queued_tick_bytes as usize));
        let (position, newest_epoch, heard_at, reached_at) = (None, 0, now(), now());
        Self {
            cluster,
            world,
            tenure,
            name,
            owner,
            log,
            memory,
            position,
            newest_epoch,
            heard_at,
            reached_at,
            patience: cluster.pace.patience,
        }
    }

    /// The error is why the copy must close.
    pub async fn run(mut self) -> Result<std::convert::Infallible, Error> {
        let Self { cluster, world, .. } = self;
        loop {
            let standing = cluster.leases.read(&world.name).await;
            let is_new = !world.is_declared();
            let mut failure = Error::NoWorld(world.name.clone());
            match standing {
                // Its clients had better try another node.
                Err(error) if is_new || now() > self.reached_at + cluster.pace.lease => {
                    return Err(error);
                }
                Err(_) => {}
                // This node's own lease is one that it has just taken, or has given up.
                Ok(Standing::Held(lease)) if lease.node != cluster.bus.node => {
                    lease.check_version(&world.name)?;
                    match self.catch_up(lease).await {
                        Ok(()) => {}
                        Err(error @ Error::Refused(_)) => return Err(error),
                        Err(error) if is_new && lease.has_run_out => {
                            return Err(lease.explain(&world.name, error));
                        }
                        Err(error) => failure = error,
                    }
                    self.reached_at = now();
                }
                Ok(_) if is_new => return Err(failure),
                Ok(Standing::Deleted) => return Err(Error::Deleted),
                Ok(_) => self.reached_at = now(),
            }
            let unheard = now().saturating_sub(self.heard_at);
            if unheard > cluster.pace.lease && is_new {
                return Err(failure);
            }
            if unheard > cluster.pace.lease.max(world.runtime.timeouts.abandoned_world) {
                return Err(Error::Abandoned);
            }
            match self.position_in_log() {
                Some(position) => self.read(position).await?,
                None => sleep(cluster.pace.retry).await,
            }
        }
    }

    /// `None` if the present owner's log cannot carry the copy on.
    fn position_in_log(&self) -> Option<Position> {
        let term = self.owner.borrow().map(|owner| owner.term);
        self.position.filter(|position| !position.is_broken && Some(position.term) == term)
    }

    /// Turns to this owner, and fetches its state if need be.
    async fn catch_up(&mut self, lease: Lease) -> Result<(), Error> {
        self.newest_epoch = lease.epoch;
        let is_other = |owner: &mut Option<Lease>| {
            owner.replace(lease).is_none_or(|old| old.term != lease.term)
        };
        if self.owner.send_if_modified(is_other) {
            self.patience = self.cluster.pace.patience;
        } else if self.position_in_log().is_some() {
            return Ok(());
        } else if let Some(position) = self.position.filter(|position| position.term == lease.term)
        {
            // An export holds up the owner's ticks, so a log full of gaps must not cause a run of them.
            sleep((position.fetched_at + self.cluster.pace.heartbeat).saturating_sub(now())).await;
        }
        let snapshot = self.fetch(lease).await?;
        self.adopt(lease, snapshot).await
    }

    async fn fetch(&mut self, Lease { node, term, .. }: Lease) -> Result<Snapshot, Error> {
        let Self { cluster, world, .. } = *self;
        let seats = world.roster.lock().list_seats();
        let fetch = Fetch { world: world.name.clone(), term, follower: Some(self.name), seats };
        let fetching =
            cluster.bus.request((node, topic::FETCH), fetch.encode_to_vec().into(), self.patience);
        let superseded = async {
            loop {
                sleep(cluster.pace.heartbeat).await;
                if cluster.leases.read(&world.name).await.is_ok_and(|now| now.term() != Some(term))
                {
                    break Error::NoWorld(world.name.clone());
                }
            }
        };
        let started = now();
        let fetched = tokio::select! {
            fetched = fetching => fetched.map_err(Error::from),
            error = superseded => Err(error),
        };
        // The request may have been lost, or the world may take this long to export.
        if fetched.is_err() && now() >= started + self.patience {
            self.patience = (self.patience * 2).min(cluster.pace.lease * 2);
        }
        decode(fetched?).await
    }

    async fn adopt(
        &mut self,
        Lease { node, term, .. }: Lease,
        snapshot: Snapshot,
    ) -> Result<(), Error> {
        let (world, Snapshot { sequence, content, closed, unclaimed }) = (self.world, snapshot);
        // First, since their viewers' ids may be other players' by now.
        world.obey(&closed);
        world
            .roster
            .lock()
            .skip_admissions(Route { node, term, follower: self.name.id }, unclaimed);
        let is_same =
            self.position.is_some_and(|position| position.term == term && position.is_exact);
        let is_exact = match content.ok_or_else(|| unknown("what a snapshot holds"))? {
            Content::State(state) => {
                let history = if is_same { History::Same } else { History::Other };
                self.change(move |driver| driver.import(&state, history)).await.map(|()| true)?
            }
            Content::Untouched(untouched) => {
                let declaration = Declaration::new(&untouched.declaration.unwrap_or_default())?;
                let is_empty = self.change(move |driver| {
                    driver.follow_open(declaration);
                    Ok(driver.live.last_tick().is_none())
                });
                is_empty.await? && untouched.is_empty
            }
        };
        world.runtime.telemetry.cluster.resyncs.increment(1);
        self.position =
            Some(Position { term, sequence, is_exact, is_broken: false, fetched_at: now() });
        self.heard_at = now();
        Ok(())
    }

    /// Applies the log until it has a gap, falls silent, or has a rival.
    async fn read(&mut self, mut position: Position) -> Result<(), Error> {
        let silence = self.cluster.pace.heartbeat * SILENT_HEARTBEATS;
        let mut deadline = now() + silence;
        while !position.is_broken
            && let Ok(received) = timeout(deadline.saturating_sub(now()), self.log.next()).await
        {
            let is_newer = received.epoch > self.newest_epoch;
            self.newest_epoch = self.newest_epoch.max(received.epoch);
            if received.term != position.term {
                if is_newer || now() > deadline {
                    break;
                }
                continue;
            }
            (self.heard_at, self.reached_at) = (now(), now());
            // A copy that has fallen this far behind is better off skipping to the present.
            let is_stale =
                now() > received.arrived_at.max(position.fetched_at) + self.cluster.pace.patience;
            match received.sequence.saturating_sub(position.sequence) {
                0 => {}
                1 if received.entry.is_some() && !is_stale => {
                    position.sequence += 1;
                    position.is_broken = !self.apply(received, position.is_exact).await?;
                }
                _ => {
                    self.world.runtime.telemetry.cluster.gaps.increment(1);
                    position.is_broken = true;
                }
            }
            deadline = now() + silence;
        }
        self.position = Some(position);
        Ok(())
    }

    /// False if the entry is of no use without the owner's state.
    async fn apply(&mut self, received: Received, is_exact: bool) -> Result<bool, Error> {
        let data = received.entry.unwrap_or_default();
        let len = data.len();
        let Ok(Entry { written_unix_micros, change: Some(change) }) = Entry::decode(data) else {
            let error = unknown("an entry of the log");
            tracing::warn!(world = self.world.name, %error, "fetching the state instead");
            return Ok(false);
        };
        match change {
            Change::Tick(tick) => {
                let decoded =
                    compute(len, || tick.parts.into_iter().map(decode_part).collect()).await?;
                let (Some(parts), true) = (decoded, is_exact) else { return Ok(false) };
                self.submit(parts, len, received.arrived_at).await;
            }
            Change::Opened(declared) => {
                let declaration = Declaration::new(&declared)?;
                self.world.call(move |driver| driver.follow_open(declaration)).await?;
            }
            Change::Retuned(request) => {
                self.change(move |driver| driver.retune(request).map(drop)).await?
            }
            // These two change no copy, so they have no lag to record.
            Change::Admitted(admitted) => return self.seat(admitted).await.map(|()| true),
            Change::Closed(closure) => {
                self.world.obey(&[closure]);
                return Ok(true);
            }
            Change::Deleted(_) => return Err(Error::Deleted),
            Change::Abandoned(_) => return Err(Error::Abandoned),
        }
        let lag = Duration::from_micros(unix_micros().saturating_sub(written_unix_micros));
        self.world.runtime.telemetry.cluster.lag.record(lag);
        Ok(true)
    }

    /// After the ticks that are queued, since they may be about the viewer's last player.
    async fn seat(&self, Admitted { follower, seat }: Admitted) -> Result<(), Error> {
        match seat.filter(|_| follower == self.name.id) {
            Some(seat) => self.world.call(move |driver| driver.take_admitted(seat)).await,
            None => Ok(()),
        }
    }

    async fn submit(&self, parts: Vec<Tick>, len: usize, arrived_at: Duration) {
        let bytes = len
            .saturating_mul(DECODED_SIZE)
            .min(self.world.runtime.limits.queued_tick_bytes as usize);
        let Ok(_memory) = self.memory.clone().acquire_many_owned(bytes as u32).await else {
            return;
        };
        let (tenure, encoded) = (self.tenure.clone(), Vec::new());
        let tick = QueuedTick { tenure, parts, encoded, arrived_at, reply: None, _memory };
        let _ = self.world.commands.send(Command::Tick(tick)).await;
    }

    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut WorldActor) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.world.call(change).await?
    }
}

fn decode_part(part: bytes::Bytes) -> Option<Tick> {
    match PublishRequest::decode(part).ok()?.request? {
        Request::Tick(tick) => Some(tick),
        Request::Open(_) => None,
    }
}
