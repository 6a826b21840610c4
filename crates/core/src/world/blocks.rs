//! An entity's blocks, each with the revision in which it last changed.

use std::sync::Arc;

use crate::ids::Revision;
use crate::prefetch::prefetch;

#[derive(Debug)]
pub(crate) struct Block {
    pub id: u8,
    pub changed: Revision,
    /// `None` once cleared. The block stays, so that a stale client can be told. A connection that
    /// sends the value in pieces shares it.
    pub value: Option<Arc<[u8]>>,
}

/// What a block takes besides its value, with its counts and the allocator's overhead.
pub(crate) const BLOCK_BYTES: usize = size_of::<Block>() + 40;

/// Sorted by id. A mask has bit `1 << id` for each block that it names.
#[derive(Debug, Default)]
pub(crate) struct Blocks(Vec<Block>);

impl Blocks {
    /// Returns whether the block changed. `total` follows the change in [`bytes`](Self::bytes).
    pub fn set(&mut self, id: u8, data: &[u8], revision: Revision, total: &mut usize) -> bool {
        let index = self.0.binary_search_by_key(&id, |block| block.id).unwrap_or_else(|index| {
            *total += BLOCK_BYTES;
            self.0.reserve_exact(1);
            self.0.insert(index, Block { id, changed: revision, value: None });
            index
        });
        let block = &mut self.0[index];
        if block.value.as_deref() == Some(data) {
            return false;
        }
        block.changed = revision;
        *total = *total + data.len() - block.value.as_deref().map_or(0, <[u8]>::len);
        match block.value.as_mut().and_then(Arc::get_mut) {
            Some(value) if value.len() == data.len() => value.copy_from_slice(data),
            _ => block.value = Some(data.into()),
        }
        true
    }

    /// Returns whether any block in `mask` had a value.
    pub fn clear(&mut self, mask: u64, revision: Revision, total: &mut usize) -> bool {
        let mut any = false;
        for block in self.0.iter_mut().filter(|block| mask >> block.id & 1 != 0) {
            if let Some(value) = block.value.take() {
                *total -= value.len();
                block.changed = revision;
                any = true;
            }
        }
        any
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&[u8]> {
        self.0.iter().find(|block| u32::from(block.id) == id)?.value.as_deref()
    }

    /// The memory that the blocks take.
    pub fn bytes(&self) -> usize {
        let len = |block: &Block| block.value.as_deref().map_or(0, <[u8]>::len);
        self.0.iter().map(|block| Self::bytes_for(len(block))).sum()
    }

    /// The memory that one block with a value of `len` bytes takes.
    pub fn bytes_for(len: usize) -> usize {
        BLOCK_BYTES + len
    }

    #[inline]
    pub fn within(&self, mask: u64) -> impl Iterator<Item = &Block> {
        self.0.iter().filter(move |block| mask >> block.id & 1 != 0)
    }

    /// Each block that has a value, with its id.
    pub fn values(&self) -> impl Iterator<Item = (u8, &[u8])> {
        self.0.iter().filter_map(|block| Some((block.id, block.value.as_deref()?)))
    }

    #[inline]
    pub fn prefetch_list(&self) {
        prefetch(&self.0[..]);
    }

    #[inline]
    pub fn prefetch_values(&self) {
        self.values().for_each(|(_, value)| prefetch(value));
    }
}
