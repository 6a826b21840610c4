//! Who owns each world: a key-value bucket.
//!
//! Every write names the revision that it replaces, so one that was held up on its way cannot undo
//! a later one.

use std::{fmt::Display, time::SystemTime};

use anyhow::anyhow;
use async_nats::jetstream::kv::{self, Operation, UpdateErrorKind};
use async_nats::jetstream::stream;
use async_nats::{Client, connection::State, jetstream};
use futures_util::TryStreamExt;
use prost::Message;
use tokio::time::timeout;
use viewcast_proto::cluster as proto;

use super::{Pace, random_id, rpc::nats_is_away};
use crate::worlds::Error;

/// Of all that nodes say to one another. `Lease.version` in `cluster.proto` says when it rises.
const VERSION: u32 = 2;
const STREAM_PREFIX: &str = "KV_";
/// An entry outlives its lease, so that an owner which was away finds out what happened meanwhile.
const LEASES_KEPT: u32 = 60;
/// A write may lose a race with a renewal, or with another publisher.
const WRITE_ATTEMPTS: usize = 8;

pub(super) struct Leases {
    client: Client,
    context: jetstream::Context,
    config: stream::Config,
    store: kv::Store,
    pace: Pace,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Lease {
    pub node: u64,
    pub term: u64,
    pub epoch: u64,
    version: u32,
    revision: u64,
    /// By NATS's clock against this node's, so it only ever tells why an owner does not answer.
    pub has_run_out: bool,
}

impl Lease {
    /// Comes before anything else is said to the holder, or taken from it.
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

    /// What it means that the holder did not answer.
    pub fn explain(&self, world: &str, error: Error) -> Error {
        match error {
            Error::Unreachable(_) if self.has_run_out => Error::NoWorld(world.to_owned()),
            error => error,
        }
    }
}

enum Write {
    Hold(proto::Lease),
    Release,
    Delete,
}

/// What the bucket says of a world.
pub(super) enum Standing {
    Held(Lease),
    Vacant,
    Deleted,
}

impl Standing {
    pub fn term(&self) -> Option<u64> {
        if let Self::Held(lease) = self { Some(lease.term) } else { None }
    }
}

impl Leases {
    pub async fn open(
        client: Client,
        name: &str,
        replicas: usize,
        pace: Pace,
    ) -> anyhow::Result<Self> {
        let context = jetstream::new(client.clone());
        // The stream behind a bucket. The client's own way to make one fails on NATS 2.9, and lets
        // a replica that is behind answer reads.
        let config = stream::Config {
            name: format!("{STREAM_PREFIX}{name}"),
            description: Some("The node that owns each Viewcast world".into()),
            subjects: vec![format!("$KV.{name}.>")],
            max_messages_per_subject: 1,
            max_age: pace.lease * LEASES_KEPT,
            num_replicas: replicas,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            ..Default::default()
        };
        let store = timeout(pace.lease, open_or_create(&context, &config)).await;
        let store = store.unwrap_or_else(|_| Err(anyhow!("no answer"))).map_err(|cause| {
            anyhow!("cannot open the bucket {name:?} on NATS, which needs JetStream (nats-server -js): {cause}")
        })?;
        Ok(Self { client, context, config, store, pace })
    }

    pub async fn read(&self, world: &str) -> Result<Standing, Error> {
        Ok(self.read_with_revision(world).await?.0)
    }

    /// The revision is 0 if the bucket has no entry.
    async fn read_with_revision(&self, world: &str) -> Result<(Standing, u64), Error> {
        let Some(entry) = self.attempt(self.store.entry(world)).await? else {
            return Ok((Standing::Vacant, 0));
        };
        let (revision, age) = (entry.revision, SystemTime::from(entry.created).elapsed());
        let standing = match (entry.operation, proto::Lease::decode(entry.value)) {
            (Operation::Put, Ok(proto::Lease { node, term, epoch, version })) => {
                let has_run_out = age.is_ok_and(|age| age > self.pace.lease);
                Standing::Held(Lease {
                    node,
                    term,
                    epoch: epoch.unwrap_or(revision),
                    version,
                    revision,
                    has_run_out,
                })
            }
            (Operation::Delete, _) => Standing::Deleted,
            _ => Standing::Vacant,
        };
        Ok((standing, revision))
    }

