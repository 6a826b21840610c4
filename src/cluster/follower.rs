//! The part of a node that has clients of a world, but not its publisher.

use tokio::{sync::watch, time::sleep};
use viewcast_proto::cluster::Follower;

use super::role::{self, Agent, Taken};
use super::{log_follower::LogFollower, random_id, reports::Reporter};
use crate::worlds::Error;

/// Returns the lease once a publisher has opened the world here, or `None` once the world has closed.
pub(super) async fn follow(agent: &mut Agent) -> Option<Taken> {
    let Agent { cluster, world, claimants, log } = agent;
    let tenure = world.roster.lock().follow()?;
    let name = Follower { node: cluster.bus.node, id: random_id() };
    let (owner, owners) = watch::channel(None);
    let mut reporter = Reporter::new(cluster, world, &tenure, name);
    let mirror = LogFollower::new(cluster, world, &tenure, name, owner, log);

    let claimed = async {
        while let Some(claimant) = claimants.recv().await {
            if let taken @ Some(_) = role::take(cluster, world, claimant, None).await {
                return taken;
            }
        }
        None
    };
    let unwanted = async {
        world.until_declared().await;
        while !world.roster.lock().close_if_unwanted(cluster.pace.linger) {
            sleep(cluster.pace.heartbeat).await;
        }
        Error::NoWorld(world.name.clone())
    };
    let following = async {
        let error = tokio::select! {
            taken = claimed => return taken,
            () = world.closed.cancelled() => return None,
            error = unwanted => error,
            error = tenure.ended() => error,
            Err(error) = mirror.run() => error,
        };
        if let Error::Refused(_) | Error::Unreachable(_) = error {
            tracing::warn!(
                world = world.name,
                error = error.to_string(),
                "cannot follow the world"
            );
        }
        // After the ticks that are queued: one of them may have the game's last words.
        let _ = world.call(|_| ()).await;
        world.close(error);
        None
    };
    let (taken, ()) = tokio::join!(following, reporter.run(owners));
    if taken.is_none() {
        reporter.say_farewell().await;
    }
    taken
}
