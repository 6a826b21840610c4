//! The core on a virtual clock.

use std::time::Duration;

use viewcast_core::{
    ConnectionId, DatagramPath, Declaration, EntityId, Error, Limits, Packing, Replicator, ViewerId,
};
use viewcast_proto::{self as proto, ExplainResponse, Rejection};

use crate::TestClient;
use crate::messages::*;

/// The viewer of most tests, and its avatar.
pub const ME: u64 = 0;

pub struct TestWorld {
    pub core: Replicator<TestClient>,
    pub now: Duration,
    /// The number of the last tick.
    pub number: u64,
    connections: u64,
}

impl TestWorld {
    /// A world with no tick yet, and nobody connected.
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

    pub fn connect(&mut self, viewer: u64) -> &mut TestClient {
        self.connect_on(viewer, None)
    }

    /// With a `path`, the client's link also carries datagrams.
    pub fn connect_on(&mut self, viewer: u64, path: Option<DatagramPath>) -> &mut TestClient {
        self.connections += 1;
        let welcome = self.core.declaration().welcome(viewer, self.connections);
        let mut client = TestClient::new(&welcome.into());
        client.path = path;
        self.core.connect(ViewerId(viewer), ConnectionId(self.connections), client, self.now);
        self.client(viewer)
    }

    pub fn client(&mut self, viewer: u64) -> &mut TestClient {
        self.core.sink_mut(ViewerId(viewer)).expect("a connected viewer")
    }

    pub fn me(&mut self) -> &mut TestClient {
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
        assert_eq!(self.apply(changes(entities, []), Packing::Coalesce), Ok(vec![]));
    }

    #[track_caller]
    pub fn tick(
        &mut self,
        entities: impl IntoIterator<Item = EntityUpdate>,
        viewers: impl IntoIterator<Item = ViewerUpdate>,
    ) {
        self.publish(changes(entities, viewers));
    }

    #[track_caller]
    pub fn update(&mut self, entities: impl IntoIterator<Item = EntityUpdate>) {
        self.tick(entities, []);
    }

    /// Lets a new publisher take over, with the same declaration.
    pub fn reopen(&mut self) {
        self.core.reopen(self.core.declaration().clone(), self.now);
    }

    /// Applies ticks in which nothing changes.
    pub fn wait(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.publish(Tick::default()));
    }

    /// Lets time pass without ticks, until the core has nothing more to send.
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
