//! One client on the owner and one on a follower, at the same time.

use std::{mem, time::Duration};

use anyhow::Result;
use viewcast_workload::Workload;

use crate::report::{TAIL, Table};
use crate::{Args, crowd::Crowd, driver::Driver, nodes::Nodes};

/// This interval shares no factor with the tick interval, so inputs meet every part of a tick.
const INPUT_INTERVAL: Duration = Duration::from_millis(23);
const WARM_UP_TICKS: u64 = 20;
/// A 99th percentile needs more ticks than a mean does.
const TURNS_PER_ROUND: u64 = 4;

pub async fn measure(args: &Args, nodes: &Nodes, workload: Workload) -> Result<()> {
    let world = format!("{} of {} entities", workload.world().name, workload.entities().len());
    let mut driver = Driver::start(workload, &[&nodes.owner]).await?;
    let mut places = [("the owner", &nodes.owner), ("a follower", &nodes.followers[0])];
    let mut table = Table::new("latency");
    for round in 1..=args.rounds {
        eprintln!("latency, {world}: round {round} of {}", args.rounds);
        let mut crowd =
            Crowd::join(&driver, &places.map(|(_, relay)| relay), INPUT_INTERVAL).await?;
        crowd.catch_up(&mut driver).await?;
        crowd.send_inputs();
        driver.run_for(WARM_UP_TICKS).await?;

        driver.shared.lock().input_micros.clear();
        let first = driver.tick();
        driver.run_for(TURNS_PER_ROUND * args.ticks).await?;
        let (ticks, inputs) =
            (first..driver.tick(), mem::take(&mut driver.shared.lock().input_micros));
        crowd.catch_up(&mut driver).await?;

        for ((viewer, (place, _)), arrivals) in (0..).zip(places).zip(crowd.arrivals(&ticks)) {
            let row = format!("{world}, on {place}");
            let frames = arrivals.iter().map(|arrival| ("tick_to_frame_ms", arrival.micros));
            let inputs = inputs.get(&viewer).into_iter().flatten();
            let samples = frames.chain(inputs.map(|&micros| ("input_to_publisher_ms", micros)));
            table.add(&row, samples.map(|(column, micros)| (column, micros as f64 / 1e3)));
            let share = arrivals.len() as f64 / (ticks.end - ticks.start) as f64;
            table.add(&row, [("frames_missed_percent", 100.0 * (1.0 - share))]);
        }
        crowd.leave(&mut driver).await?;
        // The two viewers see different things, so they swap nodes in each round.
        places.reverse();
    }
    table.print(TAIL, args.json);
    Ok(())
}
