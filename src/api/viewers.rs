//! The calls on a world's viewers.

use std::collections::{BTreeMap, HashMap};
use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use viewcast_core::{EntityId, Replicator, ViewerId};
use viewcast_proto as proto;

use super::{Call, Proto, not_found};
use crate::api::types::{Page, View, Viewer, ViewerList};
use crate::clock::now;
use crate::worlds::{Error, WorldHandle, actor::WorldActor, sink::ClientSink};

/// The page starts at an id. It reads each viewer's id once, as a tick does.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListViewers {
    pub connected: Option<bool>,
    pub page: Page<u64>,
}

impl Call for ListViewers {
    const NAME: &str = "list_viewers";
    type Answer = ViewerList;

    async fn run(self, world: Arc<WorldHandle>) -> Result<ViewerList, Error> {
        let (Self { connected, page }, listed) = (self, world.clone());
        let list = move |WorldActor { live, .. }: &mut WorldActor| {
            let holders = listed.roster.lock().holders();
            let is_wanted = |id: &u64| {
                let is_connected = || live.is_connected(ViewerId(*id)) || holders.contains_key(id);
                *id >= page.start && connected.is_none_or(|wanted| wanted == is_connected())
            };
            let here = live.viewer_ids().map(|id| id.0).filter(|id| !holders.contains_key(id));
            let mut ids: Vec<_> = here.chain(holders.keys().copied()).filter(is_wanted).collect();
            let next = (ids.len() > page.size).then(|| *ids.select_nth_unstable(page.size).1);
            ids.truncate(page.size);
            let mut by_node = HashMap::<u64, Vec<u64>>::new();
            for (id, &node) in ids.iter().filter_map(|id| Some((id, holders.get(id)?))) {
                by_node.entry(node).or_default().push(*id);
            }
            (describe(live, ids), by_node, next)
        };
        let (mut viewers, by_node, next) = world.call_in_turn(list).await?;
        // Only the node that has a connection knows the health of its link.
        let calls =
            Vec::from_iter(by_node.into_iter().map(|(node, ids)| (node, DescribeViewers(ids))));
        viewers.extend(world.ask_followers(calls).await?.into_iter().flatten());
        let viewers = BTreeMap::from_iter(viewers.into_iter().map(|viewer| (viewer.id.0, viewer)));
        Ok(ViewerList {
            viewers: viewers.into_values().collect(),
            next_page_token: next.map(|id| id.to_string()),
        })
    }
}

fn describe(live: &Replicator<ClientSink>, ids: Vec<u64>) -> Vec<Viewer> {
    let (states, now) = (ids.into_iter().filter_map(|id| live.viewer(ViewerId(id)).ok()), now());
    states.map(|state| Viewer::new(&state, now)).collect()
}

/// Those of them that the node knows.
#[derive(Serialize, Deserialize)]
pub(crate) struct DescribeViewers(Vec<u64>);

impl Call for DescribeViewers {
    const NAME: &str = "describe_viewers";
    type Answer = Vec<Viewer>;

    async fn run(self, world: Arc<WorldHandle>) -> Result<Vec<Viewer>, Error> {
        world.call_in_turn(|driver| describe(&driver.live, self.0)).await
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DescribeViewer(pub u64);

impl Call for DescribeViewer {
    const NAME: &str = "describe_viewer";
    type Answer = Viewer;

    fn viewer(&self) -> Option<u64> {
        Some(self.0)
    }

    async fn run(self, world: Arc<WorldHandle>) -> Result<Viewer, Error> {
        world
            .call_in_turn(move |driver| {
                Ok(Viewer::new(&driver.live.viewer(ViewerId(self.0))?, now()))
            })
            .await?
    }
}

/// The page starts at a place in the view's order.
#[derive(Serialize, Deserialize)]
pub(crate) struct ViewReport {
    pub viewer: u64,
    pub page: Page<usize>,
}

impl Call for ViewReport {
    const NAME: &str = "survey";
    type Answer = View;

    fn viewer(&self) -> Option<u64> {
        Some(self.viewer)
    }

    async fn run(self, world: Arc<WorldHandle>) -> Result<View, Error> {
        let Self { viewer, page } = self;
        let places = page.start..page.start.saturating_add(page.size);
        let survey = world
            .call_in_turn(move |driver| driver.live.view_report(ViewerId(viewer), places))
            .await??;
        Ok(View::new(survey, page.start))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Explain {
    pub viewer: u64,
    pub entity: u64,
}

impl Call for Explain {
    const NAME: &str = "explain";
    type Answer = Proto<proto::ExplainResponse>;

    fn viewer(&self) -> Option<u64> {
        Some(self.viewer)
    }

    async fn run(self, world: Arc<WorldHandle>) -> Result<Self::Answer, Error> {
        Ok(Proto(
            world
                .call_in_turn(move |driver| {
                    driver.live.explain(ViewerId(self.viewer), EntityId(self.entity))
                })
                .await??,
        ))
    }
}

/// A kick. It runs on the owner, which must know at once that the viewer's tokens are void.
/// Without `retry_after` the client is told not to come back.
#[derive(Serialize, Deserialize)]
pub(crate) struct Disconnect {
    pub viewer: u64,
    pub retry_after: Option<Duration>,
}

impl Call for Disconnect {
    const NAME: &str = "disconnect";
    type Answer = ();

    async fn run(self, world: Arc<WorldHandle>) -> Result<(), Error> {
        let Self { viewer, retry_after } = self;
        if !world.roster.lock().kick(viewer, retry_after) {
            return Err(not_found(format!("viewer {viewer} is not connected")));
        }
        world.changed.notify_one();
        Ok(())
    }
}
