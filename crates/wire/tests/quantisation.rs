//! How far a position or a rotation can be from the one published.

use std::f64::consts::{PI, TAU};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use viewcast_wire::{MAX_COORDINATE, PackedRotation, Precision, Rotation};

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

#[test]
fn a_yaw_of_any_number_of_turns_is_within_a_hundredth_of_a_degree() {
    let mut rng = Rng::seed_from_u64(2);
    let edges = [0.0, PI as f32, -PI as f32, TAU as f32];
    for yaw in (0..50_000).map(|_| rng.random_range(-1000.0..1000.0)).chain(edges) {
        let Rotation::Yaw(got) = Rotation::Yaw(yaw).pack().unwrap().unpack() else { panic!() };
        let error = (f64::from(got) - f64::from(yaw) + PI).rem_euclid(TAU) - PI;
        assert!(error.abs().to_degrees() < 0.01 && got.abs() <= PI as f32, "{yaw} became {got}");
    }
}

fn degrees_between(a: [f32; 4], b: [f32; 4]) -> f64 {
    let dot = |a: [f32; 4], b: [f32; 4]| (0..4).map(|i| f64::from(a[i]) * f64::from(b[i])).sum();
    let (ab, aa, bb): (f64, f64, f64) = (dot(a, b), dot(a, a), dot(b, b));
    2.0 * (ab.abs() / (aa * bb).sqrt()).min(1.0).acos().to_degrees()
}

#[test]
fn an_orientation_of_any_length_is_within_a_fifth_of_a_degree() {
    let mut rng = Rng::seed_from_u64(3);
    let mut worst = 0.0f64;
    for _ in 0..200_000 {
        let length = 10f32.powi(rng.random_range(-30..30));
        // Equal components are the worst case, and zeros the common one.
        let quaternion = [(); 4].map(|()| {
            let near_one = rng.random_range(0.999..1.0);
            length
                * [0.0, 1.0, near_one, -near_one, rng.random_range(-1.0..1.0)]
                    [rng.random_range(0..5)]
        });
        if quaternion == [0.0; 4] {
            continue;
        }
        let packed = Rotation::Orientation(quaternion).pack().unwrap();
        assert_eq!(Rotation::Orientation(quaternion.map(|c| -c)).pack(), Some(packed));
        let Rotation::Orientation(got) = packed.unpack() else { panic!() };
        assert!((got.iter().map(|c| c * c).sum::<f32>() - 1.0).abs() < 1e-5, "{got:?}");
        worst = worst.max(degrees_between(got, quaternion));
    }
    println!("worst: {worst:.4} degrees");
    assert!(worst < 0.2);
}

#[test]
fn no_turn_is_exact_and_no_number_is_refused() {
    let identity = Rotation::Orientation([0.0, 0.0, 0.0, 1.0]);
    assert_eq!(identity.pack().unwrap().unpack(), identity);
    assert_eq!(Rotation::Orientation([0.0; 4]).pack(), None);
    for bad in [f32::NAN, f32::INFINITY] {
        assert_eq!(Rotation::Yaw(bad).pack(), None);
        assert_eq!(Rotation::Orientation([0.0, bad, 0.0, 1.0]).pack(), None);
    }
}

#[test]
fn any_five_bytes_unpack_to_finite_numbers() {
    let mut rng = Rng::seed_from_u64(4);
    for bytes in (0..50_000).map(|_| rng.random()).chain([[0; 5], [0xff; 5]]) {
        let unpacked = PackedRotation::Orientation(bytes).unpack();
        assert!(matches!(unpacked, Rotation::Orientation(q) if q.iter().all(|c| c.is_finite())));
    }
}
