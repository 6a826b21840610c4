//! Plays a recorded trace of inserts and steps through a timeline, and prints a line for each step.
//!
//!     replay_trace [--classic] FILE
//!
//! FILE is JSON: `{"settings": {"send_interval": S}, "ops": [{"op": "insert", "remote_time": R,
//! "local_time": L, "value": V}, {"op": "step", "dt": D}]}`.

use std::io::{BufWriter, Write, stdout};
use std::{env, error::Error, fs, process::ExitCode};

use serde::Deserialize;
use serde_json::json;
use viewcast_client::{ClassicSettings, Timeline};

#[derive(Deserialize)]
struct Trace {
    settings: Settings,
    ops: Vec<Op>,
}

#[derive(Deserialize)]
struct Settings {
    send_interval: f64,
    dynamic_adjustment: Option<bool>,
    buffer_time_multiplier: Option<f64>,
    catchup_speed: Option<f64>,
    slowdown_speed: Option<f64>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Op {
    Insert { remote_time: f64, local_time: f64, value: f64 },
    Step { dt: f64 },
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [path] => replay(path, false).map_err(|error| format!("{path}: {error}")),
        [flag, path] if flag == "--classic" => {
            replay(path, true).map_err(|error| format!("{path}: {error}"))
        }
        _ => Err("usage: replay_trace [--classic] FILE".into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn replay(path: &str, is_classic: bool) -> Result<(), Box<dyn Error>> {
    let Trace { settings, ops } = serde_json::from_slice(&fs::read(path)?)?;
    if settings.send_interval <= 0.0 {
        return Err("settings.send_interval must be positive".into());
    }
    let mut timeline = if is_classic {
        let mut classic = ClassicSettings::new(settings.send_interval);
        classic.dynamic = settings.dynamic_adjustment.unwrap_or(classic.dynamic);
        classic.buffer_multiplier =
            settings.buffer_time_multiplier.unwrap_or(classic.buffer_multiplier);
        classic.catchup_speed = settings.catchup_speed.unwrap_or(classic.catchup_speed);
        classic.slowdown_speed = settings.slowdown_speed.unwrap_or(classic.slowdown_speed);
        Timeline::classic(classic)
    } else {
        Timeline::new(settings.send_interval)
    };
    let mut out = BufWriter::new(stdout());
    for op in ops {
        match op {
            Op::Insert { remote_time, local_time, value } => {
                timeline.insert(remote_time, local_time, value);
            }
            Op::Step { dt } => {
                timeline.advance(dt);
                let value = timeline.sample().map(|at| at.from + (at.to - at.from) * at.t);
                let time = timeline.time().unwrap_or(0.0);
                writeln!(out, "{}", json!({"timeline": time, "value": value}))?;
            }
        }
    }
    Ok(out.flush()?)
}
