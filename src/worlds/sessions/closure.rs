//! A close on its way from a world's owner to the node that has the connection.

use viewcast_proto::cluster::Closure;
use viewcast_wire::{Close, CloseReason, RelayMessage};

use super::SessionTable;
use crate::close::close;

pub(crate) fn closure(viewer: u64, connection: u64, close: &Close) -> Closure {
    Closure { viewer, connection, close: close.to_vec().into() }
}

pub(crate) fn decode_close(message: &[u8]) -> Close {
    match RelayMessage::decode(message) {
        Ok(RelayMessage::Close(close)) => close,
        _ => close(CloseReason::Internal, "another node sent a malformed close"),
    }
}

impl SessionTable {
    /// Ends a connection as the owner says.
    pub fn obey(&mut self, Closure { viewer, connection, close }: &Closure) {
        self.leave(*viewer, *connection, Some(&decode_close(close)));
    }
}
