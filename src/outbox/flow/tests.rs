use super::*;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn flow() -> Flow {
    Flow::new(&Limits::default(), &Timeouts::default(), Duration::ZERO)
}

/// A path with an endless buffer, as TCP's seems, and a client that acknowledges as it should.
struct Path {
    round_trip_ms: u64,
    /// The rate and the size of a frame are functions of the time in milliseconds.
    bytes_per_second: fn(u64) -> u64,
    frame_bytes: fn(u64) -> usize,
}

/// One tick of a run: its time, and its frame's age on arrival unless it was skipped.
struct Tick {
    at_ms: u64,
    age_ms: Option<u64>,
}

impl Path {
    /// Offers a frame at 20 Hz for two minutes.
    fn run(&self) -> Vec<Tick> {
        let (mut flow, mut ticks) = (flow(), Vec::new());
        let (mut arrivals, mut acks) = (VecDeque::new(), VecDeque::new());
        let (mut busy_until, mut received, mut unacked_bytes, mut ack_due) = (0, 0, 0, None);
        for now in 0..120_000 {
            while let Some((_, bytes)) = arrivals.pop_front_if(|&mut (at, _)| at <= now) {
                received += 1;
                unacked_bytes += bytes;
                ack_due.get_or_insert(now + ACK_INTERVAL.as_millis() as u64);
            }
            if unacked_bytes >= ACK_BYTES || ack_due.is_some_and(|due| due <= now) {
                acks.push_back((now + self.round_trip_ms / 2, received));
                unacked_bytes = 0;
                ack_due = None;
            }
            while let Some((_, sequence)) = acks.pop_front_if(|&mut (at, _)| at <= now) {
                assert_eq!(flow.on_ack(sequence, ms(now)), Acked::Progress);
            }
            if now % 50 == 0 {
                let age_ms = flow.is_ready(ms(now)).then(|| {
                    let bytes = (self.frame_bytes)(now);
                    flow.on_frame(bytes, ms(now));
                    let start = busy_until.max(now);
                    busy_until = start + bytes as u64 * 1000 / (self.bytes_per_second)(start);
                    arrivals.push_back((busy_until + self.round_trip_ms / 2, bytes));
                    busy_until + self.round_trip_ms / 2 - now
                });
                ticks.push(Tick { at_ms: now, age_ms });
            }
        }
        ticks
    }
}

#[test]
fn a_healthy_link_is_never_skipped_whatever_its_latency_and_bursts() {
    let loads: [fn(u64) -> usize; 4] = [
        |_| 20,
        |_| 12_000,
        |now| if now % 10_000 < 1000 { 30_000 } else { 20 },
        |now| if now % 7000 == 0 { 500_000 } else { 300 },
    ];
    for round_trip_ms in [0, 30, 150, 300, 600] {
        for (load, frame_bytes) in loads.into_iter().enumerate() {
            let ticks = Path { round_trip_ms, bytes_per_second: |_| 10_000_000, frame_bytes }.run();
            let skipped = ticks.iter().filter(|tick| tick.age_ms.is_none()).count();
            assert_eq!(skipped, 0, "load {load} at {round_trip_ms} ms");
        }
    }
}

#[test]
fn a_slow_link_stays_fresh_and_busy() {
    let loads: [fn(u64) -> usize; 3] = [|_| 1500, |_| 4000, |_| 12_000];
    for round_trip_ms in [20, 200] {
        for frame_bytes in loads {
            let ticks = Path { round_trip_ms, bytes_per_second: |_| 20_000, frame_bytes }.run();
            // Before the first acks nothing tells a slow link from a distant one.
            let settled = ticks.iter().filter(|tick| tick.at_ms >= 20_000);
            let ages: Vec<_> = settled.filter_map(|tick| tick.age_ms).collect();
            let case = format!("{} B frames at {round_trip_ms} ms", frame_bytes(0));
            let oldest = *ages.iter().max().unwrap();
            assert!(oldest <= 2500, "{case}: a frame was {oldest} ms old");
            let bytes_per_second = ages.len() * frame_bytes(0) / 100;
            assert!(bytes_per_second >= 18_000, "{case}: only {bytes_per_second} B/s");
        }
    }
}

