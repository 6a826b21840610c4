use super::*;

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

#[tokio::test(start_paused = true)]
async fn samples_do_not_pile_up_when_nobody_scrapes() {
    const SAMPLES: usize = 100_000;
    const ROUNDS: usize = 20;
    let telemetry = Arc::new(Telemetry::new().unwrap());
    tokio::spawn(telemetry.clone().keep_up());
    // The first backtrace loads symbols for good, and another test's panic could be that one.
    let _ = std::backtrace::Backtrace::force_capture().to_string();
    let before = HEAP.current_usage();
    for _ in 0..ROUNDS {
        (0..SAMPLES).for_each(|_| telemetry.tick_duration.record(0.001));
        tokio::time::sleep(UPKEEP_INTERVAL * 2).await;
    }
    // Other tests share the heap, and give back what they take.
    let started = std::time::Instant::now();
    while HEAP.current_usage() > before + ROUNDS * SAMPLES * size_of::<f64>() / 2 {
        assert!(started.elapsed() < Duration::from_secs(60), "the samples are still there");
        std::thread::sleep(Duration::from_millis(10));
    }
    let count = format!("viewcast_tick_duration_seconds_count {}\n", ROUNDS * SAMPLES);
    assert!(telemetry.render(&Gauges::default()).contains(&count));
}
