//! Sorts a world's viewers by their links.
//!
//! Only a connection's own node knows its link. So each node gives the ids and keys of its first
//! viewers, the owner merges those, and only the page that is wanted is then described.

use std::{cmp::Reverse, sync::Arc};

use viewcast_core::ViewerId;
use viewcast_proto::cluster::{
    ConnectionInfo, LinkHealth, SortViewers, SortedViewer, SortedViewers, ViewerOrder,
};

use super::link;
use crate::clock::now;
use crate::worlds::{Error, WorldActor, WorldHandle};

/// The key of a viewer that is not connected. It comes after every link's.
const NO_LINK: u64 = 0;

/// The viewer with the greater key comes first.
pub(crate) fn key(order: ViewerOrder, link: Option<&ConnectionInfo>) -> u64 {
    let Some(link) = link else { return NO_LINK };
    if order == ViewerOrder::Bandwidth {
        return link.last_second_bytes.saturating_add(1);
    }
    // The short waits of other links are noise, which would only shuffle them.
    let seconds = match link.health() {
        LinkHealth::Stalled => link.waiting_seconds,
        LinkHealth::Silent => link.silent_seconds,
        _ => 0.0,
    };
    (link.health() as u64) << u32::BITS | u64::from((seconds * 1000.0) as u32)
}

/// Sorts the viewers that no other node has. The world waits only for one look at each.
pub(super) async fn sort(
    world: &Arc<WorldHandle>,
    request: SortViewers,
) -> Result<SortedViewers, Error> {
    let handle = world.clone();
    let keys = move |actor: &mut WorldActor| {
        let (replicator, now, mut viewers) = (actor.replicator(), now(), Vec::new());
        if request.connected != Some(false) {
            viewers.extend(replicator.sinks().map(|(ViewerId(id), _, sink)| SortedViewer {
                id,
                key: key(request.order(), Some(&link::describe(sink, now))),
            }));
        }
        if request.connected != Some(true) {
            let sessions = handle.sessions();
            let is_remote = |id| sessions.get(id).is_some_and(|it| it.remote().is_some());
            let absent = replicator
                .viewer_ids()
                .filter(|&id| !replicator.is_connected(id) && !is_remote(id));
            viewers.extend(absent.map(|ViewerId(id)| SortedViewer { id, key: NO_LINK }));
        }
        viewers
    };
    Ok(first(world.query(keys).await?, request.count))
}

/// Returns the first `count` of `viewers`, without sorting the rest.
pub(crate) fn first(mut viewers: Vec<SortedViewer>, count: u64) -> SortedViewers {
    let place = |viewer: &SortedViewer| (Reverse(viewer.key), viewer.id);
    if count < viewers.len() as u64 {
        viewers.select_nth_unstable_by_key(count as usize, place);
        viewers.truncate(count as usize);
    }
    viewers.sort_unstable_by_key(place);
    SortedViewers { viewers }
}
