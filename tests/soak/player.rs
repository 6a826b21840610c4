//! Clients that come, go and stall, and check each whole frame against what was published.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use tokio::{sync::watch, time::sleep};
use viewcast_client::{Connection, Error};
use viewcast_testkit::relay::TRANSPORTS;
use viewcast_wire::CloseReason;
use viewcast_workload::published::{check_entity, check_none_missing, find_entity};

use crate::{counters::Counters, generator::Oracle, life::Life};

const RETRY: Duration = Duration::from_millis(100);
/// This is longer than the relay's stall timeout of 30 s.
const LONGEST_STALL: Duration = Duration::from_secs(40);

/// What a player does between runs of frames.
#[derive(Clone, Copy, PartialEq)]
pub enum Behaviour {
    Stays,
    Reconnects,
    /// The player connects again before it drops the old connection.
    Replaces,
    /// The player is a recent visitor, until the game removes that viewer.
    Visits,
    /// The player stops reading, each time for twice as long, until the relay closes it.
    Stalls,
}

pub struct Player {
    pub viewer: u64,
    pub behaviour: Behaviour,
    pub oracle: Arc<Oracle>,
    pub counters: Arc<Counters>,
    /// The last tick at which the player's whole view was right.
    pub right_at: watch::Sender<u64>,
}

/// A visitor was removed while its token was on the way, or a token is older than the relay's records.
fn is_void(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Closed(close))
        if close.reason == CloseReason::BadToken && close.detail.contains("void"))
}

impl Player {
    pub async fn run(self, lives: watch::Receiver<Life>) -> Result<Infallible> {
        let mut token = None;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.viewer);
        loop {
            let life = lives.borrow().clone();
            let Err(error) = self.live(&life, &mut token, &mut rng).await;
            if is_void(&error) {
                token = None;
            } else if !self.expects(&error, &life) {
                let world = &self.oracle.world.name;
                return Err(error.context(format!("player {} of {world}", self.viewer)));
            }
            sleep(RETRY).await;
        }
    }

    fn expects(&self, error: &anyhow::Error, life: &Life) -> bool {
        match error.downcast_ref() {
            Some(Error::Closed(close)) => match (close.reason, self.behaviour) {
                (CloseReason::ViewerRemoved, Behaviour::Visits) => self.counters.visitors.add(),
                (CloseReason::TooSlow, Behaviour::Stalls) => self.counters.too_slow.add(),
                // The game has not yet opened its world in this life of the relay.
                (CloseReason::WorldNotFound, _) => {}
                _ => return false,
            },
            Some(Error::Network { .. } | Error::NotConnected) => {
                return life.over.is_cancelled();
            }
            _ => return error.is::<tonic::Status>() && life.over.is_cancelled(),
        }
        true
    }

    async fn live(
        &self,
        life: &Life,
        token: &mut Option<String>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Infallible> {
        let mut connection = self.connect(life, token).await?;
        let mut stall = Duration::from_millis(625);
        loop {
            self.read_frames(&mut connection, rng.random_range(10..60)).await?;
            match self.behaviour {
                Behaviour::Stays => {}
                // The viewer was removed before the player connected.
                Behaviour::Visits if connection.replica().avatar().is_none() => {
                    connection = self.connect(life, token).await?;
                }
                Behaviour::Visits => {}
                Behaviour::Reconnects => {
                    drop(connection);
                    sleep(RETRY).await;
                    connection = self.connect(life, token).await?;
                }
                Behaviour::Replaces => {
                    connection = self.connect(life, token).await?;
                    self.counters.replacements.add();
                }
                Behaviour::Stalls => {
                    let _ = life.over.run_until_cancelled(sleep(stall)).await;
                    stall = LONGEST_STALL.min(2 * stall);
                    self.counters.stalls.add();
                    // What has queued up meanwhile is old, and would be older after the next stall.
                    let now = self.oracle.tick();
                    while *self.right_at.borrow() < now {
                        self.read_frames(&mut connection, 1).await?;
                    }
                }
            }
        }
    }

    async fn connect(&self, life: &Life, kept: &mut Option<String>) -> Result<Connection> {
        let is_visitor = self.behaviour == Behaviour::Visits;
        let token = match kept {
            Some(token) if !is_visitor => token,
            _ => {
                let viewer =
                    if is_visitor { self.oracle.visitor_for(self.viewer) } else { self.viewer };
                let (world, lifetime) = (&self.oracle.world.name, Some(30 * 86_400));
                kept.insert(life.relay.try_token(world, viewer, lifetime).await?)
            }
        };
        let connection = life.relay.connect(TRANSPORTS[self.viewer as usize % 2], token).await?;
        self.counters.connections.add();
        Ok(connection)
    }

    async fn read_frames(&self, connection: &mut Connection, frames: u32) -> Result<()> {
        for _ in 0..frames {
            let header = connection.next().await?.header;
            if header.synced && !header.more && !header.partial {
                let checked = self.check(connection, header.tick);
                checked.with_context(|| format!("in tick {}", header.tick))?;
            }
            if header.sequence.is_multiple_of(4) {
                // If the connection has ended, the next frame says why.
                let _ = connection.send_input(b"a step forwards", Some(header.time_micros));
            }
        }
        Ok(())
    }

    fn check(&self, connection: &Connection, tick: u64) -> Result<()> {
        let (replica, welcome) = (connection.replica(), connection.welcome());
        let entities = self.oracle.at(tick)?;
        for got in replica.entities() {
            check_entity(got, find_entity(&entities, got.id)?, welcome.precision)?;
        }
        // A visitor's last frame is of the tick that removes its avatar.
        if let Ok(avatar) = find_entity(&entities, welcome.viewer) {
            check_none_missing(replica, avatar, &entities, self.oracle.world.classes[0].range())?;
            self.counters.views_checked.add();
            self.right_at.send_replace(tick);
        }
        Ok(())
    }
}
