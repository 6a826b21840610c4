//! A game server's ticks, retunes and restarts against the real core, with clients connected.
//!
//! Beside panics, it finds a frame that a replica refuses, a refused tick that had an effect, a
//! world that never comes to rest, and a client that ends up unlike one that has just joined.

#![no_main]

mod client;
mod declaration;
mod tick;

use std::time::Duration;

use viewcast_core::{Declaration, Limits, Replicator, Packing, ConnectionId, EntityId, ViewerId};
use viewcast_fuzz::Draw;
use viewcast_proto::{GetNearestViewersRequest, Tick, UpdateWorldRequest, World};

use client::Client;
use declaration::CLASSES;
use tick::{entity_id, viewer_id};

/// Long enough to pay off any debt at one byte a second.
const AGE: Duration = Duration::from_secs(1 << 26);
const MAX_IDLE_CALLS: usize = 1_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let draw = &mut Draw::new(bytes);
    let Some(mut game) = Game::open(draw) else { return };
    while !draw.is_spent() {
        game.play(draw);
    }
    game.compare_with_newcomers();
});

struct Game {
    world: Replicator<Client>,
    now: Duration,
    number: u64,
    connections: u64,
}

impl Game {
    fn open(draw: &mut Draw) -> Option<Self> {
        let declaration = Declaration::new(&declaration::world(draw)).ok()?;
        let mut limits = Limits::default();
        (limits.entities, limits.viewers, limits.payload_bytes) = (14, 4, tick::PAYLOAD_BYTES);
        limits.backlog_bytes = draw.pick(&[limits.backlog_bytes, 30]);
        limits.rank_work = draw.pick(&[limits.rank_work, 1, 10]);
        let world = Replicator::new(declaration, limits);
        let mut game = Self { world, now: Duration::ZERO, number: 0, connections: 0 };
        game.connect(0, false);
        if !draw.one_in(8) {
            game.apply(&[tick::populated()], Packing::Now);
        }
        game.connect(1, true);
        Some(game)
    }

    fn play(&mut self, draw: &mut Draw) {
        match draw.below(16) {
            0..7 => self.tick(draw, Packing::Now),
            7 | 8 => self.tick(draw, Packing::Coalesce),
            9 => self.connect(viewer_id(draw), draw.any()),
            10 => drop(self.world.disconnect(ViewerId(viewer_id(draw)), ConnectionId(draw.small(8)))),
            11 => {
                if let Some(client) = self.world.sink_mut(ViewerId(viewer_id(draw))) {
                    client.disturb(draw);
                }
            }
            12 => self.pause(draw.pick(&[1, 50, 1_000, 3_600_000].map(Duration::from_millis))),
            13 => {
                let (world, policy) = (String::new(), draw.maybe(declaration::policy));
                let id = draw.usually(&CLASSES);
                let classes = draw.up_to(1, |draw| declaration::class(draw, id));
                let _ = self.world.retune(&UpdateWorldRequest { world, classes, policy }, self.now);
            }
            14 => self.change_publisher(draw),
            _ => {
                let _ = self.world.explain(ViewerId(viewer_id(draw)), EntityId(entity_id(draw)));
                self.world.nearest_viewers(&GetNearestViewersRequest {
                    world: String::new(),
                    entities: draw.up_to(2, entity_id),
                    within: draw.maybe(declaration::distance),
                });
            }
        }
    }

    fn tick(&mut self, draw: &mut Draw, packing: Packing) {
        self.number = self.number.wrapping_add(draw.usually(&[1, 1, 1, 1, 2, 1 << 32]));
        let mut parts = vec![tick::part(draw, self.number)];
        if draw.one_in(8) {
            parts[0].more = true;
            let number = draw.usually(&[self.number]);
            parts.push(tick::part(draw, number));
        }
        self.apply(&parts, packing);
    }

    fn apply(&mut self, parts: &[Tick], packing: Packing) {
        let traces = |world: &Replicator<Client>| {
            let frames: u64 = world.sinks().map(|(.., client)| client.frames).sum();
            (frames, world.entity_count(), world.viewer_count(), world.connection_count())
        };
        self.now += self.world.declaration().tick_interval();
        let before = traces(&self.world);
        if let Err(error) = self.world.apply(parts, self.now, packing) {
            assert_eq!(traces(&self.world), before, "a refused tick had an effect: {error}");
        }
    }

    fn connect(&mut self, viewer: u64, has_datagrams: bool) {
        self.connections += 1;
        let welcome = self.world.declaration().welcome(viewer, self.connections);
        let client = Client::new(&welcome.into(), has_datagrams);
        self.world.connect(ViewerId(viewer), ConnectionId(self.connections), client, self.now);
    }

    fn change_publisher(&mut self, draw: &mut Draw) {
        let policy = draw.maybe(declaration::policy);
        let world = World { policy, ..self.world.declaration().to_proto() };
        let Ok(declaration) = Declaration::new(&world) else { return };
        self.world.reopen(declaration, self.now);
        self.number = draw.usually(&[0, self.number, u64::MAX - 2]);
        if !draw.one_in(4) {
            let parts = [Tick { number: self.number, more: true, ..tick::populated() }];
            self.apply(&[&parts[..], &[tick::part(draw, self.number)]].concat(), Packing::Now);
        }
    }

    fn pause(&mut self, time: Duration) {
        self.now += time;
        if self.world.idle_at().is_some_and(|at| at <= self.now) {
            self.world.idle(self.now);
        }
    }

    fn come_to_rest(&mut self) {
        for _ in 0..MAX_IDLE_CALLS {
            if self.world.idle_at().is_none() {
                return;
            }
            self.pause(AGE);
        }
        panic!("the world never comes to rest");
    }

    /// Views may differ by hysteresis, but not in the values of an entity that both hold.
    fn compare_with_newcomers(mut self) {
        let viewers: Vec<u64> = self.world.sinks().map(|(viewer, ..)| viewer.0).collect();
        for &viewer in &viewers {
            self.client(viewer).heal();
        }
        self.come_to_rest();
        for viewer in viewers {
            let veteran = self.client(viewer).replica.clone();
            for entity in veteran.entities() {
                let explained = self.world.explain(ViewerId(viewer), EntityId(entity.id));
                assert!(explained.is_ok_and(|it| it.visible), "{viewer} still holds {entity:?}");
            }
            self.connect(viewer, false);
            self.come_to_rest();
            let newcomer = &self.client(viewer).replica;
            let [old, new] = [&veteran, newcomer].map(|it| it.avatar().map(|avatar| avatar.id));
            assert_eq!(old, new, "the avatar of viewer {viewer}");
            for old in veteran.entities() {
                let Some(new) = newcomer.get(old.id) else { continue };
                // No record takes a position away, so one that an entity has lost stays behind.
                let mut new = new.clone();
                (new.position, new.interval_ticks) =
                    (new.position.or(old.position), old.interval_ticks);
                assert_eq!(old, &new, "viewer {viewer} has stayed wrong");
            }
        }
    }

    fn client(&mut self, viewer: u64) -> &mut Client {
        self.world.sink_mut(ViewerId(viewer)).expect("it is connected")
    }
}
