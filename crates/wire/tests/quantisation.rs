//! How far a position or a rotation can be from the one published.

use std::f64::consts::{PI, TAU};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use viewcast_wire::{MAX_COORDINATE, Precision, Rotation, RotationWidths};

fn packed_and_unpacked(rotation: Rotation, widths: RotationWidths) -> Rotation {
    assert!(rotation.is_valid(), "{rotation:?}");
    rotation.pack(widths).unpack()
}

#[test]
fn a_position_is_within_half_the_precision() {
    let mut rng = Rng::seed_from_u64(1);
    for precision in [0.01, 0.001, 1.0, 0.3, 64.0, 1e-9].map(Precision) {
        for _ in 0..20_000 {
            let reach = precision.0 * 2f64.powi(rng.random_range(0..=50));
            let position = [(); 3].map(|()| rng.random_range(-reach..reach));
            let restored = precision.restore(precision.quantise(position).unwrap());
            for (got, published) in restored.into_iter().zip(position) {
                let rounding = 2.0 * f64::EPSILON * published.abs();
                let error = (got - published).abs();
                assert!(error <= precision.0 / 2.0 + rounding, "{published} at {precision:?}");
            }
        }
    }
}

#[test]
fn a_position_that_does_not_fit_is_refused() {
    let edge = MAX_COORDINATE as f64;
    for bad in [f64::NAN, f64::INFINITY, f64::MIN, edge + 1.0, -edge - 1.0] {
        assert_eq!(Precision(1.0).quantise([0.0, bad, 0.0]), None, "{bad}");
    }
    let last = Precision(1.0).quantise([edge - 0.25, 0.5, -0.5]);
    assert_eq!(last, Some([MAX_COORDINATE, 1, -1]));
}

/// In radians.
fn worst_yaw_error(widths: RotationWidths, trials: usize) -> f64 {
    let mut rng = Rng::seed_from_u64(2);
    let edges = [0.0, PI as f32, -PI as f32, TAU as f32];
    let error = |yaw: f32| {
        let Rotation::Yaw(got) = packed_and_unpacked(Rotation::Yaw(yaw), widths) else { panic!() };
        assert!(got.abs() <= PI as f32, "{yaw} became {got}");
        ((f64::from(got) - f64::from(yaw) + PI).rem_euclid(TAU) - PI).abs()
    };
    let yaws = (0..trials).map(|_| rng.random_range(-1000.0..1000.0));
    yaws.chain(edges).map(error).fold(0.0, f64::max)
}

/// This goes by the chord, as an arc cosine has few digits left for a small angle.
fn radians_between(a: [f32; 4], b: [f32; 4]) -> f64 {
    let length = |q: [f64; 4]| q.iter().map(|c| c * c).sum::<f64>().sqrt();
    let [a, b] = [a, b].map(|q| q.map(f64::from)).map(|q| q.map(|c| c / length(q)));
    let chord = |sign: f64| length([0, 1, 2, 3].map(|at| a[at] + sign * b[at]));
    4.0 * (chord(1.0).min(chord(-1.0)) / 2.0).asin()
}

/// In radians.
fn worst_orientation_error(widths: RotationWidths, trials: usize) -> f64 {
    let mut rng = Rng::seed_from_u64(3);
    let mut worst = 0.0f64;
    for _ in 0..trials {
        let length = 10f32.powi(rng.random_range(-30..30));
        let spread = 0.5f32.powi(rng.random_range(1..20));
        // Equal components are the worst case, and zeros the common one.
        let quaternion = [(); 4].map(|()| {
            let near_one = rng.random_range(1.0 - spread..1.0);
            length
                * [0.0, 1.0, near_one, -near_one, rng.random_range(-1.0..1.0)]
                    [rng.random_range(0..5)]
        });
        if quaternion == [0.0; 4] {
            continue;
        }
        let [given, negated] = [quaternion, quaternion.map(|c| -c)].map(Rotation::Orientation);
        assert_eq!(negated.pack(widths), given.pack(widths));
        let Rotation::Orientation(got) = packed_and_unpacked(given, widths) else { panic!() };
        assert!((got.iter().map(|c| c * c).sum::<f32>() - 1.0).abs() < 1e-5, "{got:?}");
        worst = worst.max(radians_between(got, quaternion));
    }
    worst
}

#[test]
fn a_yaw_of_any_number_of_turns_is_within_three_thousandths_of_a_degree() {
    let worst = worst_yaw_error(RotationWidths::default(), 50_000).to_degrees();
    assert!(worst < 0.003, "{worst}");
}

#[test]
fn an_orientation_of_any_length_is_within_seven_hundredths_of_a_degree() {
    let worst = worst_orientation_error(RotationWidths::default(), 200_000).to_degrees();
    assert!(worst < 0.07, "{worst}");
}

#[test]
fn a_rotation_is_within_half_of_its_precision_and_not_much_finer() {
    let (finest, coarsest) = RotationWidths::PRECISIONS.into_inner();
    let between = std::iter::successors(Some(finest), |radians| Some(radians * 1.37));
    for radians in between.take_while(|&radians| radians < coarsest).chain([coarsest]) {
        let widths = RotationWidths::for_precision(radians);
        for worst in [worst_yaw_error(widths, 2_000), worst_orientation_error(widths, 5_000)] {
            assert!(worst <= radians / 2.0, "{worst} at {radians}");
            // The narrowest width is finer than a coarse precision needs.
            assert!(worst > radians.min(0.5) / 8.0, "{worst} at {radians}");
        }
    }
}

#[test]
fn no_turn_is_exact_and_no_number_is_refused() {
    let identity = Rotation::Orientation([0.0, 0.0, 0.0, 1.0]);
    for widths in [RotationWidths::default(), RotationWidths::for_precision(TAU)] {
        assert_eq!(packed_and_unpacked(identity, widths), identity);
        assert_eq!(packed_and_unpacked(Rotation::Yaw(0.0), widths), Rotation::Yaw(0.0));
    }
    assert!(!Rotation::Orientation([0.0; 4]).is_valid());
    for bad in [f32::NAN, f32::INFINITY] {
        assert!(!Rotation::Yaw(bad).is_valid());
        assert!(!Rotation::Orientation([0.0, bad, 0.0, 1.0]).is_valid());
    }
}
