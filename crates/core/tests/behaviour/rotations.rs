//! A class's `rotation_precision`.

use std::f64::consts::{PI, TAU};

use viewcast_core::Declaration;
use viewcast_proto::{ClassSpec, UpdateWorldRequest, World};
use viewcast_wire::Rotation;

use crate::fixture::*;

fn with_precision(precision: Option<f64>) -> World {
    tuned(|classes, _| classes[0].rotation_precision = precision)
}

/// The angle from `published` to the rotation that the client has for entity 1.
fn error(game: &mut TestWorld, published: Rotation) -> f64 {
    match (published, game.me().entity(1).rotation) {
        (Rotation::Yaw(sent), Some(Rotation::Yaw(got))) => {
            ((f64::from(sent) - f64::from(got) + PI).rem_euclid(TAU) - PI).abs()
        }
        (Rotation::Orientation(sent), Some(Rotation::Orientation(got))) => {
            let dot = |a: [f32; 4], b: [f32; 4]| -> f64 {
                a.into_iter().zip(b).map(|(a, b)| f64::from(a) * f64::from(b)).sum()
            };
            2.0 * (dot(sent, got).abs() / (dot(sent, sent) * dot(got, got)).sqrt()).min(1.0).acos()
        }
        (_, got) => panic!("{published:?} arrived as {got:?}"),
    }
}

/// Turns an entity for a while, and returns the worst error and the bytes that it took.
fn spin(precision: Option<f64>, rotation_at: fn(f32) -> Rotation) -> (f64, usize) {
    let (mut game, mut worst) = (TestWorld::new(&with_precision(precision), [at(1, 1.0)]), 0.0);
    for tick in 0..500u16 {
        let rotation = rotation_at(f32::from(tick) / 10.0);
        game.update([match rotation {
            Rotation::Yaw(yaw) => entity(1).yaw(yaw),
            Rotation::Orientation(parts) => entity(1).oriented(parts),
        }]);
        worst = error(&mut game, rotation).max(worst);
    }
    (worst, game.me().bytes.len())
}

const YAW: fn(f32) -> Rotation = |time| Rotation::Yaw(4.0 * time.sin());
const ORIENTATION: fn(f32) -> Rotation =
    |time| Rotation::Orientation([0.7, 1.1, 1.3, 1.9].map(|pace: f32| (pace * time).cos()));

#[test]
fn a_rotation_is_within_half_the_precision_and_a_coarser_one_takes_fewer_bytes() {
    for rotation_at in [YAW, ORIENTATION] {
        let bytes = [2e-5, 1e-3, 0.1].map(|precision| {
            let (worst, bytes) = spin(Some(precision), rotation_at);
            assert!((precision / 8.0..=precision / 2.0).contains(&worst), "{worst} at {precision}");
            bytes
        });
        assert!(bytes.is_sorted_by(|finer, coarser| finer > coarser), "{bytes:?}");
    }
}

#[test]
fn by_default_a_yaw_is_within_three_thousandths_of_a_degree_and_an_orientation_seven_hundredths() {
    let degrees = [YAW, ORIENTATION].map(|rotation_at| spin(None, rotation_at).0.to_degrees());
    assert!(degrees[0] <= 0.003 && degrees[1] <= 0.07, "{degrees:?}");
}

#[test]
fn a_turn_within_one_step_sends_nothing() {
    let mut game = TestWorld::new(&with_precision(Some(0.5)), [at(1, 1.0).yaw(0.0)]);
    game.update([entity(1).yaw(0.1)]);
    assert_eq!(game.me().take(), []);
}

#[test]
fn a_finer_class_or_a_retune_corrects_an_entity_at_rest() {
    let changes: [fn(&mut TestWorld); 2] = [
        |game| game.update([entity(1).class(1)]),
        |game| {
            let classes = vec![ClassSpec::default()];
            let request = UpdateWorldRequest { classes, ..Default::default() };
            game.core.retune(&request, game.now).unwrap();
        },
    ];
    for change in changes {
        let mut game = TestWorld::new(&with_precision(Some(0.5)), [at(1, 1.0).yaw(1.0)]);
        assert!(error(&mut game, Rotation::Yaw(1.0)) > 0.1);
        change(&mut game);
        assert!(error(&mut game, Rotation::Yaw(1.0)) < 1e-4);
        game.pause();
        assert!(game.me().entity(1).at_rest);
    }
}

#[test]
fn a_precision_that_cannot_be_kept_is_refused_by_name() {
    for precision in [0.0, -1.0, 1e-5, 7.0, f64::NAN] {
        let error = Declaration::new(&with_precision(Some(precision))).unwrap_err();
        assert!(error.to_string().contains("classes[0].rotation_precision"), "{error}");
    }
}
