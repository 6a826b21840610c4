//! A seeded simulation that checks the real core against its promises. The `driver` applies a
//! random game (`generate`) to the real core and to a naive model (`model`). It also stalls,
//! coalesces, reconnects, changes publisher and misses ticks. After every call into the core, each
//! client's frames go through the real replica and are compared with the model (`check`). At
//! the end, the game is played again without what one viewer never may see (`twin`).

mod check;
mod coverage;
mod driver;
mod generate;
mod log;
mod model;
pub mod reference;
#[cfg(test)]
mod transfer;
mod twin;

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use rayon::prelude::*;

pub use coverage::Coverage;
use driver::Driver;

/// What happened in a run, line by line. It is only kept on request, since that is slow.
struct Trace(Option<Vec<String>>);

impl Trace {
    fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.0 {
            lines.push(without_defaults(line()));
        }
    }
}

/// A broken promise. The seed reproduces it.
#[derive(Debug)]
pub struct Failure {
    pub seed: u64,
    error: anyhow::Error,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seed = self.seed;
        let mut causes = self.error.chain().rev().map(|cause| without_defaults(cause.to_string()));
        writeln!(f, "seed {seed}: {}", causes.next().unwrap_or_default())?;
        causes.try_for_each(|cause| writeln!(f, "{cause}"))?;
        writeln!(f, "To trace it: cargo run -p viewcast-sim --example simulate -- {seed}")
    }
}

/// Runs the seeds on the current rayon pool. Failures come in the order of their seeds.
pub fn simulate(seeds: Range<u64>) -> (Coverage, Vec<Failure>) {
    let one = |seed| {
        let mut coverage = Coverage::default();
        let failure = run(seed, &mut coverage, &mut Trace(None)).err();
        (coverage, Vec::from_iter(failure))
    };
    seeds.into_par_iter().map(one).reduce(Default::default, |mut all, (coverage, failures)| {
        all.0 += &coverage;
        all.1.extend(failures);
        all
    })
}

/// Runs one seed, and lists every call into the core and every frame up to the end or the failure.
pub fn trace(seed: u64) -> (Vec<String>, Option<Failure>) {
    let mut trace = Trace(Some(Vec::new()));
    let failure = run(seed, &mut Coverage::default(), &mut trace).err();
    (trace.0.unwrap_or_default(), failure)
}

fn run(seed: u64, coverage: &mut Coverage, trace: &mut Trace) -> Result<(), Failure> {
    let play = || Driver::new(seed, coverage, trace)?.run()?.check(coverage);
    let outcome = catch_unwind(AssertUnwindSafe(play));
    outcome.unwrap_or_else(|_| Err(anyhow!("a panic"))).map_err(|error| Failure { seed, error })
}

/// Takes the absent and empty fields out of `Debug` text, which are most of it.
fn without_defaults(mut text: String) -> String {
    for empty in [": None", ": []", ": {}", ": false"] {
        let mut pieces: Vec<_> = text.split(empty).collect();
        let last = pieces.pop().unwrap_or_default();
        let is_name = |c: char| c.is_ascii_lowercase() || c == '_';
        let kept = pieces.iter().map(|piece| piece.trim_end_matches(is_name));
        text = kept.map(|piece| piece.trim_end_matches([',', ' '])).chain([last]).collect();
    }
    text.replace("{,", "{")
}
