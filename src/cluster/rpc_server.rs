//! Answers the other nodes' requests.

use std::sync::Arc;

use async_nats::Subscriber;
use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::StreamExt;
use prost::Message;
use tokio::sync::Semaphore;
use tokio::time::{Instant, interval, timeout_at};
use viewcast_proto::cluster::{
    Answer, Call, Fetch, FetchRevocations, Join, JoinAnswer, Report, ReportAck, ReportStatus,
    RevocationList, Snapshot, Untouched, snapshot::Content,
};

use super::{Cluster, compute, decode, log::Stage, rpc::topic, unknown};
use crate::api;
use crate::memory::{Reservation, reserved_bytes};
use crate::telemetry::Limit;
use crate::worlds::{Error, WorldActor, WorldHandle};

/// Requests beyond this many at once are dropped, and their senders try again.
const REQUESTS: usize = 16_384;

pub(super) async fn serve(cluster: Arc<Cluster>, mut requests: Subscriber) {
    let permits = Arc::new(Semaphore::new(REQUESTS));
    let mut cleaning = interval(cluster.timing.lease);
    loop {
        let request = tokio::select! {
            Some(request) = requests.next() => request,
            _ = cleaning.tick() => {
                cluster.rpc.drop_stale_payloads();
                continue;
            }
        };
        let (Some(reply), Ok(permit)) = (request.reply, permits.clone().try_acquire_owned()) else {
            continue;
        };
        let cluster = cluster.clone();
        tokio::spawn(async move {
            let topic = request.subject.rsplit('.').next().unwrap_or_default();
            let answer = answer(&cluster, topic, request.payload).await;
            cluster.rpc.publish(reply, &cluster.rpc.wrap(answer)).await;
            drop(permit);
        });
    }
}

async fn answer(cluster: &Cluster, topic: &str, envelope: Bytes) -> Result<Bytes, Error> {
    let request = cluster.rpc.unwrap(envelope, cluster.timing.rpc_timeout, None).await?;
    match topic {
        topic::PULL => cluster.rpc.chunk(decode(request).await?),
        topic::REPORT => encode(report(cluster, decode(request).await?).await?).await,
        topic::FETCH => fetch(cluster, decode(request).await?).await,
        topic::JOIN => encode(join(cluster, decode(request).await?)?).await,
        topic::REVOCATIONS => encode(revocations(cluster, decode(request).await?).await?).await,
        topic::CALL => encode(call(cluster, decode(request).await?).await?).await,
        _ => Err(unknown(format_args!("the request {topic:?}"))),
    }
}

async fn encode(message: impl Message + 'static) -> Result<Bytes, Error> {
    compute(message.encoded_len(), move || message.encode_to_vec().into()).await
}

async fn call(cluster: &Cluster, call: Call) -> Result<Answer, Error> {
    let request = call.request.ok_or_else(|| unknown("a call"))?;
    let world = cluster.get(&call.world)?;
    let answer = if call.is_routed {
        // A copy that still waits for its snapshot has no actor, and would leave the call waiting.
        if !world.handle.opened.is_cancelled() {
            return Err(Error::NoWorld(call.world));
        }
        api::answer(&world.handle, request).await?
    } else {
        cluster.answer(&world, request).await?
    };
    Ok(Answer { kind: Some(answer) })
}

fn join(cluster: &Cluster, join: Join) -> Result<JoinAnswer, Error> {
    let world = cluster.get(&join.world)?;
    let outcome = world.as_owner(join.term, |all, sessions| all.take_join(sessions, &join))?;
    let Err(refusal) = outcome.ok_or(Error::NoWorld(join.world))? else {
        return Ok(JoinAnswer::default());
    };
    let limit = refusal.limit.map_or("", |limit| limit.key()).to_owned();
    Ok(JoinAnswer { refusal: Some(refusal.close.to_vec().into()), limit })
}

