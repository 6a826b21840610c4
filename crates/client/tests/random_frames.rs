//! Seeded random frames: changes and notices add up to the replica, and garbage never panics.

mod support;

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use support::{WELCOME, frame};
use viewcast_client::{Change, Entity, Notice, Replica, Scene};
use viewcast_wire::*;

/// The records use few slots and ids, so that they collide.
fn random_record(rng: &mut Rng) -> Record<'static> {
    let slot = Slot(rng.random_range(0..6));
    let parent = rng.random_bool(0.5).then(|| Slot(rng.random_range(0..6)));
    let class = rng.random_range(0..2);
    let data = &b"abc"[rng.random_range(0..4)..];
    match rng.random_range(0..11) {
        0 | 1 => Record::Enter { slot, id: rng.random_range(0..8), class, parent },
        2 => Record::Traits { slot, class, parent },
        3 | 4 => {
            let kinds = [MotionKind::Delta, MotionKind::Absolute, MotionKind::Teleport];
            let motion = Motion {
                kind: kinds[rng.random_range(0..3)],
                position: [[0, 1, -MAX_COORDINATE, MAX_COORDINATE][rng.random_range(0..4)], 0, 0],
                rotation: rng.random_bool(0.5).then(|| PackedRotation::Yaw(rng.random_range(0..2))),
            };
            Record::Motion { slot, motion }
        }
        5 => Record::Block { slot, id: rng.random_range(0..3), data },
        6 => Record::ClearBlocks { slot, mask: rng.random() },
        7 => Record::Rate { slot, shift: rng.random_range(0..3) },
        8 => Record::Event { slot, kind: 0, data },
        9 => Record::Avatar { slot: parent },
        _ => Record::Leave { slot, reason: LeaveReason::OutOfView },
    }
}

/// Returns as many of 40 random records as the replica accepts in turn.
fn valid_records(rng: &mut Rng, replica: &Replica, sequence: u64) -> Vec<Record<'static>> {
    let mut records = Vec::new();
    for _ in 0..40 {
        records.push(random_record(rng));
        if replica.clone().apply(&frame(sequence, &records)).is_err() {
            records.pop();
        }
    }
    records
}

fn valid_frame(rng: &mut Rng, replica: &Replica, sequence: u64) -> Vec<u8> {
    frame(sequence, &valid_records(rng, replica, sequence))
}

/// What an application that reads only the changes would do.
fn follow(mirror: &mut BTreeMap<u64, Entity>, change: Change) {
    match change {
        Change::Enter(entity) => {
            assert!(entity.parent.is_none_or(|parent| mirror.contains_key(&parent)));
            assert!(mirror.insert(entity.id, entity).is_none());
        }
        Change::Update(update) => {
            assert!(update.parent.flatten().is_none_or(|parent| mirror.contains_key(&parent)));
            let entity = mirror.get_mut(&update.id).unwrap();
            entity.class = update.class.unwrap_or(entity.class);
            entity.parent = update.parent.unwrap_or(entity.parent);
            entity.position = update.position.or(entity.position);
            entity.rotation = update.rotation.unwrap_or(entity.rotation);
            entity.interval_ticks = update.interval_ticks.unwrap_or(entity.interval_ticks);
            for (id, data) in update.blocks {
                match data {
                    Some(data) => entity.blocks.insert(id, data),
                    None => entity.blocks.remove(&id),
                };
            }
        }
        Change::Event { id, .. } => assert!(mirror.contains_key(&id)),
        Change::Leave { id, .. } => {
            assert!(mirror.values().all(|entity| entity.parent != Some(id)));
            assert!(mirror.remove(&id).is_some());
        }
        _ => {}
    }
}

#[test]
fn the_changes_add_up_to_the_replica() {
    let mut changes = 0;
    for seed in 0..100 {
        println!("seed {seed}");
        let mut rng = Rng::seed_from_u64(seed);
        let (mut replica, mut mirror) = (Replica::new(&WELCOME.into()), BTreeMap::new());
        for sequence in 1..=30 {
            let bytes = valid_frame(&mut rng, &replica, sequence);
            for change in replica.apply(&bytes).unwrap().changes {
                follow(&mut mirror, change);
                changes += 1;
            }
            assert_eq!(mirror, replica.entities().map(|e| (e.id, e.clone())).collect());
            assert!(replica.avatar().is_none_or(|avatar| mirror.contains_key(&avatar.id)));
        }
    }
    assert!(changes > 10_000, "only {changes} changes");
}

