//! Sends one entity's blocks over several revisions, when they would take too much of one.

use std::sync::Arc;

use viewcast_wire::{Cursor, Handle, Record};

use super::output::Output;
use crate::config::Access;
use crate::encode::BlockChanges;
use crate::ids::{Revision, Slot};

const MAX_PIECE_BYTES: usize = 16 * 1024;
/// A smaller piece would be mostly the head of its record.
const MIN_PIECE_BYTES: usize = 32;

/// The changes of an entity's blocks as they were in one revision. They take effect together.
pub(super) struct Transfer {
    pub slot: Slot,
    pub revision: Revision,
    pub access: Access,
    /// The values that are still to go, the next one last, and how much of that one has gone.
    values: Vec<(u8, Arc<[u8]>)>,
    sent: usize,
    cleared: u64,
}

impl Transfer {
    pub fn new(slot: Slot, revision: Revision, access: Access, changes: BlockChanges<'_>) -> Self {
        let (mut values, mut cleared) = (Vec::new(), 0);
        for block in changes.iter() {
            match &block.value {
                Some(value) => values.push((block.id, value.clone())),
                None => cleared |= 1 << block.id,
            }
        }
        values.reverse();
        Self { slot, revision, access, values, sent: 0, cleared }
    }

    pub fn is_whole(&self) -> bool {
        self.values.is_empty()
    }

    /// This transfer's share of the memory of its values, which the world may since have replaced.
    pub fn bytes(&self) -> usize {
        self.values.iter().map(|(_, value)| value.len() / Arc::strong_count(value)).sum()
    }

    /// Sends about `room` bytes more, as far as the allowance lasts.
    pub fn send_pieces(&mut self, mut room: usize, out: &mut Output<'_>) {
        while let Some((id, value)) = self.values.last()
            && room > 0
            && out.has_allowance()
        {
            let rest = &value[self.sent..];
            let data = &rest[..rest.len().min(room.clamp(MIN_PIECE_BYTES, MAX_PIECE_BYTES))];
            let bytes = out.buffer.record(Record::Piece { id: *id, data });
            out.spend(bytes);
            room = room.saturating_sub(bytes);
            self.sent += data.len();
            if self.sent == value.len() {
                self.values.pop();
                self.sent = 0;
            }
        }
    }

    /// Writes what makes a whole transfer take effect.
    pub fn install(&self, handle: Handle, cursor: &mut Cursor, out: &mut Vec<u8>) {
        Record::Install { handle }.encode(cursor, out);
        if self.cleared != 0 {
            Record::ClearBlocks { handle, mask: self.cleared }.encode(cursor, out);
        }
    }
}