    /// Whoever holds it: the newest publisher wins. The term is new, unless it is `own_term` and
    /// nobody else has had the world since.
    pub async fn take(
        &self,
        world: &str,
        node: u64,
        own_term: Option<u64>,
    ) -> Result<Lease, Error> {
        for _ in 0..WRITE_ATTEMPTS {
            let (standing, revision) = self.read_with_revision(world).await?;
            let is_unbroken = |&term: &u64| revision == 0 || standing.term() == Some(term);
            let term = own_term.filter(is_unbroken).unwrap_or_else(random_id);
            if let Some(lease) = self.hold(world, own_lease(node, term, None), revision).await? {
                return Ok(lease);
            }
        }
        Err(contended())
    }

    /// Returns how the world stands afterwards. If the bucket has lost the lease, it is taken again
    /// under a new epoch.
    pub async fn renew(&self, world: &str, lease: Lease) -> Result<Standing, Error> {
        let Lease { node, term, epoch, revision, .. } = lease;
        if let Some(lease) = self.hold(world, own_lease(node, term, Some(epoch)), revision).await? {
            return Ok(Standing::Held(lease));
        }
        // It may yet be this term's, if the answer to a renewal was lost.
        if let (standing, 1..) = self.read_with_revision(world).await? {
            return Ok(standing);
        }
        let taken = self.hold(world, own_lease(node, term, None), 0).await?;
        taken.map(Standing::Held).ok_or_else(contended)
    }

    /// Does nothing if another term has the world by now.
    pub async fn give_up(&self, world: &str, term: u64, is_deleted: bool) -> Result<(), Error> {
        let (standing, revision) = self.read_with_revision(world).await?;
        if standing.term() == Some(term) {
            self.write(world, if is_deleted { Write::Delete } else { Write::Release }, revision)
                .await?;
        }
        Ok(())
    }

    pub async fn mark_deleted(&self, world: &str) -> Result<(), Error> {
        for _ in 0..WRITE_ATTEMPTS {
            let (_, revision) = self.read_with_revision(world).await?;
            if self.write(world, Write::Delete, revision).await?.is_some() {
                return Ok(());
            }
        }
        Err(contended())
    }

    /// In no set order, perhaps repeated, and with those that have closed lately.
    pub async fn worlds(&self) -> Result<Vec<String>, Error> {
        // The bucket's own list of keys stalls when one is renewed meanwhile.
        let subjects =
            self.attempt(self.store.stream.info_with_subjects(&self.config.subjects[0])).await?;
        let key =
            |(subject, _): (String, _)| subject.rsplit('.').next().unwrap_or_default().to_owned();
        self.attempt(subjects.map_ok(key).try_collect()).await
    }

    async fn hold(
        &self,
        world: &str,
        lease: proto::Lease,
        revision: u64,
    ) -> Result<Option<Lease>, Error> {
        let proto::Lease { node, term, epoch, version } = lease;
        let written = self.write(world, Write::Hold(lease), revision).await?;
        Ok(written.map(|revision| Lease {
            node,
            term,
            epoch: epoch.unwrap_or(revision),
            version,
            revision,
            has_run_out: false,
        }))
    }

    /// `None` if the entry is no longer at `revision`. Only a hold learns its new one.
    async fn write(&self, world: &str, write: Write, revision: u64) -> Result<Option<u64>, Error> {
        self.attempt(async {
            let outcome = match write {
                Write::Hold(lease) => {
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
                Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => Ok(None),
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
        let cause = match timeout(self.pace.patience, call).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => return Err(nats_is_away()),
        };
        // NATS may have come back without its store.
        let _ = timeout(self.pace.patience, open_or_create(&self.context, &self.config)).await;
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

fn own_lease(node: u64, term: u64, epoch: Option<u64>) -> proto::Lease {
    proto::Lease { node, term, epoch, version: VERSION }
}

fn contended() -> Error {
    Error::Unreachable("other nodes keep changing the world's lease".into())
}