#[test]
fn damaged_frames_leave_the_replica_whole() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..300 {
        println!("seed {seed}");
        let mut rng = Rng::seed_from_u64(seed);
        let (mut replica, mut sequence) = (Replica::new(&WELCOME.into()), 1);
        // The test goes on after errors, which an application should not do but might.
        for _ in 0..20 {
            let mut bytes = valid_frame(&mut rng, &replica, sequence);
            for _ in 0..rng.random_range(1..3) {
                let at = rng.random_range(0..bytes.len());
                bytes[at] = if rng.random() { rng.random() } else { rng.random_range(0..14) };
            }
            match replica.apply(&bytes) {
                Ok(_) => (accepted, sequence) = (accepted + 1, sequence + 1),
                Err(_) => refused += 1,
            }
            for entity in replica.entities() {
                assert_eq!(replica.get(entity.id), Some(entity));
                assert!(entity.parent.is_none_or(|parent| replica.get(parent).is_some()));
            }
        }
    }
    assert!(accepted > 200 && refused > 200, "{accepted} accepted, {refused} refused");
}

/// What a game knows of an entity from notices alone: its class, parent and blocks.
type Known = (u32, Option<u64>, BTreeMap<u8, Vec<u8>>);

#[derive(Default)]
struct Listener {
    known: BTreeMap<u64, Known>,
    news: usize,
    missed: usize,
}

impl Listener {
    fn hear(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Enter(entity) => {
                let known = (entity.class, entity.parent, BTreeMap::new());
                assert!(self.known.insert(entity.id, known).is_none());
            }
            Notice::Traits(entity) => {
                let known = self.known.get_mut(&entity.id).unwrap();
                (known.0, known.1) = (entity.class, entity.parent);
            }
            Notice::Block { entity, block, data, .. } => {
                let blocks = &mut self.known.get_mut(&entity.id).unwrap().2;
                blocks.remove(&block);
                blocks.extend(data.map(|data| (block, data.to_vec())));
            }
            Notice::Leave { entity, .. } => assert!(self.known.remove(&entity.id).is_some()),
            Notice::Event { entity, .. } => {
                assert!(self.known.contains_key(&entity.id));
                self.news += 1;
            }
            Notice::Missed => self.missed += 1,
            _ => self.news += 1,
        }
    }
}

