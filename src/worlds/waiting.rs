//! The clients that have come before their world's game server, as many do after a restart.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use viewcast_core::ViewerId;

/// The waiting clients, by the name of their world.
#[derive(Default)]
pub(crate) struct WaitingRooms(Mutex<HashMap<String, Room>>);

#[derive(Default)]
struct Room {
    /// Each viewer's token ends the wait of its one waiting connection.
    viewers: HashMap<ViewerId, CancellationToken>,
    opened: CancellationToken,
    /// Only the client that holds this lock looks for the world, which in a cluster asks NATS.
    search: Arc<tokio::sync::Mutex<()>>,
}

/// Dropping this takes a viewer out of its room.
struct Waiter<'a> {
    rooms: &'a WaitingRooms,
    world: &'a str,
    viewer: ViewerId,
    displaced: CancellationToken,
}

impl WaitingRooms {
    /// Returns once [`release`](Self::release) is called, or any waiter's `found` completes.
    ///
    /// One token holds up one connection: a newer one ends this wait, as this client may have left.
    pub async fn wait(&self, world: &str, viewer: ViewerId, found: impl Future<Output = ()>) {
        let displaced = CancellationToken::new();
        let (opened, search) = {
            let mut rooms = self.0.lock();
            let room = rooms.entry(world.to_owned()).or_default();
            if let Some(earlier) = room.viewers.insert(viewer, displaced.clone()) {
                earlier.cancel();
            }
            (room.opened.clone(), room.search.clone())
        };
        let waiter = Waiter { rooms: self, world, viewer, displaced };
        let searching = async {
            let _turn = search.lock().await;
            found.await;
            opened.cancel();
        };
        waiter.displaced.run_until_cancelled(opened.run_until_cancelled(searching)).await;
    }

    pub fn release(&self, world: &str) {
        if let Some(room) = self.0.lock().get(world) {
            room.opened.cancel();
        }
    }

    pub fn world_count(&self) -> usize {
        self.0.lock().len()
    }

    pub fn count(&self) -> usize {
        self.0.lock().values().map(|room| room.viewers.len()).sum()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut rooms = self.rooms.0.lock();
        let room = rooms.get_mut(self.world).filter(|_| !self.displaced.is_cancelled());
        let Some(room) = room else { return };
        room.viewers.remove(&self.viewer);
        if room.viewers.is_empty() {
            rooms.remove(self.world);
        }
    }
}
