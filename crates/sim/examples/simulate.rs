//! Runs the simulation on a range of seeds, or traces one seed.
//!
//! `cargo run --release -p viewcast-sim --example simulate -- 0..20000`

use std::process::ExitCode;

use anyhow::{Context, Result};

const USAGE: &str = "give a range of seeds, such as 0..20000, or one seed to trace";
/// Further failures get one line each.
const FAILURES_IN_FULL: usize = 3;

fn main() -> Result<ExitCode> {
    let seeds = std::env::args().nth(1).context(USAGE)?;
    let number = |text: &str| text.parse::<u64>().context(USAGE);
    let failures = if let Some((start, end)) = seeds.split_once("..") {
        let (coverage, failures) = viewcast_sim::simulate(number(start)?..number(end)?);
        println!("{coverage}");
        failures
    } else {
        let (lines, failure) = viewcast_sim::trace(number(&seeds)?);
        println!("{}\n", lines.join("\n"));
        Vec::from_iter(failure)
    };

    for (index, failure) in failures.iter().enumerate() {
        let text = failure.to_string();
        let first_line = text.lines().next().unwrap_or_default();
        println!("{}", if index < FAILURES_IN_FULL { &text } else { first_line });
    }
    println!("seeds {seeds}: {} failed", failures.len());
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