async fn revocations(cluster: &Cluster, fetch: FetchRevocations) -> Result<RevocationList, Error> {
    let all = cluster.worlds.revocations.clone();
    let list = move || RevocationList { revocations: all.export(fetch.world.as_deref()) };
    tokio::task::spawn_blocking(list).await.map_err(|_| Error::Internal)
}

/// Answers when the report's inputs have left for the publisher, so that none is lost unnoticed.
async fn report(cluster: &Cluster, report: Report) -> Result<ReportAck, Error> {
    let (world, term) = (cluster.get(&report.world)?, report.term);
    let (follower, number) = (report.follower.unwrap_or_default().id, report.number);
    let has_source = world.handle.source_kind().is_some();
    world.as_owner(term, |all, sessions| {
        all.log.want_for(cluster.timing.lease);
        all.take_report(sessions, report, has_source);
    })?;
    let deadline = Instant::now() + cluster.timing.heartbeat;
    loop {
        let taken = world.handle.upstream_taken();
        // An owner that has stepped down no longer knows what its publisher took.
        let ack = world
            .as_owner(term, |all, sessions| all.ack(sessions, follower, number))
            .unwrap_or(ReportAck { status: ReportStatus::Pending.into(), ..Default::default() });
        if ack.status() != ReportStatus::Pending || timeout_at(deadline, taken).await.is_err() {
            return Ok(ack);
        }
    }
}

async fn fetch(cluster: &Cluster, fetch: Fetch) -> Result<Bytes, Error> {
    let (world, absent) = (cluster.get(&fetch.world)?, Error::NoWorld(fetch.world.clone()));
    let log = world.as_owner(fetch.term, |all, _| all.log.clone())?;
    log.want_for(cluster.timing.lease);
    let handle = world.handle.clone();
    let export = move |actor: &mut WorldActor| {
        let (replicator, (sequence, stage)) = (actor.replicator(), log.progress());
        let memory = match reserve_export(&world.handle, replicator.export_bytes(), &fetch) {
            Ok(memory) => memory,
            Err(error) => return Some(Err(error)),
        };
        let content = match stage {
            Stage::Unopened => return None,
            Stage::Opened => Content::Untouched(Untouched {
                declaration: Some(replicator.declaration().to_proto()),
                is_empty: replicator.last_tick().is_none(),
            }),
            Stage::Ticking => Content::State(replicator.export()),
        };
        let mut snapshot = Snapshot { sequence, content: Some(content), ..Default::default() };
        let follower = (fetch.follower.unwrap_or_default().id, &fetch.sessions[..]);
        let completed = world.as_owner(fetch.term, |all, sessions| {
            all.complete_snapshot(sessions, follower, &mut snapshot);
        });
        completed.is_ok().then_some(Ok((snapshot, memory)))
    };
    let (snapshot, mut memory) = handle.query(export).await.ok().flatten().ok_or(absent)??;
    compute(snapshot.encoded_len(), move || {
        let encoded = snapshot.encode_to_vec();
        drop(snapshot);
        memory.set(encoded.len());
        reserved_bytes(encoded, memory)
    })
    .await
}

/// An export holds up the world's ticks, so none is made for a follower that has no room for it.
fn reserve_export(world: &WorldHandle, bytes: usize, fetch: &Fetch) -> Result<Reservation, Error> {
    let needed = (world.memory.state_bytes() + bytes) as u64;
    if let Some(room) = fetch.memory_bytes.filter(|&room| room < needed) {
        let (needed, room) = (ByteSize(needed), ByteSize(room));
        let cause = format!("world: a copy needs {needed} of memory, and this node has {room}");
        return Err(Error::over(Limit::MEMORY_BYTES, &cause));
    }
    // The follower tries again after this error, as another node's fetch may have the memory.
    world.memory.transfers.reserve(bytes).map_err(|cause| {
        Error::Unreachable(
            Error::out_of_memory("the world's owner cannot copy it", cause).to_string(),
        )
    })
}