/// The runs have times that repeat, leap and go back, spells without drawing, and overflows.
#[test]
fn a_scene_ends_up_showing_the_replica() {
    let flood = vec![0; 17 << 20];
    for seed in 0..150 {
        println!("seed {seed}");
        let mut rng = Rng::seed_from_u64(seed);
        let (mut scene, mut listener) = (Scene::new(&WELCOME.into()), Listener::default());
        let (mut header, mut news) = (FrameHeader::default(), 0);
        let floods = seed % 10 == 0;
        for left in (0..40).rev() {
            if rng.random_bool(0.03) {
                scene.reconnect(&WELCOME.into());
                header.sequence = 0;
            }
            let elapsed = [50_000, 50_000, 50_000, 0, 1, 9_000_000, -70_000];
            header = FrameHeader {
                sequence: header.sequence + 1,
                time_micros: header
                    .time_micros
                    .saturating_add_signed(elapsed[rng.random_range(0..7)]),
                more: left > 0 && rng.random_bool(0.2),
                partial: rng.random_bool(0.2),
                ..header
            };
            let mut records = valid_records(&mut rng, scene.replica(), header.sequence);
            for record in records.clone() {
                let micros_ago = rng.random_range(0..200_000);
                let Record::Motion { slot, .. } = record else { continue };
                let place = records.iter().position(|other| *other == record).unwrap();
                match rng.random_range(0..4) {
                    0 => records.insert(place, Record::Wake { slot, micros_ago }),
                    1 => records.insert(place, Record::Rest { slot, micros_ago }),
                    _ => {}
                }
            }
            // A relay brings everything to rest when its ticks stop.
            for slot in (0..6).map(Slot).filter(|_| left == 0) {
                records.push(Record::Rest { slot, micros_ago: 0 });
                if scene.replica().clone().apply(&frame(header.sequence, &records)).is_err() {
                    records.pop();
                }
            }
            if floods && left == seed / 10 {
                records.insert(records.len() / 2, Record::Message { kind: 0, data: &flood });
            }
            news += records.iter().filter(|record| matches!(record, Record::Event { .. })).count();
            let mut bytes = Vec::new();
            header.encode(&mut bytes);
            records.iter().for_each(|record| record.encode(&mut bytes));
            scene.receive(&bytes, 0.0).unwrap();
            for _ in 0..rng.random_range(0..4) {
                scene.advance(0.03, |notice| listener.hear(notice));
                assert!(scene.entities().flat_map(|e| e.pose.position).all(f64::is_finite));
            }
        }
        (0..100).for_each(|_| scene.advance(0.1, |notice| listener.hear(notice)));

        let held =
            scene.replica().entities().map(|e| (e.id, (e.class, e.parent, e.blocks.clone())));
        assert_eq!(listener.known, held.collect());
        assert_eq!(listener.missed, usize::from(floods));
        assert!(floods || listener.news == news);
        for drawn in scene.entities() {
            let held = scene.replica().get(drawn.id).unwrap();
            assert_eq!(drawn.blocks, held.blocks);
            assert!(held.parent.is_some() || drawn.pose == drawn.local_pose);
            assert_eq!(drawn.local_pose.position, held.position.unwrap_or_default());
            assert_eq!(drawn.is_avatar, scene.replica().avatar().map(|it| it.id) == Some(drawn.id));
        }
        assert_eq!(
            scene.avatar().map(|avatar| avatar.id),
            scene.replica().avatar().map(|it| it.id)
        );
    }
}

#[test]
fn an_avatar_that_came_and_went_gives_way_to_the_one_after_it() {
    let (mut scene, [stays, goes]) = (Scene::new(&WELCOME.into()), [0, 1].map(Slot));
    let enter = |slot: Slot| Record::Enter { slot, id: slot.0.into(), class: 0, parent: None };
    let avatar = |slot| Record::Avatar { slot: Some(slot) };
    let leave = Record::Leave { slot: goes, reason: LeaveReason::Removed };
    let frames = [vec![enter(stays)], vec![enter(goes), avatar(goes)], vec![leave, avatar(stays)]];
    for (sequence, records) in (1..).zip(frames) {
        let bytes = frame(sequence, &records);
        scene.receive(&bytes, 0.0).unwrap();
        if sequence != 2 {
            (0..5).for_each(|_| scene.advance(0.1, |_| {}));
        }
    }
    assert_eq!(scene.avatar().map(|avatar| avatar.id), Some(0));
}

#[test]
fn the_paths_of_entities_that_have_gone_count_towards_a_scenes_bound() {
    let mut scene = Scene::new(&WELCOME.into());
    let slots = (0..100).map(Slot);
    // 2,000 shots, each of which flies for 3 s.
    for sequence in 1..=1200 {
        let motion =
            Motion { kind: MotionKind::Absolute, position: [sequence as i64; 3], rotation: None };
        let mut bytes = Vec::new();
        FrameHeader { sequence, time_micros: sequence * 50_000, ..Default::default() }
            .encode(&mut bytes);
        for slot in slots.clone() {
            let enter = Record::Enter { slot, id: slot.0.into(), class: 0, parent: None };
            let leave = Record::Leave { slot, reason: LeaveReason::Removed };
            let (first, last) =
                ((sequence % 60 == 1).then_some(enter), (sequence % 60 == 0).then_some(leave));
            let records = [first, Some(Record::Motion { slot, motion }), last];
            records.iter().flatten().for_each(|record| record.encode(&mut bytes));
        }
        scene.receive(&bytes, 0.0).unwrap();
    }
    let mut notices = 0;
    (0..10).for_each(|_| scene.advance(1.0, |_| notices += 1));
    assert_eq!(notices, 0, "they were dropped, and none is left to show");
}
