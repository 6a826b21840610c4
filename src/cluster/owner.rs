//! The role of the node that has a world's publisher.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use viewcast_proto::cluster::{Empty, entry};

use super::lease::{Lease, LeaseState};
use super::log::{Log, LogReader};
use super::role::{Claim, ClusterWorld, Role, RoleTask};
use super::{Cluster, join::PendingJoins, remote_sessions::Followers, session_messages};
use crate::worlds::{Error, SourceKind};

/// How long a new owner waits for the other nodes to list their sessions, so that its publisher
/// does not take their players for gone.
const SESSION_LIST_WAIT: Duration = Duration::from_millis(250);

/// Returns once the term is over, with the next one's lease if that is this node's too.
pub(super) async fn own(
    task: &mut RoleTask,
    others: &mut LogReader,
    lease: Lease,
    claim: Claim,
) -> Option<(Lease, Claim)> {
    let (cluster, world) = (task.cluster.clone(), task.world.clone());
    let handle = &world.handle;
    let queue_bytes = cluster.worlds.limits.queued_tick_bytes as usize;
    let log = Arc::new(Log::new(lease.term, queue_bytes, handle.memory.transfers.clone()));
    log.set_epoch(lease.epoch);
    step_up(&world, log.clone());

    let over = CancellationToken::new();
    let holding = async {
        let holding = async {
            let source = handle.attach(SourceKind::Publisher, Some(lease.epoch));
            let subject = cluster.rpc.log_subject(&handle.name);
            cluster.rpc.probe(subject, &log.heartbeat(), SESSION_LIST_WAIT).await;
            let journal = log.clone();
            let starting = handle.enqueue(|actor| {
                actor.set_journal(Some(journal));
                // The last owner's last ticks may not have come.
                actor.miss_events();
            });
            starting.await;
            let _ = claim.send(source);
            keep_lease(task, others, &log, lease).await
        };
        let next = handle.closed.run_until_cancelled(holding).await.flatten();
        let close_cause = handle.close_cause();
        match close_cause {
            Some(Error::Deleted) => log.push(entry::Change::Deleted(Empty {})),
            Some(Error::Abandoned) => log.push(entry::Change::Abandoned(Empty {})),
            _ => {}
        }
        over.cancel();
        (next, close_cause)
    };
    let writing = async {
        tokio::select! {
            () = send_log(&cluster, &handle.name, &log, &over) => {}
            () = watch_followers(&cluster, &world, log.term) => {}
            // NATS may be taking nothing, and the log's last entries cannot wait for it for ever.
            () = async { over.cancelled().await; sleep(cluster.timing.rpc_timeout).await } => {}
        }
    };
    let ((next, close_cause), ()) = tokio::join!(holding, writing);
    if let Some(cause) = close_cause {
        let is_deleted = matches!(cause, Error::Deleted);
        let _ = cluster.leases.give_up(&handle.name, log.term, is_deleted).await;
    }
    next
}

fn step_up(world: &ClusterWorld, log: Arc<Log>) {
    let mut role = world.role.lock();
    let mut sessions = world.handle.sessions();
    // The last owner may have ended some sessions, in a part of its log that never came.
    let revoked = session_messages::revoked(&sessions, &session_messages::list(&sessions));
    session_messages::obey(&mut sessions, &revoked);
    sessions.forget_departed();
    *role = Role::Owner(Followers::new(log));
}

fn step_down(cluster: &Cluster, world: &ClusterWorld) {
    tracing::info!(world = world.handle.name, "another node has taken the world");
    cluster.metrics().leases_lost.increment(1);
    let mut role = world.role.lock();
    *role = Role::Follower(PendingJoins::default());
    world.handle.fence();
    world.handle.sessions().forget_remote();
}

/// Renews the lease, and takes it anew for each publisher that opens the world here.
async fn keep_lease(
    task: &mut RoleTask,
    others: &mut LogReader,
    log: &Log,
    mut lease: Lease,
) -> Option<(Lease, Claim)> {
    let RoleTask { cluster, world, claims } = task;
    let handle = &world.handle;
    let (mut wait, mut newest_seen) = (cluster.timing.rpc_timeout, 0);
    loop {
        let rival = async {
            while newest_seen <= lease.epoch {
                newest_seen = others.next().await.epoch;
            }
        };
        tokio::select! {
            Some(claim) = claims.recv() => {
                let taken = cluster.take_lease(&handle.name, claim, Some(log.term)).await;
                if let Some((newer, claim)) = taken {
                    if newer.term != log.term {
                        step_down(cluster, world);
                        return Some((newer, claim));
                    }
                    lease = newer;
                    log.set_epoch(lease.epoch);
                    let _ = claim.send(handle.attach(SourceKind::Publisher, Some(lease.epoch)));
                }
                continue;
            }
            // A newer epoch is only a hint. The bucket decides.
            _ = timeout(wait, rival) => newest_seen = 0,
        }
        match cluster.leases.renew(&handle.name, lease).await {
            Ok(LeaseState::Held(renewed)) if renewed.term == log.term => {
                lease = renewed;
                wait = cluster.timing.rpc_timeout;
                log.set_epoch(lease.epoch);
            }
            Ok(LeaseState::Deleted) => break handle.close(Error::Deleted),
            Ok(_) => break step_down(cluster, world),
            // This node's clients play on while NATS is away.
            Err(_) => wait = cluster.timing.heartbeat,
        }
    }
    None
}

/// Sends the log, and heartbeats when it is quiet. Returns when all is sent after `over`.
async fn send_log(cluster: &Cluster, world: &str, log: &Log, over: &CancellationToken) {
    let (rpc, sent_bytes) = (&cluster.rpc, &cluster.metrics().log_sent_bytes);
    let subject = rpc.log_subject(world);
    while !over.is_cancelled() {
        let woken = timeout(cluster.timing.heartbeat, over.run_until_cancelled(log.pushed())).await;
        log.send(rpc, &subject, sent_bytes).await;
        if woken.is_err() {
            rpc.publish(subject.clone(), &log.heartbeat()).await;
        }
    }
    log.send(rpc, &subject, sent_bytes).await;
    if rpc.is_connected() {
        rpc.flush().await;
    }
}

async fn watch_followers(cluster: &Cluster, world: &ClusterWorld, term: u64) {
    loop {
        sleep(cluster.timing.heartbeat).await;
        let silence = cluster.timing.lease;
        let lost = world.as_owner(term, |all, sessions| all.forget_silent(sessions, silence));
        if let Ok(lost @ 1..) = lost {
            tracing::warn!(world = world.handle.name, lost, "nodes with clients have gone silent");
            cluster.metrics().followers_lost.increment(lost);
        }
    }
}
