//! The block cache: each block as its finished record, encoded once per change.

use viewcast_wire::{Record, Slot};

use super::Step;

#[derive(Debug)]
struct Block {
    id: u8,
    changed: Step,
    /// Empty once cleared. The entry stays, to tell viewers that are behind.
    record: Vec<u8>,
    value_len: usize,
}

impl Block {
    fn value(&self) -> Option<&[u8]> {
        (!self.record.is_empty()).then(|| &self.record[self.record.len() - self.value_len..])
    }

    fn is_in(&self, mask: u64) -> bool {
        mask >> self.id & 1 != 0
    }
}

#[derive(Debug, Default)]
pub(crate) struct Blocks(Vec<Block>);

impl Blocks {
    /// Returns whether that changed the block.
    pub fn set(&mut self, slot: Slot, id: u8, data: &[u8], step: Step) -> bool {
        let index = self.0.binary_search_by_key(&id, |block| block.id).unwrap_or_else(|index| {
            self.0.reserve_exact(1);
            self.0.insert(index, Block { id, changed: step, record: Vec::new(), value_len: 0 });
            index
        });
        let block = &mut self.0[index];
        if block.value() == Some(data) {
            return false;
        }
        const HEADER_BYTES: usize = 8;
        block.record.clear();
        block.record.shrink_to(2 * (data.len() + HEADER_BYTES));
        block.record.reserve_exact(data.len() + HEADER_BYTES);
        Record::Block { slot, id, data }.encode(&mut block.record);
        (block.changed, block.value_len) = (step, data.len());
        true
    }

    /// Returns whether any block in `mask` had a value.
    pub fn clear(&mut self, mask: u64, step: Step) -> bool {
        let mut any = false;
        for block in self.0.iter_mut().filter(|b| b.is_in(mask) && b.value().is_some()) {
            (block.changed, block.record, any) = (step, Vec::new(), true);
        }
        any
    }

    /// For [`warm`](crate::cache::warm).
    pub fn touch(&self) -> u32 {
        self.0
            .iter()
            .filter_map(|block| block.record.first())
            .fold(0, |all, &byte| all ^ u32::from(byte))
    }

    /// Each block that has a value, by id.
    pub fn values(&self) -> impl Iterator<Item = (u8, &[u8])> {
        self.0.iter().filter_map(|block| Some((block.id, block.value()?)))
    }

    /// Writes every value in `mask`.
    pub fn write_values(&self, mask: u64, out: &mut Vec<u8>) {
        for block in self.0.iter().filter(|block| block.is_in(mask)) {
            out.extend_from_slice(&block.record);
        }
    }

    /// Writes what has been set or cleared in `mask` after `since`.
    pub fn write_changes(&self, slot: Slot, mask: u64, since: Step, out: &mut Vec<u8>) {
        let mut cleared = 0;
        for block in self.0.iter().filter(|block| block.changed > since && block.is_in(mask)) {
            out.extend_from_slice(&block.record);
            cleared |= u64::from(block.record.is_empty()) << block.id;
        }
        if cleared != 0 {
            Record::ClearBlocks { slot, mask: cleared }.encode(out);
        }
    }
}
