//! A world on a virtual clock, whose clients are real replicas.

use std::time::Duration;

use viewcast_client::{Change, Entity, Replica, Snapshot, Update};
use viewcast_core::{
    ConnectionId, Declaration, EntityId, Error, FrameSink, Limits, Packing, Replicator, ViewerId,
};
use viewcast_proto::{self as proto, Audience, ExplainResponse, Rejection};
use viewcast_wire::LeaveReason;

pub use crate::updates::*;

/// Block ids, by audience.
pub const PUBLIC: u32 = 0;
pub const TEAM: u32 = 1;
pub const OWNER: u32 = 2;

/// The viewer of most tests, and its avatar.
pub const ME: u64 = 0;
/// Ticks in the default pass interval at 20 Hz.
pub const PASS: usize = 10;

/// 20 Hz, with classes 0 and 1 at range 80 and class 2 seen from everywhere.
pub fn world() -> proto::World {
    let class = |id, everywhere| proto::ClassSpec {
        id,
        range: Some(80.0),
        everywhere,
        ..Default::default()
    };
    let block = |(id, audience): (u32, Audience)| proto::BlockSpec {
        id,
        name: String::new(),
        audience: audience.into(),
    };
    let blocks = [(PUBLIC, Audience::Everyone), (TEAM, Audience::Team), (OWNER, Audience::Owner)];
    proto::World {
        name: "test".into(),
        tick_rate: 20.0,
        classes: vec![class(0, false), class(1, false), class(2, true)],
        blocks: blocks.map(block).into(),
        ..Default::default()
    }
}

/// [`world`] after a change to its classes or policy.
pub fn tuned(tune: impl FnOnce(&mut [proto::ClassSpec], &mut proto::Policy)) -> proto::World {
    let mut world = world();
    tune(&mut world.classes, world.policy.insert(proto::Policy::default()));
    world
}

pub struct Client {
    pub replica: Replica,
    pub ready: bool,
    pub inputs: u64,
    /// Since they were last taken.
    pub snapshots: Vec<Snapshot>,
    pub bytes: Vec<u8>,
}

impl FrameSink for Client {
    fn is_ready(&mut self, _: Duration) -> bool {
        self.ready
    }

    fn inputs_received(&self) -> u64 {
        self.inputs
    }

    fn send(&mut self, pieces: &[&[u8]], _: u64, _: Duration) {
        let bytes = &pieces.concat();
        self.snapshots.push(self.replica.apply(bytes).expect("a frame that fits the replica"));
        self.bytes.extend_from_slice(bytes);
    }
}

/// A change with only what most tests care about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Got {
    Enter(u64),
    Update(u64),
    /// The entity, and the event's kind.
    Event(u64, u32),
    Message(u32),
    Removed(u64),
    OutOfView(u64),
    Missed,
}