#[test]
fn a_link_that_fits_one_frame_at_a_time_is_not_flooded_whenever_it_catches_up() {
    let path = Path { round_trip_ms: 20, bytes_per_second: |_| 5000, frame_bytes: |_| 12_000 };
    let settled = path.run().into_iter().filter(|tick| tick.at_ms >= 40_000);
    let oldest = settled.filter_map(|tick| tick.age_ms).max().unwrap();
    assert!(oldest <= 2500, "a frame that takes 2,400 ms on the wire was {oldest} ms old");
}

#[test]
fn a_link_that_recovers_gets_every_tick_again() {
    let bytes_per_second = |now| if (30_000..60_000).contains(&now) { 5000 } else { 1_000_000 };
    let ticks = Path { round_trip_ms: 100, bytes_per_second, frame_bytes: |_| 5000 }.run();
    let skipped: Vec<_> = ticks.iter().filter(|t| t.age_ms.is_none()).map(|t| t.at_ms).collect();
    assert!(skipped.len() > 400);
    assert!(skipped.iter().all(|at| (30_000..63_000).contains(at)), "{skipped:?}");
}

#[test]
fn hard_caps_hold_inside_the_ack_timeout() {
    let limits = Limits::default();
    let frames_until_held = |bytes| {
        let mut flow = flow();
        let sent = (0..100_000).take_while(|_| {
            let ready = flow.is_ready(ms(1));
            flow.on_frame(bytes, ms(1));
            ready
        });
        sent.count()
    };
    assert_eq!(frames_until_held(1), limits.in_flight_frames);
    assert_eq!(frames_until_held(32 * 1024), limits.in_flight_bytes / (32 * 1024));
}

#[test]
fn acknowledging_unread_frames_buys_nothing() {
    let mut flow = flow();
    let bytes = Limits::default().unwritten_bytes;
    flow.on_frame(bytes, ms(10));
    flow.on_queued(bytes, ms(10));
    assert_eq!(flow.on_ack(1, ms(20)), Acked::Progress);
    assert!(!flow.is_ready(ms(30)));
    assert_eq!(flow.stalled_since(), Some(ms(10)));
    flow.on_written(bytes, || ms(40));
    assert!(flow.is_ready(ms(40)));
    assert_eq!(flow.stalled_since(), None);
}

#[test]
fn only_a_new_ack_for_a_sent_frame_is_progress() {
    let mut flow = flow();
    assert_eq!(flow.on_ack(1, ms(0)), Acked::NeverSent);
    flow.on_frame(10, ms(100));
    flow.on_frame(10, ms(200));
    assert_eq!(flow.stalled_since(), Some(ms(100)));
    assert_eq!(flow.on_ack(u64::MAX, ms(300)), Acked::NeverSent);
    assert_eq!(flow.on_ack(1, ms(300)), Acked::Progress);
    assert_eq!(flow.on_ack(1, ms(400)), Acked::NothingNew);
    assert_eq!(flow.stalled_since(), Some(ms(300)));
    assert_eq!(flow.on_ack(2, ms(500)), Acked::Progress);
    assert_eq!(flow.stalled_since(), None);
}

#[test]
fn a_client_is_not_stalled_for_the_time_that_the_relay_did_not_read() {
    let mut flow = Flow::new(&Limits::default(), &Timeouts::default(), Duration::ZERO);
    flow.on_frame(10, Duration::from_secs(1));
    flow.excuse_acks(Duration::from_secs(29));
    assert_eq!(flow.stalled_since(), Some(Duration::from_secs(29)));
}
