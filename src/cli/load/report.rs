//! The figures of a run, as JSON or for reading.

use std::{fmt, time::Duration};

use serde::Serialize;

use super::trial::{Outcome, frames_expected};
use super::{Args, check::Verdict, game::Game, relay::Metrics, socket::Transport};

/// `docs/operating.md` defines each field.
#[derive(Serialize)]
pub(super) struct Report {
    workload: String,
    transport: Transport,
    worlds: usize,
    viewers: u64,
    seconds: u32,
    frames_expected: u64,
    frames_published: u64,
    frames_received: u64,
    bytes_per_frame: u64,
    clients_lost: usize,
    clients_checked: usize,
    frames_checked: u64,
    mismatches: u64,
    #[serde(skip)]
    pub first_mismatch: Option<String>,
    latency_p50_ms: Option<f64>,
    latency_p99_ms: Option<f64>,
    relay_cpu_us_per_frame: Option<f64>,
    floor_cpu_us_per_frame: Option<f64>,
    generator_cpu_us_per_frame: Option<f64>,
    relay_rss_mb: Option<f64>,
    relay_rss_before_joins_mb: Option<f64>,
    visible_pairs: Option<u64>,
}

impl Report {
    pub fn new(
        args: &Args,
        games: &[Game],
        outcome: &Outcome,
        floor: Option<Duration>,
        verdict: Verdict,
    ) -> Self {
        let Outcome { totals, before_joins, at_start, at_end, .. } = outcome;
        let rise = |series| Some(at_end.get(series)? - at_start.get(series)?);
        // The scrapes are a little further apart than the measurement is long.
        let share = f64::from(args.seconds) / (at_end.at - at_start.at).as_secs_f64();
        let per_frame = |seconds: f64| figure(seconds * share * 1e6 / totals.frames() as f64);
        let megabytes = |at: &Metrics| figure(at.get("process_resident_memory_bytes")? / 1e6);
        let pairs = rise("viewcast_pairs_served_total").zip(rise("viewcast_ticks_total"));
        let pairs = pairs.and_then(|(pairs, ticks)| figure(pairs / ticks * games.len() as f64));
        Self {
            workload: args.workload.clone(),
            transport: args.transport,
            worlds: games.len(),
            viewers: games.iter().map(|game| game.viewers().end).sum(),
            seconds: args.seconds,
            frames_expected: frames_expected(games, args.seconds),
            frames_published: games.iter().map(|g| g.measured.count() * g.viewers().end).sum(),
            frames_received: totals.frames(),
            bytes_per_frame: totals.bytes_per_frame(),
            clients_lost: outcome.clients_lost,
            clients_checked: verdict.clients,
            frames_checked: verdict.frames,
            mismatches: verdict.mismatches + outcome.corruptions.len() as u64,
            first_mismatch: verdict.first_mismatch.or(outcome.corruptions.first().cloned()),
            latency_p50_ms: totals.latency_ms(0.5).and_then(figure),
            latency_p99_ms: totals.latency_ms(0.99).and_then(figure),
            relay_cpu_us_per_frame: rise("process_cpu_seconds_total").and_then(per_frame),
            floor_cpu_us_per_frame: floor.and_then(|floor| figure(floor.as_secs_f64() * 1e6)),
            generator_cpu_us_per_frame: outcome.cpu_time.and_then(|t| per_frame(t.as_secs_f64())),
            relay_rss_mb: megabytes(at_end),
            relay_rss_before_joins_mb: megabytes(before_joins),
            visible_pairs: pairs.map(|pairs| pairs as u64),
        }
    }

    fn describe_cpu(&self, us_per_frame: Option<f64>) -> String {
        let frames_per_second = self.frames_received as f64 / f64::from(self.seconds);
        or_unknown(
            us_per_frame.map(|us| {
                format!("{us:.1} µs per frame, {:.2} cores", us * frames_per_second / 1e6)
            }),
        )
    }
}

/// Rounds to two decimals. Returns `None` for the result of a division by zero.
fn figure(value: f64) -> Option<f64> {
    value.is_finite().then(|| (value * 100.0).round() / 100.0)
}

fn or_unknown(text: Option<String>) -> String {
    text.unwrap_or_else(|| "unknown".into())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, worlds, viewers, seconds, frames_expected, frames_received, .. } =
            self;
        let transport = match self.transport {
            Transport::Ws => "WebSocket",
            Transport::Grpc => "gRPC",
            Transport::Webtransport => "WebTransport",
        };
        writeln!(
            f,
            "{workload}: {viewers} {transport} clients in {worlds} world(s), for {seconds} s"
        )?;
        let mut row = |label: &str, text: String| write!(f, "\n  {label:<15}{text}");

        // The share is rounded down, so that 100% means all.
        let percent = (*frames_received as f64 * 1e4 / *frames_expected as f64).floor() / 100.0;
        let bytes = self.bytes_per_frame;
        let frames = format!("{frames_received} of {frames_expected} ({percent}%), {bytes} B each");
        row("Frames", frames)?;
        if self.frames_published < *frames_expected {
            let late = frames_expected - self.frames_published;
            row("", format!("{late} were of ticks that could not be published in time"))?;
        }
        if self.clients_lost > 0 {
            row("Clients lost", self.clients_lost.to_string())?;
        }
        let Self { mismatches, frames_checked, clients_checked, .. } = self;
        let checked = format!("{frames_checked} frames of {clients_checked} clients");
        row("Mismatches", format!("{mismatches} in {checked} checked in full"))?;
        if (*clients_checked as u64) < *viewers {
            row("", "the others only read headers and acknowledged".into())?;
        }
        let latency = self.latency_p50_ms.zip(self.latency_p99_ms);
        let latency =
            latency.map(|(p50, p99)| format!("median {p50:.1} ms, 99% within {p99:.1} ms"));
        row("Latency", or_unknown(latency))?;
        row("Relay CPU", self.describe_cpu(self.relay_cpu_us_per_frame))?;
        let floor = self.floor_cpu_us_per_frame.map(|floor| match self.relay_cpu_us_per_frame {
            Some(relay) => {
                format!("{floor:.1} µs per frame; the relay takes {:.2}×", relay / floor)
            }
            None => format!("{floor:.1} µs per frame"),
        });
        row("Socket floor", or_unknown(floor))?;
        row("Generator CPU", self.describe_cpu(self.generator_cpu_us_per_frame))?;
        let memory = self.relay_rss_mb.zip(self.relay_rss_before_joins_mb);
        let memory =
            memory.map(|(rss, before)| format!("{rss:.1} MB; {before:.1} MB before the joins"));
        row("Relay memory", or_unknown(memory))?;
        row("Visible pairs", or_unknown(self.visible_pairs.map(|pairs| pairs.to_string())))
    }
}
