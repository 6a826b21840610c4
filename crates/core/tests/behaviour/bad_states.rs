//! States that an import refuses whole.

use viewcast_core::{Error, History, Limits};
use viewcast_proto::cluster::{self, WorldState, entity_state::Rotation};
use viewcast_proto::{Bytes, Quat, Relations};

use crate::fixture::*;

type Spoil = fn(&mut WorldState);

fn attributes(state: &mut WorldState, index: usize) -> &mut cluster::Attributes {
    state.entities[index].attributes.as_mut().unwrap()
}

fn set_parent(state: &mut WorldState, child: usize, parent: u64) {
    attributes(state, child).relations =
        Some(Relations { parent: Some(parent), ..Default::default() });
}

/// Each entity from 0 to `ancestors - 1` gets the next id as its parent.
fn chain(state: &mut WorldState, ancestors: usize) {
    (0..ancestors).for_each(|child| set_parent(state, child, child as u64 + 1));
}

fn refuse(state: &mut WorldState, id: u64, class_id: u32) {
    let attributes = Some(cluster::Attributes { class_id, ..Default::default() });
    state.refused_spawns.push(cluster::RefusedSpawn { id, attributes });
}

fn set_blocks(state: &mut WorldState, ids: &[u32], len: usize) {
    let block = |&id| cluster::BlockValue { id, data: Bytes::from(vec![0; len]) };
    state.entities[9].blocks = ids.iter().map(block).collect();
}

fn set_viewer(state: &mut WorldState, update: ViewerUpdate) {
    state.viewers[0].update = Some(update);
}

/// Imports into a world of entities 0 to 9 a state in which one has moved, after `spoil` has edited
/// it.
fn outcome(spoil: Spoil) -> Result<(), Error> {
    let limits = Limits { entities: 12, viewers: 2, payload_bytes: 4, ..Limits::default() };
    let mut game = TestWorld::limited(&world(), limits, (1..10).map(|id| at(id, 1.0)));
    let (before, mut state) = (game.core.export(), game.core.export());
    state.entities[1].position = Some(point(2.0, 0.0, 0.0));
    spoil(&mut state);
    let outcome = game.core.import(&state, History::Same, game.now);
    if outcome.is_err() {
        assert_eq!((game.core.export(), game.me().snapshots.len()), (before, 0));
    }
    outcome
}

#[test]
fn a_malformed_state_changes_nothing_and_its_error_names_the_cause() {
    let cases: &[(&str, Spoil)] = &[
        ("declaration is missing", |s| s.declaration = None),
        ("world.tick_rate", |s| s.declaration.as_mut().unwrap().tick_rate = f64::NAN),
        ("does not extend", |s| s.declaration.as_mut().unwrap().blocks.clear()),
        ("clock is missing", |s| s.clock = None),
        ("clock.restarts", |s| s.clock.as_mut().unwrap().restarts = u64::MAX),
        ("spawns is", |s| s.spawns = u64::MAX),
        ("entity 9: generation", |s| s.spawns = 9),
        ("entities has id 1 twice", |s| s.entities[9].id = 1),
        ("entity 9: position is missing", |s| s.entities[9].position = None),
        ("entity 9: position", |s| s.entities[9].position = Some(point(0.0, f64::NAN, 0.0))),
        ("entity 9: position", |s| s.entities[9].position = Some(point(1e17, 0.0, 0.0))),
        ("entity 9: rotation", |s| s.entities[9].rotation = Some(Rotation::Yaw(f32::NAN))),
        ("entity 9: rotation", |s| {
            s.entities[9].rotation = Some(Rotation::Orientation(Quat::default()))
        }),
        ("entity 9: shrink", |s| s.entities[9].shrink = f64::NAN),
        ("entity 9: shrink", |s| s.entities[9].shrink = 0.5),
        ("entity 9: block 3 is not declared", |s| set_blocks(s, &[3], 1)),
        ("entity 9: block 256 is not declared", |s| set_blocks(s, &[256], 1)),
        ("entity 9: blocks must be in order", |s| set_blocks(s, &[0, 0], 1)),
        ("entity 9: attributes is missing", |s| s.entities[9].attributes = None),
        ("entity 9: class 3 is not declared", |s| attributes(s, 9).class_id = 3),
        ("entity 9: audience 4", |s| attributes(s, 9).audience = 4),
        ("entity 9: priority", |s| attributes(s, 9).priority = f32::INFINITY),
        ("entity 9: range", |s| attributes(s, 9).range = Some(0.0)),
        ("entity 9: range", |s| attributes(s, 9).range = Some(f64::NAN)),
        ("entity 9: relations.parent", |s| set_parent(s, 9, 9)),
        ("entity 0: relations.parent", |s| chain(s, 9)),
        ("refused spawn 20: class 3", |s| refuse(s, 20, 3)),
        ("refused_spawns has id 9", |s| refuse(s, 9, 0)),
        ("refused_spawns has id 20", |s| (0..2).for_each(|_| refuse(s, 20, 0))),
        ("update is missing", |s| s.viewers[0].update = None),
        ("viewers has id 0 twice", |s| s.viewers.push(s.viewers[0].clone())),
        ("viewer 0: a state has no messages", |s| set_viewer(s, player(ME).message(1))),
        ("viewer 0: settings.range_scale", |s| set_viewer(s, player(ME).zoom(f64::NAN))),
        ("viewer 0: camera.position", |s| {
            set_viewer(s, player(ME).look_from(point(f64::NAN, 0.0, 0.0), 0));
        }),
        ("viewer 0: avatar_state.position", |s| {
            s.viewers[0].avatar_state.as_mut().unwrap().position =
                Some(point(f64::INFINITY, 0.0, 0.0));
        }),
    ];
    for &(cause, spoil) in cases {
        let outcome = outcome(spoil);
        let is_named = matches!(&outcome, Err(Error::Invalid(text)) if text.contains(cause));
        assert!(is_named, "{cause}: {outcome:?}");
    }
}

#[test]
fn a_state_over_a_limit_changes_nothing_and_its_error_names_the_limit() {
    let cases: &[(&str, Spoil)] = &[
        ("limits.world.entities", |s| (20..23).for_each(|id| refuse(s, id, 0))),
        ("limits.world.viewers", |s| s.viewers.resize(3, s.viewers[0].clone())),
        ("limits.payload_bytes", |s| set_blocks(s, &[0], 5)),
        ("limits.payload_bytes", |s| set_viewer(s, player(ME).ack(1, None))),
    ];
    for &(limit, spoil) in cases {
        let outcome = outcome(spoil);
        let is_named =
            matches!(&outcome, Err(Error::OverLimit { message: text, .. }) if text.contains(limit));
        assert!(is_named, "{limit}: {outcome:?}");
    }
}

#[test]
fn a_state_at_every_limit_is_taken() {
    let at_the_limits: Spoil = |state| {
        chain(state, 8);
        (20..22).for_each(|id| refuse(state, id, 0));
        set_blocks(state, &[0, 2], 4);
        state.viewers.push(cluster::ViewerState { update: Some(viewer(1)), ..Default::default() });
        state.clock = Some(cluster::Clock { tick: u64::MAX, time_micros: u64::MAX, restarts: 0 });
    };
    assert_eq!(outcome(at_the_limits), Ok(()));
}
