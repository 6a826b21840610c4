//! Writes an entity's blocks as records. A mask has bit `1 << id` for each block that it names.

use viewcast_wire::Record;

use crate::ids::{Revision, WireSlot};
use crate::world::Blocks;

/// Writes every value in `mask`.
#[inline]
pub(crate) fn write_blocks(blocks: &Blocks, slot: WireSlot, mask: u64, out: &mut Vec<u8>) {
    for block in blocks.within(mask) {
        if let Some(data) = &block.value {
            Record::Block { slot, id: block.id, data }.encode(out);
        }
    }
}

/// Writes what has been set or cleared in `mask` after `since`.
pub(crate) fn write_block_changes(
    blocks: &Blocks,
    slot: WireSlot,
    mask: u64,
    since: Revision,
    out: &mut Vec<u8>,
) {
    let mut cleared = 0;
    for block in blocks.within(mask).filter(|block| block.changed > since) {
        match &block.value {
            Some(data) => Record::Block { slot, id: block.id, data }.encode(out),
            None => cleared |= 1 << block.id,
        }
    }
    if cleared != 0 {
        Record::ClearBlocks { slot, mask: cleared }.encode(out);
    }
}
