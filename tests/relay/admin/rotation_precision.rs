use std::f32::consts::FRAC_PI_8;

use viewcast_wire::Rotation;

use crate::fixture::{admin::*, *};

/// A yaw has 16 steps at this precision.
const COARSE: f64 = 0.4;
const FINE: f64 = 2e-5;

fn world_with(rotation_precision: Option<f64>) -> World {
    World { classes: vec![ClassSpec { rotation_precision, ..Default::default() }], ..world(WORLD) }
}

fn change_to(rotation_precision: Value) -> Value {
    json!({"classes": [{"id": 0, "rotation_precision": rotation_precision}]})
}

fn yaw_of_avatar(client: &Connection) -> f32 {
    match client.replica().get(1).unwrap().rotation {
        Some(Rotation::Yaw(yaw)) => yaw,
        other => panic!("{other:?} is not a yaw"),
    }
}

/// The angle between two rotations of one kind, in radians.
fn angle_between(one: Rotation, other: Rotation) -> f64 {
    match (one, other) {
        (Rotation::Yaw(one), Rotation::Yaw(other)) => f64::from(one - other).abs(),
        (Rotation::Orientation(one), Rotation::Orientation(other)) => {
            let chord = |sign: f32| {
                let squares = one.iter().zip(other).map(|(a, b)| f64::from(a + sign * b).powi(2));
                squares.sum::<f64>().sqrt()
            };
            4.0 * (chord(1.0).min(chord(-1.0)) / 2.0).asin()
        }
        _ => panic!("{one:?} came as {other:?}"),
    }
}

/// Turns a yaw and an orientation for some ticks, and returns a client's worst error in each.
async fn worst_errors(transport: &str, rotation_precision: Option<f64>) -> [f64; 2] {
    let relay = Relay::start().await;
    let mut game = relay.try_open(world_with(rotation_precision)).await.unwrap();
    game.apply(scene(1, [])).await;
    let mut client = relay.join_at(transport, 1, 1).await;
    let mut worst = [0.0_f64; 2];
    for number in 2..30 {
        let (x, yaw) = (number as f64, number as f32 * 0.1);
        let (sin, cos) = yaw.sin_cos();
        let parts = [0.48 * sin, 0.6 * sin, -0.64 * sin, cos];
        game.apply(tick(number, [at(2, x).yaw(yaw), at(3, x).oriented(parts)])).await;
        until_view(&mut client, &[(1, 0.0), (2, x), (3, x)]).await;
        let published = [(2, Rotation::Yaw(yaw)), (3, Rotation::Orientation(parts))];
        for (worst, (id, rotation)) in worst.iter_mut().zip(published) {
            let held = client.replica().get(id).unwrap().rotation.unwrap();
            *worst = worst.max(angle_between(rotation, held));
        }
    }
    worst
}

#[tokio::test]
async fn rotations_are_within_half_of_a_precision_that_is_coarser_or_finer_than_the_default() {
    for transport in ALL_TRANSPORTS {
        let coarse = worst_errors(transport, Some(COARSE)).await;
        let default = worst_errors(transport, None).await;
        let fine = worst_errors(transport, Some(FINE)).await;
        for (kind, default_degrees) in [(0, 0.003_f64), (1, 0.07)] {
            let errors = [fine[kind], default[kind], coarse[kind]];
            let limits = [FINE / 2.0, default_degrees.to_radians(), COARSE / 2.0];
            assert!(errors.iter().zip(limits).all(|(&it, limit)| it <= limit), "{errors:?}");
            assert!(errors[0] < errors[1] && errors[1] < errors[2], "{errors:?}");
        }
    }
}

#[tokio::test]
async fn a_declared_and_a_patched_precision_reach_the_client() {
    for transport in ALL_TRANSPORTS {
        let relay = Relay::start().await;
        let mut game = relay.try_open(world_with(Some(COARSE))).await.unwrap();
        game.apply(tick(1, [at(1, 0.0).yaw(0.3)]).with_viewers([player(1)])).await;
        let mut client = relay.join_at(transport, 1, 1).await;
        assert_eq!(yaw_of_avatar(&client), FRAC_PI_8);
        assert_eq!(get(&relay, TOWN).await["classes"][0]["rotation_precision"], COARSE);

        let patched = patch(&relay, change_to(json!(0.001))).await.json(200);
        assert_eq!(patched["classes"][0]["rotation_precision"], 0.001);
        assert_eq!(patched["declared"]["classes"][0]["rotation_precision"], COARSE);
        game.apply(tick(2, [at(1, 1.0).yaw(0.6)])).await;
        while view(&client) != [(1, 1.0)] {
            soon(client.next()).await.unwrap();
        }
        assert!((yaw_of_avatar(&client) - 0.6).abs() <= 0.0005, "{}", yaw_of_avatar(&client));
    }
}

#[tokio::test]
async fn a_patch_keeps_the_precision_unless_it_names_one_and_null_is_the_default() {
    let relay = Relay::start().await;
    let _game = relay.try_open(world_with(Some(COARSE))).await.unwrap();
    let other = patch(&relay, json!({"classes": [{"id": 0, "budget": 3}]})).await.json(200);
    assert_eq!(other["classes"][0]["rotation_precision"], COARSE);
    let reset = patch(&relay, change_to(Value::Null)).await.json(200);
    assert_eq!(reset["classes"][0]["rotation_precision"], Value::Null);
}

#[tokio::test]
async fn a_precision_out_of_range_is_refused_with_its_field() {
    let (relay, field) = (Relay::start().await, "classes[0].rotation_precision");
    let bad = [0.0, -1.0, 1e-5, 7.0];
    for radians in bad.into_iter().chain([f64::NAN]) {
        let refusal = relay.try_open(world_with(Some(radians))).await;
        assert_refused(refusal, Code::InvalidArgument, &[field, "from 2e-5 to 6.28"]);
    }
    let _game = relay.try_open(world_with(Some(COARSE))).await.unwrap();
    for radians in bad {
        patch(&relay, change_to(json!(radians))).await.assert_error(400, "invalid_argument", field);
    }
    assert_eq!(get(&relay, TOWN).await["classes"][0]["rotation_precision"], COARSE);
}
