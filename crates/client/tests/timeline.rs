//! The timeline alone, on simulated links. `.ci/traces` compares it with Mirror's.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use viewcast_client::{ClassicSettings, Timeline};

const INTERVAL: f64 = 0.05;
const DT: f64 = 1.0 / 60.0;

/// Snapshots hold their own time.
fn both() -> [Timeline<f64>; 2] {
    [Timeline::new(INTERVAL), Timeline::classic(ClassicSettings::new(INTERVAL))]
}

fn value(timeline: &Timeline<f64>) -> Option<f64> {
    timeline.sample().map(|at| at.from + (at.to - at.from) * at.t)
}

/// Three frames for each snapshot, over a perfect link. The sender's clock is `behind` seconds behind.
fn play(timeline: &mut Timeline<f64>, snapshots: std::ops::Range<u32>, behind: f64) {
    for local_time in snapshots.map(|number| f64::from(number) * INTERVAL) {
        timeline.insert(local_time - behind, local_time, local_time - behind);
        (0..3).for_each(|_| timeline.advance(DT));
    }
}

#[test]
fn heavy_loss_and_reordering_cause_no_rewind_and_no_unbounded_buffer() {
    for (seed, loss) in (0..20).zip([0.99, 0.5, 0.0].into_iter().cycle()) {
        let (mut rng, mut timelines) = (Rng::seed_from_u64(seed), both());
        let mut shown = [f64::NEG_INFINITY; 2];
        for frame in 0..6000 {
            let now = f64::from(frame) * DT;
            let sent = ((now - rng.random_range(0.0..2.0)) / INTERVAL).floor() * INTERVAL;
            let arrives = !rng.random_bool(loss);
            for (timeline, shown) in timelines.iter_mut().zip(&mut shown) {
                if arrives {
                    timeline.insert(sent, now, sent);
                }
                timeline.advance(DT);
                let Some(time) = timeline.time() else { continue };
                assert!(time >= std::mem::replace(shown, time), "seed {seed}");
                assert!(value(timeline).unwrap().is_finite() && timeline.buffered() <= 100);
            }
        }
        assert!(shown[0] > 80.0, "seed {seed} came only to {}", shown[0]);
    }
}

#[test]
fn a_full_buffer_keeps_the_newest() {
    for mut timeline in both() {
        play(&mut timeline, 0..20, 0.0);
        for time in (20..5000).map(|number| f64::from(number) * INTERVAL) {
            timeline.insert(time, time, time);
        }
        assert!(timeline.buffered() <= 1024);
        timeline.advance(249.0);
        assert!(value(&timeline).unwrap() > 249.5);
    }
}

#[test]
fn a_sender_that_pauses_its_clock_leaves_no_trace_in_delay_or_jitter() {
    let mut timeline = Timeline::new(INTERVAL);
    play(&mut timeline, 0..100, 0.0);
    let delay = timeline.delay();
    (0..600).for_each(|_| timeline.advance(DT));
    assert_eq!(value(&timeline), Some(99.0 * INTERVAL), "it waits at the newest");
    play(&mut timeline, 300..320, 10.0);
    assert!((timeline.delay() - delay).abs() < 1e-6 && timeline.jitter() < 1e-6, "{timeline:?}");
    let stalls = timeline.stalls();
    play(&mut timeline, 320..400, 10.0);
    assert!((1..=3).contains(&stalls) && timeline.stalls() == stalls, "{timeline:?}");
}

#[test]
fn extra_delay_is_blended_in() {
    let mut timeline = Timeline::new(INTERVAL);
    play(&mut timeline, 0..100, 0.0);
    let usual = 5.0 - timeline.time().unwrap();
    timeline.set_extra_delay(0.2);
    play(&mut timeline, 100..101, 0.0);
    assert_eq!(timeline.time_scale(), 0.85);
    play(&mut timeline, 101..200, 0.0);
    assert!((10.0 - timeline.time().unwrap() - usual - 0.2).abs() < 1e-3);
}

#[test]
fn times_that_are_not_numbers_are_ignored() {
    for mut timeline in both() {
        timeline.advance(DT);
        assert_eq!((timeline.time(), value(&timeline)), (None, None));
        play(&mut timeline, 0..20, 0.0);
        let before = value(&timeline);
        for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            timeline.insert(bad, 1.0, 0.0);
            timeline.insert(2.0, bad, 0.0);
            timeline.advance(bad);
        }
        assert_eq!(value(&timeline), before);
    }
}

#[test]
fn a_restart_follows_a_clock_that_went_back() {
    for mut timeline in both() {
        play(&mut timeline, 0..100, 0.0);
        timeline.restart();
        play(&mut timeline, 100..120, 5.0);
        assert!((0.8..1.0).contains(&value(&timeline).unwrap()), "{timeline:?}");
    }
}
