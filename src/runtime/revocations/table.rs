//! The records of all worlds, in bounded room.
//!
//! Nothing says how long a token that was never seen may live, so no record expires. When there are
//! too many, the oldest pass into a wider one: more tokens become void, and none becomes valid.

use std::collections::HashMap;

use viewcast_proto::cluster::Revocation;

use super::record::Record;
use crate::link::unix_micros;

/// One world may fill one part in this many, so that its removals void no other world's tokens.
const WORLD_SHARE: usize = 4;

pub(super) struct Table {
    limit: usize,
    /// The records of worlds and of viewers.
    len: usize,
    all_worlds: Record,
    worlds: HashMap<String, WorldRecords>,
}

#[derive(Default)]
struct WorldRecords {
    all_viewers: Record,
    viewers: HashMap<u64, Record>,
}

impl Table {
    pub fn new(limit: usize) -> Self {
        Self { limit, len: 0, all_worlds: Record::default(), worlds: HashMap::new() }
    }

    pub fn of_viewer(&self, world: &str, viewer: u64) -> Option<&Record> {
        self.worlds.get(world)?.viewers.get(&viewer)
    }

    /// Every record that applies to the viewer.
    pub fn applying_to(&self, world: &str, viewer: u64) -> impl Iterator<Item = &Record> + Clone {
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
            Some(viewer) => records.viewers.entry(viewer).or_default().merge(&record),
            None => records.merge_for_all(&record),
        }
        let is_world_full = records.viewers.len() > self.limit.div_ceil(WORLD_SHARE);
        if is_world_full {
            records.fold_oldest(records.viewers.len().div_ceil(2));
        }
        self.len += records.len();
        let is_full = self.len > self.limit;
        if is_full {
            self.fold_oldest_worlds();
        }
        is_world_full || is_full
    }

    /// Frees a quarter of the room at once, since it has to look at every record.
    fn fold_oldest_worlds(&mut self) {
        let marks = self.worlds.iter().map(|(name, records)| (records.age_mark(), name.clone()));
        let mut by_age: Vec<_> = marks.collect();
        by_age.sort_unstable();
        for (_, name) in by_age {
            if self.len <= self.limit - self.limit / 4 {
                break;
            }
            let Some(mut records) = self.worlds.remove(&name) else { continue };
            self.len -= records.len();
            records.fold_oldest(records.viewers.len());
            self.all_worlds.absorb(records.all_viewers, unix_micros());
        }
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

    fn age_mark(&self) -> u64 {
        self.viewers.values().map(Record::age_mark).fold(self.all_viewers.age_mark(), u64::max)
    }

    /// Drops the viewers' records that no longer add anything, so a deleted world takes little room.
    fn merge_for_all(&mut self, record: &Record) {
        self.all_viewers.merge(record);
        let voided_at = self.all_viewers.voided_at;
        self.viewers.values_mut().for_each(|own| own.prune(voided_at));
        self.viewers.retain(|_, own| !own.admissions.is_empty() || own.age_mark() > voided_at);
        self.viewers.shrink_to_fit();
    }

    fn fold_oldest(&mut self, count: usize) {
        let marks = self.viewers.iter().map(|(&viewer, record)| (record.age_mark(), viewer));
        let mut by_age: Vec<_> = marks.collect();
        by_age.sort_unstable();
        let now = unix_micros();
        for record in by_age.iter().take(count).filter_map(|(_, id)| self.viewers.remove(id)) {
            self.all_viewers.absorb(record, now);
        }
    }
}
