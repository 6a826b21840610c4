//! The records of all worlds, in bounded room.
//!
//! Nothing says how long a token that was never seen may live, so no record expires. When there are
//! too many, the oldest pass into a wider one: more tokens become void, and none becomes valid.

use std::collections::HashMap;

use viewcast_core::ViewerId;
use viewcast_proto::cluster::Revocation;

use super::record::{Record, Worth};
use crate::clock::unix_micros;

/// One world may fill one part in this many, so that its removals void no other world's tokens.
const WORLD_SHARE: usize = 4;

pub(super) struct Table {
    limit: usize,
    /// The number of records of worlds and of viewers.
    len: usize,
    all_worlds: Record,
    worlds: HashMap<String, WorldRecords>,
}

#[derive(Default)]
struct WorldRecords {
    all_viewers: Record,
    viewers: HashMap<ViewerId, Record>,
}

impl Table {
    pub fn new(limit: usize) -> Self {
        Self { limit, len: 0, all_worlds: Record::default(), worlds: HashMap::new() }
    }

    pub fn of_viewer(&self, world: &str, viewer: ViewerId) -> Option<&Record> {
        self.worlds.get(world)?.viewers.get(&viewer)
    }

    /// Every record that applies to the viewer.
    pub fn applying_to(
        &self,
        world: &str,
        viewer: ViewerId,
    ) -> impl Iterator<Item = &Record> + Clone {
        let of_world = self.worlds.get(world).map(|records| &records.all_viewers);
        [self.of_viewer(world, viewer), of_world, Some(&self.all_worlds)].into_iter().flatten()
    }

    /// Returns whether older records had to make room.
    pub fn merge(&mut self, revocation: &Revocation) -> bool {
        let record = Record::from(revocation);
        let Some(world) = &revocation.world else {
            self.all_worlds.merge(&record);
            return false;
        };
        self.len -= self.worlds.get(world).map_or(0, WorldRecords::len);
        let records = self.worlds.entry(world.clone()).or_default();
        match revocation.viewer {
            Some(viewer) => records.viewers.entry(ViewerId(viewer)).or_default().merge(&record),
            None => records.merge_for_all(&record),
        }
        let is_world_full = records.viewers.len() > self.limit.div_ceil(WORLD_SHARE);
        if is_world_full {
            let now = unix_micros();
            let worths = records.viewers.values().map(|own| own.worth(now));
            records.fold(highest_of_lowest(records.viewers.len().div_ceil(2), worths), now);
        }
        self.len += records.len();
        let is_full = self.len > self.limit;
        if is_full {
            self.make_room();
        }
        is_world_full || is_full
    }

    /// Frees a quarter of the room at once, since it has to look at every record.
    fn make_room(&mut self) {
        let now = unix_micros();
        let worths = self.worlds.values().flat_map(|records| {
            records.viewers.values().map(|own| own.worth(now)).chain([records.worth(now)])
        });
        let cutoff = highest_of_lowest(self.len - (self.limit - self.limit / 4), worths);
        self.worlds.retain(|_, records| {
            let is_kept = records.worth(now) > cutoff;
            records.fold(cutoff, now);
            if !is_kept {
                self.all_worlds.absorb(std::mem::take(&mut records.all_viewers), now);
            }
            is_kept
        });
        self.len = self.worlds.values().map(WorldRecords::len).sum();
    }

    /// The records that apply to one world, or else all of them.
    pub fn export(&self, only: Option<&str>) -> Vec<Revocation> {
        let worlds = match only {
            Some(name) => Vec::from_iter(self.worlds.get_key_value(name)),
            None => Vec::from_iter(&self.worlds),
        };
        let mut exported = vec![self.all_worlds.to_proto(None, None)];
        for (name, WorldRecords { all_viewers, viewers }) in worlds {
            exported.push(all_viewers.to_proto(Some(name), None));
            let viewers = viewers.iter();
            exported.extend(viewers.map(|(&id, record)| record.to_proto(Some(name), Some(id))));
        }
        exported
    }
}

impl WorldRecords {
    fn len(&self) -> usize {
        1 + self.viewers.len()
    }

    /// A world is worth as much as its best record, so it goes only after all of its viewers.
    fn worth(&self, now: u64) -> Worth {
        self.viewers.values().map(|own| own.worth(now)).fold(self.all_viewers.worth(now), Ord::max)
    }

    /// Drops the viewers' records that no longer add anything, so a deleted world takes little room.
    fn merge_for_all(&mut self, record: &Record) {
        self.all_viewers.merge(record);
        let voided_at = self.all_viewers.voided_at;
        self.viewers.values_mut().for_each(|own| own.prune(voided_at));
        self.viewers.retain(|_, own| {
            !own.admissions.is_empty() || own.voided_at.max(own.barred_until) > voided_at
        });
        self.viewers.shrink_to_fit();
    }

    /// Passes the viewers' records that are worth no more than `cutoff` into the world's.
    fn fold(&mut self, cutoff: Worth, now: u64) {
        for (_, own) in self.viewers.extract_if(|_, own| own.worth(now) <= cutoff) {
            self.all_viewers.absorb(own, now);
        }
        self.viewers.shrink_to_fit();
    }
}

/// `count` is from 1 to the number of `worths`.
fn highest_of_lowest(count: usize, worths: impl Iterator<Item = Worth>) -> Worth {
    *Vec::from_iter(worths).select_nth_unstable(count - 1).1
}
