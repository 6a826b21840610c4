//! Answers the other nodes' requests.

use std::{pin::pin, sync::Arc};

use async_nats::Subscriber;
use bytes::Bytes;
use futures_util::StreamExt;
use prost::Message;
use tokio::sync::Semaphore;
use tokio::time::{Instant, interval, timeout_at};
use viewcast_proto::cluster::{
    Fetch, FetchRevocations, Join, JoinAnswer, Receipt, Report, RevocationList, Snapshot, Verdict,
    snapshot::Content,
};

use super::{Cluster, compute, decode, rpc::topic, unknown};
use crate::worlds::{Error, WorldHandle, Worlds};

/// More than this are dropped, and their senders try again.
const REQUESTS: usize = 16_384;

pub(super) async fn serve(runtime: Arc<Worlds>, cluster: Arc<Cluster>, mut requests: Subscriber) {
    let (places, mut chores) = (Arc::new(Semaphore::new(REQUESTS)), interval(cluster.pace.lease));
    loop {
        let request = tokio::select! {
            Some(request) = requests.next() => request,
            _ = chores.tick() => {
                cluster.bus.drop_stale_parcels();
                continue;
            }
        };
        let (Some(reply), Ok(place)) = (request.reply, places.clone().try_acquire_owned()) else {
            continue;
        };
        let (runtime, cluster) = (runtime.clone(), cluster.clone());
        tokio::spawn(async move {
            let topic = request.subject.rsplit('.').next().unwrap_or_default();
            let answer = answer(&runtime, &cluster, topic, request.payload).await;
            cluster.bus.publish(reply, &cluster.bus.wrap(answer)).await;
            drop(place);
        });
    }
}

async fn answer(
    runtime: &Worlds,
    cluster: &Cluster,
    topic: &str,
    request: Bytes,
) -> Result<Bytes, Error> {
    let request = cluster.bus.unwrap(request, cluster.pace.patience).await?;
    match topic {
        topic::PULL => cluster.bus.piece(decode(request).await?),
        topic::REPORT => encode(take_report(runtime, cluster, decode(request).await?).await?).await,
        topic::FETCH => encode(snapshot(runtime, cluster, decode(request).await?).await?).await,
        topic::JOIN => encode(take_join(runtime, &decode(request).await?)?).await,
        topic::REVOCATIONS => encode(revocations(runtime, decode(request).await?).await?).await,
        topic::CALL => cluster.answer(runtime, decode(request).await?).await,
        _ => Err(unknown(format_args!("the request {topic:?}"))),
    }
}

async fn encode(message: impl Message + 'static) -> Result<Bytes, Error> {
    compute(message.encoded_len(), move || message.encode_to_vec().into()).await
}

/// To another node, a world that has been drained away is one that is not here.
pub(super) fn world(runtime: &Worlds, name: &str) -> Result<Arc<WorldHandle>, Error> {
    runtime.world(name).map_err(|error| match error {
        Error::ShuttingDown => Error::NoWorld(name.to_owned()),
        error => error,
    })
}

fn take_join(runtime: &Worlds, join: &Join) -> Result<JoinAnswer, Error> {
    let world = world(runtime, &join.world)?;
    let outcome = world.roster.lock().take_join(join, &runtime.limits);
    let outcome = outcome.ok_or_else(|| Error::NoWorld(join.world.clone()))?;
    // It may have replaced one of this node's connections.
    if world.roster.lock().has_changes() {
        world.changed.notify_one();
    }
    Ok(JoinAnswer { refusal: outcome.err().map(|close| close.to_vec().into()) })
}

async fn revocations(runtime: &Worlds, fetch: FetchRevocations) -> Result<RevocationList, Error> {
    let all = runtime.revocations.clone();
    let list = move || RevocationList { revocations: all.export(fetch.world.as_deref()) };
    tokio::task::spawn_blocking(list).await.map_err(|_| Error::Internal)
}

/// Answers when the report's inputs have left for the publisher, so that none is lost unnoticed.
async fn take_report(
    runtime: &Worlds,
    cluster: &Cluster,
    report: Report,
) -> Result<Receipt, Error> {
    let (world, term) = (world(runtime, &report.world)?, report.term);
    let (follower, number) = (report.follower.unwrap_or_default().id, report.number);
    {
        let mut roster = world.roster.lock();
        roster
            .log_of(term)
            .ok_or(Error::NoWorld(report.world.clone()))?
            .want_for(cluster.pace.lease);
        roster.take_report(report, &runtime.limits);
    }
    // It may have replaced one of this node's connections.
    if world.roster.lock().has_changes() {
        world.changed.notify_one();
    }
    let deadline = Instant::now() + cluster.pace.heartbeat;
    loop {
        let taken = pin!(world.activity_taken.notified());
        let receipt = world.roster.lock().receipt(term, follower, number);
        if receipt.verdict() != Verdict::Pending || timeout_at(deadline, taken).await.is_err() {
            return Ok(receipt);
        }
    }
}

async fn snapshot(runtime: &Worlds, cluster: &Cluster, fetch: Fetch) -> Result<Snapshot, Error> {
    let (world, absent) = (world(runtime, &fetch.world)?, || Error::NoWorld(fetch.world.clone()));
    let log = world.roster.lock().log_of(fetch.term).ok_or_else(absent)?;
    log.want_for(cluster.pace.lease);
    let follower = fetch.follower.unwrap_or_default().id;
    let (owned, seats) = (world.clone(), fetch.seats);
    let snapshot = world.call_in_turn(move |driver| {
        let (sequence, mut content) = driver.export(log.term)?;
        // What the ticks said to the follower's connections is no part of the world's state.
        let roster = owned.roster.lock();
        let closed = roster.closures_for(follower, &seats);
        let unclaimed = roster.unclaimed_by(follower, &seats);
        let mut acks = roster.last_acks_for(follower);
        drop(roster);
        if let Content::State(state) = &mut content {
            for update in state.viewers.iter_mut().filter_map(|viewer| viewer.update.as_mut()) {
                update.input_ack = acks.remove(&update.id);
            }
        }
        Some(Snapshot { sequence, content: Some(content), closed, unclaimed })
    });
    snapshot.await.ok().flatten().ok_or_else(absent)
}
