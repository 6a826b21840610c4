//! Whether one process's memory is flat.

use std::fmt;

use anyhow::{Result, ensure};

/// An allocator's high-water mark creeps as rare peaks come by.
const TOLERANCE_KIB: u64 = 1024;
/// The clients come and go, and there are about this many.
const TOLERANCE_FILES: u64 = 16;

#[derive(Debug, Clone, Copy)]
pub struct Sample {
    /// Anonymous memory, resident or swapped. The executable's own pages do not count.
    pub kib: u64,
    pub open_files: u64,
}

/// Evenly spaced samples from one life of the relay.
#[derive(Debug, Default)]
pub struct Memory(pub Vec<Sample>);

impl Memory {
    /// The first quarter is for warming up. The last may not be higher than the second.
    pub fn verdict(&self) -> Result<()> {
        let [_, before, _, after] = self.medians(|sample| sample.kib);
        ensure!(after <= before + TOLERANCE_KIB, "memory grew from {before} to {after} KiB");
        let [_, before, _, after] = self.medians(|sample| sample.open_files);
        ensure!(after <= before + TOLERANCE_FILES, "open files grew from {before} to {after}");
        Ok(())
    }

    fn medians(&self, figure: fn(&Sample) -> u64) -> [u64; 4] {
        [0, 1, 2, 3].map(|quarter| {
            let [start, end] = [quarter, quarter + 1].map(|edge| edge * self.0.len() / 4);
            let mut figures: Vec<_> = self.0[start..end].iter().map(figure).collect();
            figures.sort_unstable();
            figures[figures.len() / 2]
        })
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "median KiB, by quarter      {:?}", self.medians(|sample| sample.kib))?;
        write!(f, "median open files           {:?}", self.medians(|sample| sample.open_files))
    }
}

#[test]
fn warming_up_and_a_peak_are_flat_but_a_slow_leak_is_not() {
    let is_flat = |sample: fn(u64) -> (u64, u64)| {
        let samples = (0..1000).map(sample).map(|(kib, open_files)| Sample { kib, open_files });
        Memory(samples.collect()).verdict().is_ok()
    };
    assert!(is_flat(|at| (100 * at.min(250), 50)));
    assert!(is_flat(|at| (if at > 950 { 90_000 } else { 9_000 }, 50)));
    assert!(!is_flat(|at| (9_000 + 3 * at, 50)));
    assert!(!is_flat(|at| (9_000, 50 + at / 20)));
}