impl Client {
    /// The ids that it holds, in order.
    pub fn ids(&self) -> Vec<u64> {
        let mut ids: Vec<_> = self.replica.entities().map(|entity| entity.id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn holds(&self, id: u64) -> bool {
        self.replica.get(id).is_some()
    }

    #[track_caller]
    pub fn entity(&self, id: u64) -> &Entity {
        self.replica.get(id).expect("a held entity")
    }

    #[track_caller]
    pub fn x(&self, id: u64) -> f64 {
        self.entity(id).position.expect("a position")[0]
    }

    #[track_caller]
    pub fn block(&self, id: u64, block: u32) -> Option<&str> {
        self.entity(id).blocks.get(&(block as u8)).map(|data| str::from_utf8(data).unwrap())
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        self.bytes.clear();
        self.snapshots.drain(..).flat_map(|snapshot| snapshot.changes).collect()
    }

    pub fn take(&mut self) -> Vec<Got> {
        let outline = |change| match change {
            Change::Enter(entity) => Got::Enter(entity.id),
            Change::Update(update) => Got::Update(update.id),
            Change::Event { id, kind, .. } => Got::Event(id, kind),
            Change::Message { kind, .. } => Got::Message(kind),
            Change::Leave { id, reason: LeaveReason::Removed, .. } => Got::Removed(id),
            Change::Leave { id, reason: LeaveReason::OutOfView, .. } => Got::OutOfView(id),
            Change::Missed => Got::Missed,
            _ => panic!("no test expects {change:?}"),
        };
        self.take_changes().into_iter().map(outline).collect()
    }

    /// As `take`, without the updates.
    pub fn take_news(&mut self) -> Vec<Got> {
        self.take().into_iter().filter(|got| !matches!(got, Got::Update(_))).collect()
    }

    pub fn take_updates(&mut self) -> Vec<Update> {
        let update = |change| if let Change::Update(update) = change { Some(update) } else { None };
        self.take_changes().into_iter().filter_map(update).collect()
    }
}

pub struct Game {
    pub core: Replicator<Client>,
    pub now: Duration,
    /// Of the last tick.
    pub number: u64,
    connections: u64,
}

impl Game {
    /// With no tick yet, and nobody connected.
    pub fn empty(world: &proto::World, limits: Limits) -> Self {
        let core = Replicator::new(Declaration::new(world).expect("a valid world"), limits);
        Self { core, now: Duration::ZERO, number: 0, connections: 0 }
    }

    /// [`ME`] stands at the origin among these entities, and has been sent its first view.
    pub fn new(world: &proto::World, entities: impl IntoIterator<Item = EntityUpdate>) -> Self {
        Self::limited(world, Limits::default(), entities)
    }

    pub fn limited(
        world: &proto::World,
        limits: Limits,
        entities: impl IntoIterator<Item = EntityUpdate>,
    ) -> Self {
        let mut game = Self::empty(world, limits);
        game.tick([at(ME, 0.0)].into_iter().chain(entities), [player(ME)]);
        game.connect(ME).take();
        game
    }

    pub fn connect(&mut self, viewer: u64) -> &mut Client {
        self.connections += 1;
        let replica =
            Replica::new(&self.core.declaration().welcome(viewer, self.connections).into());
        let client = Client { replica, ready: true, inputs: 0, snapshots: vec![], bytes: vec![] };
        self.core.connect(ViewerId(viewer), ConnectionId(self.connections), client, self.now);
        self.client(viewer)
    }

    pub fn client(&mut self, viewer: u64) -> &mut Client {
        self.core.sink_mut(ViewerId(viewer)).expect("a connected viewer")
    }

    pub fn me(&mut self) -> &mut Client {
        self.client(ME)
    }

    /// Gives the tick the next number, and applies it one interval after the last.
    pub fn apply(&mut self, tick: Tick, packing: Packing) -> Result<Vec<Rejection>, Error> {
        self.now += self.core.declaration().tick_interval();
        let tick = Tick { number: self.number + 1, ..tick };
        let applied = self.core.apply(&[tick], self.now, packing)?;
        self.number += 1;
        Ok(applied.rejections)
    }

    /// Applies a tick in which nothing may be rejected.
    #[track_caller]
    pub fn publish(&mut self, tick: Tick) {
        assert_eq!(self.apply(tick, Packing::Now), Ok(vec![]));
    }

    #[track_caller]
    pub fn coalesce(&mut self, entities: impl IntoIterator<Item = EntityUpdate>) {
        assert_eq!(self.apply(tick(entities, []), Packing::Coalesce), Ok(vec![]));
    }

    #[track_caller]
    pub fn tick(
        &mut self,
        entities: impl IntoIterator<Item = EntityUpdate>,
        viewers: impl IntoIterator<Item = ViewerUpdate>,
    ) {
        self.publish(tick(entities, viewers));
    }

    #[track_caller]
    pub fn update(&mut self, entities: impl IntoIterator<Item = EntityUpdate>) {
        self.tick(entities, []);
    }

    /// A new publisher takes over, with the same declaration.
    pub fn reopen(&mut self) {
        self.core.reopen(self.core.declaration().clone(), self.now);
    }

    /// Ticks in which nothing changes.
    pub fn wait(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.publish(Tick::default()));
    }

    /// Ticks stop, until the core owes nothing.
    pub fn pause(&mut self) {
        for _ in 0..10_000 {
            let Some(at) = self.core.idle_at() else { return };
            self.now = self.now.max(at);
            self.core.idle(self.now);
        }
        panic!("the core never stops asking for idle");
    }

    #[track_caller]
    pub fn explain(&self, entity: u64) -> ExplainResponse {
        self.core.explain(ViewerId(ME), EntityId(entity)).expect("a known viewer and entity")
    }
}
