//! Who owns each world: a key-value bucket whose entries expire unless they are renewed.

use std::fmt::Display;

use anyhow::anyhow;
use async_nats::jetstream::kv::{self, Operation, UpdateErrorKind};
use async_nats::jetstream::stream;
use async_nats::{Client, connection::State, jetstream};
use futures_util::TryStreamExt;
use prost::Message;
use tokio::time::timeout;
use viewcast_proto::cluster::{self as proto, LeaseState};

use super::{Pace, bus::nats_is_away};
use crate::runtime::Error;

const STREAM_PREFIX: &str = "KV_";

pub(super) struct Leases {
    client: Client,
    context: jetstream::Context,
    config: stream::Config,
    store: kv::Store,
    pace: Pace,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Lease {
    pub node: u64,
    pub term: u64,
    pub epoch: u64,
    revision: u64,
}

/// What the bucket says of a world.
pub(super) enum Standing {
    Held(Lease),
    Vacant,
    Deleted,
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
            max_age: pace.lease,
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
        let life = store.status().await?.max_age();
        anyhow::ensure!(
            life == pace.lease,
            "timeouts.lease is {:?}, but the bucket {name:?} on NATS keeps a lease for {life:?}; \
             give every node the same, and delete the bucket to change it",
            pace.lease
        );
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
        let value =
            proto::Lease::decode(entry.value).ok().filter(|_| entry.operation == Operation::Put);
        let (value, revision) = (value.unwrap_or_default(), entry.revision);
        let proto::Lease { node, term, epoch, .. } = value;
        let standing = match value.state() {
            LeaseState::Held => {
                Standing::Held(Lease { node, term, epoch: epoch.unwrap_or(revision), revision })
            }
            LeaseState::Deleted => Standing::Deleted,
            LeaseState::Released | LeaseState::Unspecified => Standing::Vacant,
        };
        Ok((standing, revision))
    }

    /// Whoever holds it: the newest publisher wins.
    pub async fn take(&self, world: &str, node: u64, term: u64) -> Result<Lease, Error> {
        let value = encode(node, term, None, LeaseState::Held);
        let revision = self.attempt(self.store.put(world, value)).await?;
        Ok(Lease { node, term, epoch: revision, revision })
    }

    /// Returns how the world stands afterwards. A lease that ran out unclaimed is taken again,
    /// under a new epoch.
    pub async fn renew(&self, world: &str, lease: Lease) -> Result<Standing, Error> {
        let Lease { node, term, epoch, revision } = lease;
        let value = encode(node, term, Some(epoch), LeaseState::Held);
        if let Some(revision) = self.swap(world, value, revision).await? {
            return Ok(Standing::Held(Lease { revision, ..lease }));
        }
        // It may yet be this term's, if the answer to a renewal was lost.
        let (standing, revision) = self.read_with_revision(world).await?;
        if revision != 0 {
            return Ok(standing);
        }
        match self.swap(world, encode(node, term, None, LeaseState::Held), 0).await? {
            Some(revision) => Ok(Standing::Held(Lease { epoch: revision, revision, ..lease })),
            None => self.read(world).await,
        }
    }

    /// Does nothing if another term has the world by now.
    pub async fn give_up(&self, world: &str, term: u64, state: LeaseState) -> Result<(), Error> {
        match self.read(world).await? {
            Standing::Held(lease) if lease.term == term => {
                self.swap(world, encode(0, 0, None, state), lease.revision).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    pub async fn mark_deleted(&self, world: &str) -> Result<(), Error> {
        self.attempt(self.store.put(world, encode(0, 0, None, LeaseState::Deleted))).await.map(drop)
    }

    /// In no set order, and with some that have just closed.
    pub async fn worlds(&self) -> Result<Vec<String>, Error> {
        let keys = self.attempt(self.store.keys()).await?;
        self.attempt(keys.try_collect()).await
    }

    /// `None` if the entry is no longer at `revision`.
    async fn swap(
        &self,
        world: &str,
        value: bytes::Bytes,
        revision: u64,
    ) -> Result<Option<u64>, Error> {
        self.attempt(async {
            match self.store.update(world, value, revision).await {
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
    context.get_or_create_stream(config.clone()).await?;
    Ok(context.get_key_value(&config.name[STREAM_PREFIX.len()..]).await?)
}

fn encode(node: u64, term: u64, epoch: Option<u64>, state: LeaseState) -> bytes::Bytes {
    proto::Lease { node, term, epoch, state: state.into() }.encode_to_vec().into()
}
