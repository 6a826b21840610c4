//! One workload on both sides, which take turns of one pass interval.

use anyhow::{Context, Result};
use serde::Serialize;
use viewcast_workload::Workload;

use crate::peer::Peer;
use crate::step::Cost;
use crate::viewcast::Viewcast;

const SEED: u64 = 1;
/// The peer's time grows with viewers × entities. Measuring covers about this many of those.
const COMBINATIONS: usize = 100_000_000;
const MIN_TURNS: usize = 2;
const MAX_TURNS: usize = 30;

pub const HEADING: &str =
    "workload     Viewcast ms    peer ms  speed-up  Viewcast B/viewer  peer B/viewer   share";

/// Each figure is a mean per tick. Bytes are per viewer.
#[derive(Serialize)]
pub struct Comparison {
    workload: &'static str,
    viewcast_ms: f64,
    peer_ms: f64,
    viewcast_bytes: f64,
    peer_bytes: f64,
}

impl Comparison {
    pub fn to_row(&self) -> String {
        let Self { workload, viewcast_ms, peer_ms, viewcast_bytes, peer_bytes } = self;
        let (speed_up, share) = (peer_ms / viewcast_ms, 100.0 * viewcast_bytes / peer_bytes);
        format!(
            "{workload:<12} {viewcast_ms:>11.3} {peer_ms:>10.3} {speed_up:>8.1}× \
             {viewcast_bytes:>18.0} {peer_bytes:>14.0} {share:>6.1}%"
        )
    }
}

pub fn measure(name: &'static str) -> Result<Comparison> {
    let workload = Workload::named(name, SEED).context("unknown workload")?;
    let (viewers, entities) = (workload.viewers().count(), workload.entities().len());
    eprintln!("{name}: {viewers} viewers, {entities} entities");
    let mut relay = Viewcast::new(workload)?;
    let (join, _) = relay.tick().context("Viewcast")?;
    let mut peer = Peer::new(&join).context("bevy_replicon")?;

    let pass_ticks = relay.pass_ticks();
    let turns = (COMBINATIONS / (viewers * entities * pass_ticks)).clamp(MIN_TURNS, MAX_TURNS);
    let mut phase = |label: &str, turns: usize| -> Result<(Cost, Cost)> {
        let (mut ours, mut theirs) = (Cost::default(), Cost::default());
        for turn in 1..=turns {
            if turn.is_multiple_of(turns.div_ceil(4)) {
                eprintln!("{name}: {label}, pass interval {turn} of {turns}");
            }
            let mut steps = Vec::new();
            for _ in 0..pass_ticks {
                let (step, cost) = relay.tick().context("Viewcast")?;
                steps.push(step);
                ours += cost;
            }
            for step in &steps {
                theirs += peer.tick(step).context("bevy_replicon")?;
            }
        }
        Ok((ours, theirs))
    };
    phase("warming up", turns / 2)?;
    let (ours, theirs) = phase("measuring", turns)?;
    peer.verify_nothing_is_resent()?;

    let ticks = (turns * pass_ticks) as f64;
    let per_viewer = |cost: Cost| cost.bytes as f64 / ticks / viewers as f64;
    Ok(Comparison {
        workload: name,
        viewcast_ms: ours.cpu_ms / ticks,
        peer_ms: theirs.cpu_ms / ticks,
        viewcast_bytes: per_viewer(ours),
        peer_bytes: per_viewer(theirs),
    })
}
