//! Who owns each world: a key-value bucket.
//!
//! Every write names the revision that it replaces, so one that was held up on its way cannot undo
//! a later one.

use std::{error::Error as _, fmt::Display, time::SystemTime};

use anyhow::anyhow;
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind};
use async_nats::jetstream::kv::{self, Operation, UpdateError, UpdateErrorKind};
use async_nats::jetstream::{ErrorCode, stream};
use async_nats::{Client, connection::State, jetstream};
use futures_util::TryStreamExt;
use prost::Message;
use tokio::time::{sleep, timeout};
use viewcast_proto::cluster as proto;

use super::{Timing, random_id, rpc::nats_is_away};
use crate::worlds::Error;

/// The version of all that nodes say to one another. `cluster.proto` says when it must rise.
const VERSION: u32 = 2;
const STREAM_PREFIX: &str = "KV_";
/// An entry outlives its lease, so that an owner which was away finds out what happened meanwhile.
const LEASES_KEPT: u32 = 60;
/// Some accounts require a limit. This one holds the entries of about 400,000 worlds.
const BUCKET_BYTES: i64 = 64 << 20;
/// A write may lose a race with a renewal, or with another publisher.
const WRITE_ATTEMPTS: usize = 8;

pub(super) struct Leases {
    client: Client,
    context: jetstream::Context,
    config: stream::Config,
    store: kv::Store,
    timing: Timing,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Lease {
    pub node: u64,
    pub term: u64,
    pub epoch: u64,
    version: u32,
    revision: u64,
    /// This compares NATS's clock with this node's, so it only ever explains an owner's silence.
    pub has_run_out: bool,
}

impl Lease {
    fn new(proto::Lease { node, term, epoch, version }: proto::Lease, revision: u64) -> Self {
        Self { node, term, epoch: epoch.unwrap_or(revision), version, revision, has_run_out: false }
    }

    /// This check must come before anything is said to the owner, or taken from it.
    pub fn check_version(&self, world: &str) -> Result<(), Error> {
        let Self { node, version, .. } = *self;
        if version == VERSION {
            return Ok(());
        }
        let mismatch = format!(
            "the world's owner, node {node:016x}, speaks cluster version {version} and this node \
             speaks {VERSION}: run the same release on both"
        );
        Err(self.explain(world, Error::Unreachable(mismatch)))
    }

    /// An owner that does not answer has gone, if its lease has run out.
    pub fn explain(&self, world: &str, error: Error) -> Error {
        match error {
            Error::Unreachable(_) if self.has_run_out => Error::NoWorld(world.to_owned()),
            error => error,
        }
    }
}

#[derive(Clone, Copy)]
enum Write {
    Put(proto::Lease),
    Release,
    Delete,
}

/// What the bucket says of a world.
pub(super) enum LeaseState {
    Held(Lease),
    Vacant,
    Deleted,
}

impl LeaseState {
    pub fn term(&self) -> Option<u64> {
        if let Self::Held(lease) = self { Some(lease.term) } else { None }
    }
}

impl Leases {
    pub async fn open(
        client: Client,
        name: &str,
        replicas: usize,
        timing: Timing,
    ) -> anyhow::Result<Self> {
        let context = jetstream::new(client.clone());
        // This is the stream behind a bucket. The client's own way to make one fails on NATS 2.9, and lets
        // a replica that is behind answer reads.
        let config = stream::Config {
            name: format!("{STREAM_PREFIX}{name}"),
            description: Some("The node that owns each Viewcast world".into()),
            subjects: vec![format!("$KV.{name}.>")],
            max_messages_per_subject: 1,
            max_bytes: BUCKET_BYTES,
            max_age: timing.lease * LEASES_KEPT,
            num_replicas: replicas,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            ..Default::default()
        };
        let store = timeout(timing.lease, open_or_create(&context, &config)).await;
        let store = store.unwrap_or_else(|_| Err(anyhow!("no answer"))).map_err(|cause| {
            let kind = cause.downcast_ref().map(CreateStreamError::kind);
            let hint = match kind {
                Some(CreateStreamErrorKind::JetStreamUnavailable) => {
                    " (start nats-server with -js)"
                }
                _ => "",
            };
            anyhow!("cannot open the bucket {name:?} on NATS: {cause}{hint}")
        })?;
        Ok(Self { client, context, config, store, timing })
    }

    pub async fn read(&self, world: &str) -> Result<LeaseState, Error> {
        Ok(self.read_with_revision(world).await?.0)
    }

    /// The revision is 0 if the bucket has no entry.
    async fn read_with_revision(&self, world: &str) -> Result<(LeaseState, u64), Error> {
        let Some(entry) = self.attempt(self.store.entry(world)).await? else {
            return Ok((LeaseState::Vacant, 0));
        };
        let (revision, age) = (entry.revision, SystemTime::from(entry.created).elapsed());
        let state = match (entry.operation, proto::Lease::decode(entry.value)) {
            (Operation::Put, Ok(stored)) => {
                let has_run_out = age.is_ok_and(|age| age > self.timing.lease);
                LeaseState::Held(Lease { has_run_out, ..Lease::new(stored, revision) })
            }
            (Operation::Delete, _) => LeaseState::Deleted,
            _ => LeaseState::Vacant,
        };
        Ok((state, revision))
    }

