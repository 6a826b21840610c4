//! A relay's messages against the decoder, and the replica and scene behind it.
//!
//! Beside panics, it finds a record that does not survive encoding again, a notice out of order,
//! a pose that is not finite, and a scene that ends up unlike its replica.

#![no_main]

mod generator;

use std::collections::BTreeSet;

use viewcast_client::{Notice, Scene, Welcome};
use viewcast_fuzz::Draw;
use viewcast_wire::{Datagram, Frame, Records, RelayMessage};

use generator::Generator;

/// With a precision coarser than any relay's, a coordinate may rightly overflow.
const COARSEST_PRECISION: f64 = 1e6;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(RelayMessage::Frame(frame)) = RelayMessage::decode(bytes) {
        check_round_trip(&frame);
    }
    let draw = &mut Draw::new(bytes);
    let (mut generator, mut checker) = (Generator::default(), SceneChecker::default());
    while !draw.is_spent() {
        match draw.below(8) {
            _ if !checker.is_connected => checker.receive(&generator.welcome(draw)),
            0..4 => checker.receive(&generator.frame(draw)),
            4 => checker.receive_datagram(&generator.datagram(draw)),
            _ => checker.draw(draw.pick(&[0.016, 0.05, 0.0, 0.3, 100.0])),
        }
    }
    checker.receive(&generator.last_frame(checker.latest_micros));
    checker.compare_with_replica();
});

fn check_round_trip(frame: &Frame<'_>) {
    for record in frame.records.clone().map_while(Result::ok) {
        let mut bytes = Vec::new();
        record.encode(&mut bytes);
        assert!(Records::new(&bytes).eq([Ok(record)]), "{record:?} comes back otherwise");
    }
}

#[derive(Default)]
struct SceneChecker {
    scene: Option<Scene>,
    is_connected: bool,
    may_overflow: bool,
    /// The largest coordinate so far, which rounding errors grow with.
    furthest: f64,
    /// The latest time in any message: what waits for it is not drawn before.
    latest_micros: u64,
    now: f64,
    /// The ids that have entered and not left, by the notices.
    shown: BTreeSet<u64>,
}

impl SceneChecker {
    fn receive(&mut self, message: &[u8]) {
        match (RelayMessage::decode(message), &mut self.scene) {
            (Ok(RelayMessage::Welcome(welcome)), scene) => {
                let welcome = Welcome::from(welcome);
                scene.iter_mut().for_each(|scene| scene.reconnect(&welcome));
                scene.get_or_insert_with(|| Scene::new(&welcome));
                self.may_overflow |= welcome.precision > COARSEST_PRECISION;
                self.is_connected = true;
            }
            (Ok(RelayMessage::Frame(frame)), Some(scene)) if self.is_connected => {
                check_round_trip(&frame);
                self.latest_micros = self.latest_micros.max(frame.header.time_micros);
                self.is_connected = scene.receive(message, self.now).is_ok();
            }
            _ => self.is_connected = false,
        }
        self.measure();
    }

    fn receive_datagram(&mut self, message: &[u8]) {
        let (Ok(datagram), Some(scene)) = (Datagram::decode(message), &mut self.scene) else {
            return;
        };
        self.latest_micros = self.latest_micros.max(datagram.header.time_micros);
        self.is_connected = scene.receive_datagram(message, self.now).is_ok();
        self.measure();
    }

    fn measure(&mut self) {
        let entities = self.scene.iter().flat_map(|scene| scene.replica().entities());
        let coordinates = entities.filter_map(|entity| entity.position).flatten();
        self.furthest = coordinates.map(f64::abs).fold(self.furthest, f64::max);
    }

    fn draw(&mut self, dt: f64) {
        let (Some(scene), shown) = (&mut self.scene, &mut self.shown) else { return };
        self.now += dt;
        scene.advance(dt, |notice| {
            let is_in_order = match notice {
                Notice::Enter(entity) => shown.insert(entity.id),
                Notice::Leave { entity, .. } => shown.remove(&entity.id),
                Notice::Traits(entity)
                | Notice::Block { entity, .. }
                | Notice::Event { entity, .. } => shown.contains(&entity.id),
                _ => true,
            };
            assert!(is_in_order, "{notice:?} with {shown:?} shown");
        });
        assert_eq!(*shown, scene.entities().map(|entity| entity.id).collect());
        for entity in scene.entities() {
            let mut numbers = entity.pose.position.iter().chain(&entity.pose.rotation);
            assert!(self.may_overflow || numbers.all(|it| it.is_finite()), "{entity:?}");
        }
    }

    fn compare_with_replica(mut self) {
        if !self.is_connected {
            return;
        }
        // These steps are longer than any frame's time can be.
        (0..4).for_each(|_| self.draw(1e14));
        let scene = self.scene.expect("it is connected");
        assert_eq!(scene.entities().count(), scene.replica().len());
        for held in scene.replica().entities() {
            let drawn = scene.get(held.id).expect("what is held is drawn");
            assert_eq!((drawn.class, drawn.parent), (held.class, held.parent));
            assert_eq!(drawn.blocks, held.blocks);
            if !held.at_rest {
                continue;
            }
            let pairs = drawn.local_pose.position.iter().zip(held.position.unwrap_or_default());
            let error: f64 = pairs.map(|(drawn, held)| (drawn - held).abs()).sum();
            assert!(self.may_overflow || error <= self.furthest * 1e-4, "{drawn:?} {held:?}");
        }
    }
}
