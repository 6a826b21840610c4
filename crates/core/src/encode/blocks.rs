//! Writes an entity's blocks as records. A mask has bit `1 << id` for each block that it names.

use viewcast_wire::{Cursor, Handle, Record};

use crate::ids::Revision;
use crate::world::{Block, Blocks};

/// What a client lacks of an entity's blocks.
#[derive(Clone, Copy)]
pub(crate) struct BlockChanges<'a> {
    pub blocks: &'a Blocks,
    /// The blocks that the client may read.
    pub readable: u64,
    /// The blocks that it has as they were in the revision `since`.
    pub known: u64,
    pub since: Revision,
}

impl<'a> BlockChanges<'a> {
    /// Each block that has been set or cleared.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = &'a Block> {
        self.blocks.within(self.readable).filter(move |block| match self.known >> block.id & 1 {
            0 => block.value.is_some(),
            _ => block.changed > self.since,
        })
    }

    /// The size of the new values.
    #[inline]
    pub fn value_bytes(self) -> usize {
        self.iter().filter_map(|block| block.value.as_deref()).map(<[u8]>::len).sum()
    }

    #[inline]
    pub fn write(self, handle: Handle, cursor: &mut Cursor, out: &mut Vec<u8>) {
        let mut cleared = 0;
        for block in self.iter() {
            match &block.value {
                Some(data) => Record::Block { handle, id: block.id, data }.encode(cursor, out),
                None => cleared |= 1 << block.id,
            }
        }
        if cleared != 0 {
            Record::ClearBlocks { handle, mask: cleared }.encode(cursor, out);
        }
    }
}