    /// Takes the lease from whoever has it, as the newest publisher wins. The term is new, unless
    /// the lease is still in `own_term`.
    pub async fn take(
        &self,
        world: &str,
        node: u64,
        own_term: Option<u64>,
    ) -> Result<Lease, Error> {
        for _ in 0..WRITE_ATTEMPTS {
            let (state, revision) = self.read_with_revision(world).await?;
            let is_unbroken = |&term: &u64| revision == 0 || state.term() == Some(term);
            let term = own_term.filter(is_unbroken).unwrap_or_else(random_id);
            if let Some(lease) = self.put(world, own_lease(node, term, None), revision).await? {
                return Ok(lease);
            }
            self.back_off().await;
        }
        Err(contended())
    }

    /// Returns the lease's state afterwards. If the bucket has lost the lease, it is taken again
    /// under a new epoch.
    pub async fn renew(&self, world: &str, lease: Lease) -> Result<LeaseState, Error> {
        let Lease { node, term, epoch, revision, .. } = lease;
        if let Some(lease) = self.put(world, own_lease(node, term, Some(epoch)), revision).await? {
            return Ok(LeaseState::Held(lease));
        }
        // The lease may yet be this term's, if the answer to a renewal was lost.
        if let (state, 1..) = self.read_with_revision(world).await? {
            return Ok(state);
        }
        let taken = self.put(world, own_lease(node, term, None), 0).await?;
        taken.map(LeaseState::Held).ok_or_else(contended)
    }

    /// Does nothing if another term has the world by now.
    pub async fn give_up(&self, world: &str, term: u64, is_deleted: bool) -> Result<(), Error> {
        let write = if is_deleted { Write::Delete } else { Write::Release };
        self.end(world, write, |state| state.term() == Some(term)).await
    }

    pub async fn mark_deleted(&self, world: &str) -> Result<(), Error> {
        self.end(world, Write::Delete, |_| true).await
    }

    async fn end(
        &self,
        world: &str,
        write: Write,
        is_due: impl Fn(&LeaseState) -> bool,
    ) -> Result<(), Error> {
        for _ in 0..WRITE_ATTEMPTS {
            let (state, revision) = self.read_with_revision(world).await?;
            if !is_due(&state) || self.write(world, write, revision).await?.is_some() {
                return Ok(());
            }
            self.back_off().await;
        }
        Err(contended())
    }

    /// The write that won may still be on its way to the replicas, and other losers try again too.
    async fn back_off(&self) {
        sleep(self.timing.retry.mul_f64(random_id() as f64 / u64::MAX as f64)).await;
    }

    pub async fn worlds(&self) -> Result<Vec<String>, Error> {
        // The bucket's own list of keys stalls when one is renewed meanwhile.
        let subjects =
            self.attempt(self.store.stream.info_with_subjects(&self.config.subjects[0])).await?;
        let key =
            |(subject, _): (String, _)| subject.rsplit('.').next().unwrap_or_default().to_owned();
        self.attempt(subjects.map_ok(key).try_collect()).await
    }

    async fn put(
        &self,
        world: &str,
        lease: proto::Lease,
        revision: u64,
    ) -> Result<Option<Lease>, Error> {
        let written = self.write(world, Write::Put(lease), revision).await?;
        Ok(written.map(|revision| Lease::new(lease, revision)))
    }

    /// Returns `None` if the entry is no longer at `revision`. Only a put learns its new revision.
    async fn write(&self, world: &str, write: Write, revision: u64) -> Result<Option<u64>, Error> {
        self.attempt(async {
            let outcome = match write {
                Write::Put(lease) => {
                    self.store.update(world, lease.encode_to_vec().into(), revision).await
                }
                Write::Release => {
                    self.store.purge_expect_revision(world, Some(revision)).await.map(|()| 0)
                }
                Write::Delete => {
                    self.store.delete_expect_revision(world, Some(revision)).await.map(|()| 0)
                }
            };
            match outcome {
                Err(error) if is_lost_race(&error) => Ok(None),
                outcome => outcome.map(Some),
            }
        })
        .await
    }

    async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, impl Display>>,
    ) -> Result<T, Error> {
        if self.client.connection_state() != State::Connected {
            return Err(nats_is_away());
        }
        let cause = match timeout(self.timing.rpc_timeout, call).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => return Err(nats_is_away()),
        };
        // NATS may have come back without its store.
        let _ = timeout(self.timing.rpc_timeout, open_or_create(&self.context, &self.config)).await;
        Err(Error::Unreachable(format!("the bucket of leases on NATS failed: {cause}")))
    }
}

async fn open_or_create(
    context: &jetstream::Context,
    config: &stream::Config,
) -> anyhow::Result<kv::Store> {
    // Creating it fails if another node is doing the same.
    let created = context.get_or_create_stream(config.clone()).await;
    let opened = context.get_key_value(&config.name[STREAM_PREFIX.len()..]).await;
    opened.map_err(|error| created.map_or_else(Into::into, |_| error.into()))
}

/// A replicated bucket has another code for a conflict with a write that is still under way, and
/// the client has no kind for it.
fn is_lost_race(error: &UpdateError) -> bool {
    let cause = error.source().and_then(|publish| publish.source());
    let code = cause.and_then(|it| it.downcast_ref()).map(jetstream::Error::error_code);
    error.kind() == UpdateErrorKind::WrongLastRevision
        || code == Some(ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT)
}

fn own_lease(node: u64, term: u64, epoch: Option<u64>) -> proto::Lease {
    proto::Lease { node, term, epoch, version: VERSION }
}

fn contended() -> Error {
    Error::Unreachable("other nodes keep changing the world's lease".into())
}
