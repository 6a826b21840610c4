//! Who is connected: each viewer has one connection at most.

use std::time::Duration;

use super::{LiveWorld, Occasion};
use crate::Link;
use crate::connection::Connection;
use crate::interest::Schedule;

impl<L: Link> LiveWorld<L> {
    /// Adds a connection and serves it at once. The caller has sent its welcome.
    /// Returns the link of the viewer's earlier connection, which this one replaces.
    pub fn connect(&mut self, viewer: u64, connection: u64, link: L, now: Duration) -> Option<L> {
        let replaced = self.take(viewer);
        let index = self.connections.len();
        self.joins += 1;
        let schedule = Schedule::new(self.joins, now);
        self.connections.push(Connection::new(viewer, connection, link, schedule));
        self.indexes.insert(viewer, index);
        self.serve(index, Occasion::Join, now);
        replaced
    }

    /// `None` if `connection` is not the viewer's present one.
    pub fn disconnect(&mut self, viewer: u64, connection: u64) -> Option<L> {
        self.connection(viewer).filter(|present| present.id == connection)?;
        self.take(viewer)
    }

    pub(super) fn connection(&self, viewer: u64) -> Option<&Connection<L>> {
        self.indexes.get(&viewer).map(|&index| &self.connections[index])
    }

    pub(super) fn take(&mut self, viewer: u64) -> Option<L> {
        let index = self.indexes.remove(&viewer)?;
        let connection = self.connections.swap_remove(index);
        if let Some(moved) = self.connections.get(index) {
            self.indexes.insert(moved.viewer, index);
        }
        Some(connection.link)
    }

    /// Each connection's viewer, number and link.
    pub fn links(&self) -> impl Iterator<Item = (u64, u64, &L)> {
        self.connections
            .iter()
            .map(|connection| (connection.viewer, connection.id, &connection.link))
    }

    pub fn link_mut(&mut self, viewer: u64) -> Option<&mut L> {
        self.indexes.get(&viewer).map(|&index| &mut self.connections[index].link)
    }

    /// Ends the world, and gives each connected viewer with its link.
    pub fn into_links(self) -> impl Iterator<Item = (u64, L)> {
        self.connections.into_iter().map(|connection| (connection.viewer, connection.link))
    }
}
