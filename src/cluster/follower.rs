//! The role of a node that has clients of a world, but not its publisher.

use tokio::{sync::watch, time::sleep};
use viewcast_proto::cluster::Follower;

use super::role::{Claim, RoleTask};
use super::{lease::Lease, log::LogReader, log_follower::LogFollower};
use super::{random_id, reports::Reporter};
use crate::worlds::{Error, SourceKind};

/// Returns the lease once a publisher has opened the world here, or `None` once the world has closed.
pub(super) async fn follow(task: &mut RoleTask, log: &mut LogReader) -> Option<(Lease, Claim)> {
    let RoleTask { cluster, world, claims } = task;
    let handle = &world.handle;
    let source = handle.attach(SourceKind::Journal, None).ok()?;
    handle.enqueue(|actor| actor.set_journal(None)).await;
    let name = Follower { node: cluster.rpc.node, id: random_id() };
    let (owner, owners) = watch::channel(None);
    let mut reporter = Reporter::new(cluster, handle, name);
    let log_follower = LogFollower::new(cluster, world, &source, name, owner, log);

    let claimed = async {
        while let Some(claim) = claims.recv().await {
            if let taken @ Some(_) = cluster.take_lease(&handle.name, claim, None).await {
                return taken;
            }
        }
        None
    };
    let closing_if_idle = async {
        handle.opened.cancelled().await;
        loop {
            world.as_follower(|joins| joins.close_if_idle(handle, cluster.timing.linger));
            sleep(cluster.timing.heartbeat).await;
        }
    };
    let following = async {
        let error = tokio::select! {
            taken = claimed => return taken,
            () = handle.closed.cancelled() => return None,
            () = closing_if_idle => return None,
            error = source.ended() => error,
            Err(error) = log_follower.run() => error,
        };
        if error.is_bad_request() || matches!(error, Error::Unreachable(_)) {
            let error = error.to_string();
            tracing::warn!(world = handle.name, error, "cannot follow the world");
        }
        if handle.opened.is_cancelled() {
            // The queued ticks go out first, as one of them may have the game's last messages.
            let _ = handle.call(|_| ()).await;
        }
        handle.close(error);
        None
    };
    let (taken, ()) = tokio::join!(following, reporter.run(owners));
    if taken.is_some() {
        handle.fence();
        reporter.close_unconfirmed();
    } else {
        reporter.report_end().await;
    }
    taken
}
