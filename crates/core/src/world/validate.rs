//! Finds what makes a whole tick bad, before anything is applied.

use foldhash::HashMap;
use viewcast_proto as proto;

use super::World;
use crate::view::Run;
use crate::{Error, Limit, Limits};

impl World {
    pub fn validate(&self, parts: &[proto::Tick], limits: &Limits) -> Result<(), Error> {
        let first = parts.first().ok_or_else(|| Error::Invalid("a tick has no parts".into()))?;
        let full = self.is_full(first);
        self.check_order(parts)?;
        for part in parts {
            part.motions.as_ref().map_or(Ok(()), check_columns)?;
            check_payloads(part, limits.payload_bytes)?;
        }
        // Removed entities keep their slots until the tick ends.
        let updates: usize = parts.iter().map(|part| part.entities.len()).sum();
        if self.entities.len() + updates > Run::SLOTS {
            return Err(Error::over_fixed_limit(format!(
                "entities has {updates} updates; with those in the world, the limit is {}",
                Run::SLOTS
            )));
        }
        let entities = parts.iter().flat_map(|part| &part.entities).map(|e| (e.id, e.remove));
        let exists =
            |id| !full && (self.entities.holder(id).is_some() || self.refused_spawns.contains(id));
        let count = if full { 0 } else { self.entities.len() + self.refused_spawns.len() };
        check_count("entities", Limit::Entities, count, exists, entities, limits.entities)?;

        let viewers = parts.iter().flat_map(|part| &part.viewers).map(|v| (v.id, v.remove));
        let exists = |id| !full && self.viewers.contains_key(&id);
        let count = if full { 0 } else { self.viewers.len() };
        check_count("viewers", Limit::Viewers, count, exists, viewers, limits.viewers)
    }

    fn check_order(&self, parts: &[proto::Tick]) -> Result<(), Error> {
        let number = parts[0].number;
        if let Some(other) = parts.iter().find(|part| part.number != number) {
            return Err(Error::Invalid(format!(
                "tick.number is {} in a message that continues tick {number}",
                other.number
            )));
        }
        match self.clock {
            Some(last) if !self.reopened && number <= last.tick => Err(Error::Invalid(format!(
                "tick.number is {number} after {}; it must rise within a stream",
                last.tick
            ))),
            _ => Ok(()),
        }
    }
}

fn check_columns(motions: &proto::Motions) -> Result<(), Error> {
    let ids = motions.ids.len();
    let columns = [
        ("positions", motions.positions.len(), 3, false),
        ("yaws", motions.yaws.len(), 1, true),
        ("orientations", motions.orientations.len(), 4, true),
    ];
    for (name, len, each, optional) in columns {
        if len != ids * each && !(optional && len == 0) {
            return Err(Error::Invalid(format!(
                "motions.{name} has {len} values for {ids} ids; it needs {each} for each"
            )));
        }
    }
    if !motions.yaws.is_empty() && !motions.orientations.is_empty() {
        return Err(Error::Invalid("motions has both yaws and orientations; give one".into()));
    }
    Ok(())
}

#[inline]
pub(super) fn check_payload(
    field: &str,
    subject: &str,
    id: u64,
    payload: &[u8],
    limit: usize,
) -> Result<(), Error> {
    match payload.len() {
        len if len > limit => Err(Error::over(
            Limit::PayloadBytes,
            format!("{field} of {subject} {id} has a value of {len} bytes; the limit is {limit}"),
        )),
        _ => Ok(()),
    }
}

fn check_payloads(part: &proto::Tick, limit: usize) -> Result<(), Error> {
    let check =
        |field, subject, id, payload: &[u8]| check_payload(field, subject, id, payload, limit);
    for proto::EntityUpdate { id, blocks, events, .. } in &part.entities {
        blocks.values().try_for_each(|data| check("blocks", "entity", *id, data))?;
        events.iter().try_for_each(|event| check("events", "entity", *id, &event.data))?;
    }
    for proto::ViewerUpdate { id, messages, input_ack, .. } in &part.viewers {
        messages.iter().try_for_each(|message| check("messages", "viewer", *id, &message.data))?;
        input_ack.iter().try_for_each(|ack| check("input_ack", "viewer", *id, &ack.state))?;
    }
    Ok(())
}

/// `updates` are (id, remove). One that will be refused for a bad value still counts.
fn check_count(
    field: &str,
    which: Limit,
    count: usize,
    exists: impl Fn(u64) -> bool,
    updates: impl Iterator<Item = (u64, bool)> + Clone,
    limit: usize,
) -> Result<(), Error> {
    if count + updates.clone().count() <= limit {
        return Ok(());
    }
    let last_word: HashMap<u64, bool> = updates.collect();
    let added = last_word.iter().filter(|&(&id, &remove)| !remove && !exists(id)).count();
    let removed = last_word.iter().filter(|&(&id, &remove)| remove && exists(id)).count();
    match count + added - removed {
        after if after > limit => Err(Error::over(
            which,
            format!("{field} would leave the world with {after}; the limit is {limit}"),
        )),
        _ => Ok(()),
    }
}
