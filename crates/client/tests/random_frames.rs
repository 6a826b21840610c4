//! Seeded random frames: the changes always add up to the replica, and garbage never panics.

mod support;

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use support::{WELCOME, frame};
use viewcast_client::wire::*;
use viewcast_client::{Change, Entity, Replica, Snapshot};

fn apply(replica: &mut Replica, bytes: &[u8]) -> Option<Snapshot> {
    let Ok(RelayMessage::Frame(frame)) = RelayMessage::decode(bytes) else { return None };
    replica.apply(frame).ok()
}

/// Over few slots and ids, so that they collide.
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

/// As many of 40 random records as the replica accepts in turn.
fn valid_frame(rng: &mut Rng, replica: &Replica, sequence: u64) -> Vec<u8> {
    let mut records = Vec::new();
    for _ in 0..40 {
        records.push(random_record(rng));
        if apply(&mut replica.clone(), &frame(sequence, &records)).is_none() {
            records.pop();
        }
    }
    frame(sequence, &records)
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
        Change::Message { .. } | Change::Missed => {}
    }
}

#[test]
fn the_changes_add_up_to_the_replica() {
    let mut changes = 0;
    for seed in 0..100 {
        println!("seed {seed}");
        let mut rng = Rng::seed_from_u64(seed);
        let (mut replica, mut mirror) = (Replica::new(&WELCOME), BTreeMap::new());
        for sequence in 1..=30 {
            let bytes = valid_frame(&mut rng, &replica, sequence);
            for change in apply(&mut replica, &bytes).unwrap().changes {
                follow(&mut mirror, change);
                changes += 1;
            }
            assert_eq!(mirror, replica.entities().map(|e| (e.id, e.clone())).collect());
            assert!(replica.avatar().is_none_or(|avatar| mirror.contains_key(&avatar)));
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
        let (mut replica, mut sequence) = (Replica::new(&WELCOME), 1);
        // It goes on after errors, which an application should not do but might.
        for _ in 0..20 {
            let mut bytes = valid_frame(&mut rng, &replica, sequence);
            for _ in 0..rng.random_range(1..3) {
                let at = rng.random_range(0..bytes.len());
                bytes[at] = if rng.random() { rng.random() } else { rng.random_range(0..14) };
            }
            match apply(&mut replica, &bytes) {
                Some(_) => (accepted, sequence) = (accepted + 1, sequence + 1),
                None => refused += 1,
            }
            for entity in replica.entities() {
                assert_eq!(replica.get(entity.id), Some(entity));
                assert!(entity.parent.is_none_or(|parent| replica.get(parent).is_some()));
            }
        }
    }
    assert!(accepted > 200 && refused > 200, "{accepted} accepted, {refused} refused");
}
