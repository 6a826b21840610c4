//! Real clients that draw 60 frames a second, half on each transport.

use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use viewcast_client::{Client, ClientOptions, Fallback, Notice};

use crate::game::{RUNNERS, SPEED, clock};

const TRANSPORTS: [(&str, &str); 2] = [("ws", "ws"), ("webtransport", "https")];
const FRAME: Duration = Duration::from_micros(16_667);
const FRAMES_PER_INPUT: u64 = 2;
/// The warm-up lets handshakes recover from lost packets, and timelines settle.
const WARM_UP: Duration = Duration::from_secs(15);
/// A frame that plays slower than this is a visible hitch.
const STALL_SPEED: f64 = 0.75;

#[derive(Debug, Serialize)]
pub struct Report {
    transport: &'static str,
    /// The percentage of rendered frames that stalled.
    stalled_percent: f64,
    /// The mean time from a moment in the game to its being drawn.
    delay_ms: f64,
    /// How old the newest position of a runner is, over all runners and rendered frames.
    state_age_p50_ms: f64,
    state_age_p99_ms: f64,
    frames_drawn: usize,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            transport, stalled_percent, delay_ms, state_age_p50_ms, state_age_p99_ms, ..
        } = self;
        write!(f, "{transport:12} {stalled_percent:5.2}% stalled, delay {delay_ms:.0} ms, ")?;
        write!(f, "state age {state_age_p50_ms:.0} ms (median), {state_age_p99_ms:.0} ms (p99)")
    }
}

#[derive(Default)]
struct Tally {
    frames: usize,
    stalled: usize,
    delay: f64,
    ages: Vec<f32>,
}

pub fn run<'a>(
    relay: &str,
    tokens: impl Iterator<Item = &'a str>,
    length: Duration,
) -> Result<Vec<Report>> {
    let (mut clients, mut options) = (Vec::new(), ClientOptions::default());
    options.fallback = Fallback::Off;
    for (token, (_, scheme)) in tokens.zip(TRANSPORTS.into_iter().cycle()) {
        clients.push(Client::connect_with(&format!("{scheme}://{relay}"), token, &options)?);
    }
    let mut tallies = TRANSPORTS.map(|_| Tally::default());
    let started = Instant::now();
    let mut drawn_at = started;
    for frame in 0.. {
        thread::sleep((drawn_at + FRAME).saturating_duration_since(Instant::now()));
        let now = Instant::now();
        let dt = (now - std::mem::replace(&mut drawn_at, now)).as_secs_f64();
        if now - started > WARM_UP + length {
            break;
        }
        for (index, client) in clients.iter_mut().enumerate() {
            let (before, mut lost) = (client.scene().render_time(), None);
            client.update(dt, |notice| {
                if let Notice::Disconnected { error, .. } = notice {
                    lost = Some(error.clone());
                }
            });
            if frame % FRAMES_PER_INPUT == 0 {
                client.send_input(b"forward").ok();
            }
            if now - started > WARM_UP {
                ensure!(lost.is_none(), "player {index} was disconnected: {lost:?}");
                let tally = &mut tallies[index % TRANSPORTS.len()];
                tally
                    .add(client, before, dt)
                    .with_context(|| format!("player {index} sees no game"))?;
            }
        }
    }
    Ok(TRANSPORTS.into_iter().zip(tallies).map(|((name, _), tally)| tally.report(name)).collect())
}

impl Tally {
    fn add(&mut self, client: &Client, time_before: Option<f64>, dt: f64) -> Option<()> {
        let (now, time) = (clock(), client.scene().render_time()?);
        self.frames += 1;
        self.stalled += usize::from(time - time_before? < STALL_SPEED * dt);
        self.delay += now - time;
        for id in 0..RUNNERS {
            let [x, ..] = client.scene().replica().get(id)?.position?;
            self.ages.push((now - x / SPEED) as f32);
        }
        Some(())
    }

    fn report(mut self, transport: &'static str) -> Report {
        self.ages.sort_unstable_by(f32::total_cmp);
        let age_ms =
            |percent: usize| (f64::from(self.ages[self.ages.len() * percent / 100]) * 1e3).round();
        Report {
            transport,
            stalled_percent: (1e4 * self.stalled as f64 / self.frames as f64).round() / 100.0,
            delay_ms: (1e3 * self.delay / self.frames as f64).round(),
            state_age_p50_ms: age_ms(50),
            state_age_p99_ms: age_ms(99),
            frames_drawn: self.frames,
        }
    }
}
