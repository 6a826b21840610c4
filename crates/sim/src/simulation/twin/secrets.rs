//! Takes out of a tick what one viewer never may see.

use std::collections::BTreeSet;

use viewcast_proto::{self as proto, Bytes};

use crate::simulation::coverage::{Coverage, Situation};

#[derive(Debug)]
pub struct Secrets {
    pub entities: BTreeSet<u64>,
    /// (entity, block), for the other entities.
    pub blocks: BTreeSet<(u64, u32)>,
}

impl Secrets {
    /// `events` has the data of the events that go as well.
    pub fn leave_out(
        &self,
        parts: &[proto::Tick],
        events: &BTreeSet<Bytes>,
        seen: &mut Coverage,
    ) -> Vec<proto::Tick> {
        let mut keeps = |is_secret: bool, situation| {
            seen.note_if(is_secret, situation);
            !is_secret
        };
        let mut parts = parts.to_vec();
        for part in &mut parts {
            part.entities
                .retain(|it| keeps(self.entities.contains(&it.id), Situation::SecretEntity));
            for update in &mut part.entities {
                let is_secret = |block: &u32| self.blocks.contains(&(update.id, *block));
                update.blocks.retain(|block, _| keeps(is_secret(block), Situation::SecretBlock));
                update.cleared_blocks.retain(|block| !is_secret(block));
                update.events.retain(|it| keeps(events.contains(&it.data), Situation::SecretEvent));
            }
            let lists = part.viewers.iter_mut();
            let lists = lists.flat_map(|it| [&mut it.pinned, &mut it.hidden, &mut it.revealed]);
            for list in lists.flatten() {
                list.ids.retain(|id| keeps(self.entities.contains(id), Situation::SecretInList));
            }
            part.motions.iter_mut().for_each(|motions| self.leave_out_rows(motions));
        }
        parts
    }

    fn leave_out_rows(&self, motions: &mut proto::Motions) {
        let stays: Vec<_> = motions.ids.iter().map(|id| !self.entities.contains(id)).collect();
        keep_rows(&mut motions.ids, 1, &stays);
        keep_rows(&mut motions.positions, 3, &stays);
        keep_rows(&mut motions.yaws, 1, &stays);
        keep_rows(&mut motions.orientations, 4, &stays);
    }
}

fn keep_rows<T>(column: &mut Vec<T>, width: usize, stays: &[bool]) {
    let mut cells = stays.iter().flat_map(|&stays| std::iter::repeat_n(stays, width));
    column.retain(|_| cells.next() == Some(true));
}
