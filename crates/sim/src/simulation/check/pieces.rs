//! Blocks that travel in pieces: they arrive late, but all as they were in one step, and only if
//! the viewer has been allowed them ever since.

use std::collections::BTreeMap;

use viewcast_proto::Bytes;

use super::delivery::{Delivery, Kind};
use super::values::Oracle;
use super::{Checker, ViewerContext};
use crate::simulation::model::Audience;

/// An entity's blocks, and the viewer's access, in a step in which a transfer may have begun.
#[derive(Debug, Clone)]
pub struct EarlierBlocks {
    blocks: BTreeMap<u32, Bytes>,
    access: Audience,
    /// The last step in which they were so.
    pub step: u64,
}

impl Checker {
    /// Call this after the step's changes have been checked.
    pub(super) fn remember_blocks(&mut self, context: &ViewerContext<'_>) {
        for entity in context.world.entities.values() {
            let pair = self.pairs.get_mut(&entity.life).expect("every entity has a pair");
            let access = Oracle::of(entity, context).access;
            pair.earlier_blocks.retain(|earlier| pair.allowed && earlier.access <= access);
            if pair.allowed && context.bytes_per_second != 0 {
                let (blocks, step) = (entity.state.blocks.clone(), context.world.step);
                pair.earlier_blocks.pop_if(|last| last.access == access && last.blocks == blocks);
                pair.earlier_blocks.push(EarlierBlocks { blocks, access, step });
            }
        }
    }
}

/// Whether the delivery makes pieces take effect in the entity.
pub(super) fn installs(delivery: &Delivery, id: u64) -> bool {
    delivery.records.iter().any(|record| (record.kind, record.id) == (Kind::Install, Some(id)))
}

/// Finds the step that the client's blocks are from, unless they are the present ones. It forgets
/// the steps before that, because blocks never go back.
pub(super) fn find_installed(
    earlier: &mut Vec<EarlierBlocks>,
    oracle: &Oracle<'_>,
    received: &BTreeMap<u8, Vec<u8>>,
) -> Option<EarlierBlocks> {
    if oracle.has_blocks(received) {
        return None;
    }
    let is_match =
        |it: &EarlierBlocks| it.access <= oracle.access && it.oracle(oracle).has_blocks(received);
    earlier.drain(..earlier.iter().position(is_match)?);
    let step = earlier.iter().rfind(|it| is_match(it))?.step;
    Some(EarlierBlocks { step, ..earlier[0].clone() })
}

impl EarlierBlocks {
    /// The entity as it is now, but with these blocks.
    pub(super) fn oracle<'a>(&'a self, now: &Oracle<'a>) -> Oracle<'a> {
        Oracle { blocks: &self.blocks, access: self.access, ..*now }
    }
}
