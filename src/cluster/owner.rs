//! The part of the node that has a world's publisher.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use viewcast_proto::cluster::{Empty, entry::Change};

use super::lease::{Lease, Standing};
use super::role::{self, Agent, Taken};
use super::{Cluster, Log};
use crate::worlds::{Error, WorldHandle};

/// How long a new owner waits for the other nodes to name their connections, so that its publisher
/// does not take their players for gone.
const ROLL_CALL: Duration = Duration::from_millis(250);

/// Returns once the term is over, with the next one's lease if that is this node's too.
pub(super) async fn own(agent: &mut Agent, (lease, claimant): Taken) -> Option<Taken> {
    let (cluster, world) = (agent.cluster.clone(), agent.world.clone());
    let log = Arc::new(Log::new(lease.term, world.runtime.limits.queued_tick_bytes as usize));
    log.set_epoch(lease.epoch);
    world.roster.lock().lead(log.clone());
    world.changed.notify_one();

    let over = CancellationToken::new();
    let holding = async {
        let holding = async {
            let claim = world.claim(Some(lease.epoch));
            cluster
                .bus
                .probe(cluster.bus.log_subject(&world.name), &log.heartbeat(), ROLL_CALL)
                .await;
            let _ = claimant.send(claim);
            hold(agent, &log, lease).await
        };
        let next = world.closed.run_until_cancelled(holding).await.flatten();
        let closed = world.roster.lock().closed();
        match closed {
            Some(Error::Deleted) => log.append(Change::Deleted(Empty {})),
            Some(Error::Abandoned) => log.append(Change::Abandoned(Empty {})),
            _ => {}
        }
        over.cancel();
        (next, closed)
    };
    // NATS may be taking nothing, and the log's last entries cannot wait for it for ever.
    let writing = async {
        tokio::select! {
            () = write(&cluster, &world, &log, &over) => {}
            () = async { over.cancelled().await; sleep(cluster.pace.patience).await } => {}
        }
    };
    let ((next, closed), ()) = tokio::join!(holding, writing);
    if let Some(error) = closed {
        let is_deleted = matches!(error, Error::Deleted);
        let _ = cluster.leases.give_up(&world.name, log.term, is_deleted).await;
    }
    next
}

/// Keeps the lease, and takes it anew for each publisher that opens the world here.
async fn hold(agent: &mut Agent, log: &Log, mut lease: Lease) -> Option<Taken> {
    let Agent { cluster, world, claimants, log: others } = agent;
    let (mut wait, mut newest_seen) = (cluster.pace.patience, 0);
    loop {
        let rival = async {
            while newest_seen <= lease.epoch {
                newest_seen = others.next().await.epoch;
            }
        };
        tokio::select! {
            Some(claimant) = claimants.recv() => {
                if let Some((newer, claimant)) = role::take(cluster, world, claimant, Some(log.term)).await {
                    if newer.term != log.term {
                        step_down(world);
                        return Some((newer, claimant));
                    }
                    lease = newer;
                    log.set_epoch(lease.epoch);
                    let _ = claimant.send(world.claim(Some(lease.epoch)));
                }
                continue;
            }
            // A newer epoch is only a hint. The bucket decides.
            _ = timeout(wait, rival) => newest_seen = 0,
        }
        match cluster.leases.renew(&world.name, lease).await {
            Ok(Standing::Held(renewed)) if renewed.term == log.term => {
                (lease, wait) = (renewed, cluster.pace.patience);
                log.set_epoch(lease.epoch);
            }
            Ok(Standing::Deleted) => break world.close(Error::Deleted),
            Ok(_) => break step_down(world),
            // This node's clients play on.
            Err(_) => wait = cluster.pace.heartbeat,
        }
    }
    None
}

fn step_down(world: &WorldHandle) {
    tracing::info!(world = world.name, "another node has taken the world");
    world.runtime.telemetry.cluster.leases_lost.increment(1);
    world.roster.lock().step_down();
}

/// Sends the log, and heartbeats when it is quiet. Returns when all is sent after `over`.
async fn write(cluster: &Cluster, world: &WorldHandle, log: &Log, over: &CancellationToken) {
    let (bus, metrics) = (&cluster.bus, &world.runtime.telemetry.cluster);
    let subject = bus.log_subject(&world.name);
    let sending = async {
        while !over.is_cancelled() {
            let woken =
                timeout(cluster.pace.heartbeat, over.run_until_cancelled(log.appended())).await;
            log.send(bus, &subject, &metrics.log_sent_bytes).await;
            if woken.is_err() {
                bus.publish(subject.clone(), &log.heartbeat()).await;
            }
        }
        log.send(bus, &subject, &metrics.log_sent_bytes).await;
        if bus.is_connected() {
            bus.flush().await;
        }
    };
    let watching_followers = async {
        loop {
            sleep(cluster.pace.heartbeat).await;
            let lost = world.roster.lock().forget_silent_followers(cluster.pace.lease);
            if lost > 0 {
                tracing::warn!(world = world.name, lost, "nodes with clients have gone silent");
                metrics.followers_lost.increment(lost);
            }
        }
    };
    tokio::select! {
        () = sending => {}
        () = watching_followers => {}
    }
}
