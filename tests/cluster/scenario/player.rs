//! A client that checks every frame, and connects again whenever it may.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{MissedTickBehavior, interval, sleep};
use viewcast_client::Error;

use super::frame_checker::{Coverage, FrameChecker};
use super::{Shared, ZOMBIE_TICKS, activity_checker};
use crate::fixture::*;

const INPUT_INTERVAL: Duration = Duration::from_millis(30);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub struct Player {
    pub viewer: u64,
    /// The address that the player connects to next.
    pub relay: SocketAddr,
    pub sends_inputs: bool,
    /// The player's node may apply ticks of a publisher that has been replaced.
    pub may_meet_zombies: bool,
    pub connection: Option<u64>,
    pub inputs_sent: u64,
    pub input_acked: u64,
    /// How each connection ended: a close reason, or `lost`.
    pub ends: Vec<&'static str>,
    pub seen: Coverage,
}

impl Player {
    /// Only odd viewers send inputs. The others never have one unconfirmed, so nothing may close
    /// them.
    pub fn new(viewer: u64, relay: SocketAddr) -> Self {
        Self {
            viewer,
            relay,
            sends_inputs: viewer % 2 == 1,
            may_meet_zombies: false,
            connection: None,
            inputs_sent: 0,
            input_acked: 0,
            ends: Vec::new(),
            seen: Coverage::default(),
        }
    }
}

pub async fn run(shared: Shared, viewer: u64, token: String) -> Result<()> {
    let (index, transport) = (viewer as usize - 1, TRANSPORTS[viewer as usize / 2 % 2]);
    loop {
        let (relay, streams) = {
            let state = shared.lock();
            (state.players[index].relay, state.activity.streams())
        };
        match Connection::connect(&format!("{transport}://{relay}"), &token).await {
            Ok(connection) => {
                let end = session(&shared, index, connection, streams).await;
                let end = end.and_then(name).with_context(|| format!("viewer {viewer}"))?;
                let player = &mut shared.lock().players[index];
                player.connection = None;
                player.ends.push(end);
            }
            Err(refusal) => drop(name(refusal).with_context(|| format!("viewer {viewer}"))?),
        }
        sleep(RETRY).await;
    }
}

/// Names the end, and fails if a real client would give up after it.
fn name(end: Error) -> Result<&'static str> {
    match end {
        Error::Closed(close) if close.retry != Retry::Never => Ok(close.reason.name()),
        Error::Network { .. } | Error::Timeout { .. } => Ok("lost"),
        _ => bail!(end),
    }
}

/// Checks frames and sends inputs, and returns the error that ended the connection.
async fn session(
    shared: &Shared,
    index: usize,
    mut connection: Connection,
    streams: usize,
) -> Result<Error> {
    let (viewer, id) = (connection.welcome().viewer, connection.welcome().connection);
    {
        let player = &mut shared.lock().players[index];
        player.connection = Some(id);
        player.inputs_sent = 0;
        player.input_acked = 0;
    }
    let (mut checker, mut changes) = (FrameChecker::new(viewer, shared.lock().tick()), Vec::new());
    let mut last = None;
    let mut clock = interval(INPUT_INTERVAL);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let frame = tokio::select! {
            frame = connection.next() => Some(frame),
            _ = clock.tick() => None,
        };
        let state = &mut *shared.lock();
        let player = &mut state.players[index];
        let mut frame = match frame {
            Some(Ok(frame)) => frame,
            Some(Err(end)) => return Ok(end),
            None if player.sends_inputs => {
                let input = activity_checker::input(viewer, player.inputs_sent + 1, streams);
                // If the connection has ended, `next` says why.
                player.inputs_sent += u64::from(connection.send_input(&input, None).is_ok());
                continue;
            }
            None => continue,
        };
        changes.append(&mut frame.changes);
        if frame.header.more {
            continue;
        }
        frame.changes = std::mem::take(&mut changes);
        if frame.header.tick >= ZOMBIE_TICKS && player.may_meet_zombies {
            checker.skip(&frame);
            continue;
        }
        let checked = checker.check(&frame, connection.replica(), &state.history, &mut player.seen);
        checked.with_context(|| format!("after {last:?}\ncame {frame:?}\n"))?;
        last = Some(frame);
        if let Some(ack) = connection.replica().input_ack() {
            ensure!(ack.state == id.to_le_bytes(), "{ack:?} is another connection's");
            ensure!(ack.sequence >= player.input_acked, "{ack:?} is older than the last");
            player.input_acked = ack.sequence;
        }
    }
}
