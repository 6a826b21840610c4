//! What a world's owner does with a tick before it applies it.

use prost::Message;
use viewcast_proto::cluster::{EncodedTick, entry::Change};
use viewcast_proto::{PublishRequest, Tick, publish_request::Request};

use super::{QueuedTick, WorldActor};
use crate::clock::{now, unix_micros};

impl WorldActor {
    /// Drops the tick's outdated updates, voids the tokens of the viewers that it removes, and logs
    /// it, so that the followers work on it while this node does. A bad tick does none of that.
    pub(crate) fn let_in(&mut self, tick: &mut QueuedTick) -> Result<(), viewcast_core::Error> {
        let mut updates = tick.parts.iter().flat_map(|part| &part.viewers);
        let has_work = tick.tenure.log.is_some()
            || updates.any(|update| update.remove || update.connection.is_some());
        if tick.tenure.is_stand_in || !has_work {
            return Ok(());
        }
        self.live.check(&tick.parts)?;
        let waited = now().saturating_sub(tick.arrived_at);
        let arrived_at = unix_micros().saturating_sub(waited.as_micros() as u64);

        // Under one lock, so that each join comes wholly before the tick or wholly after it.
        let mut roster = self.world.roster.lock();
        let is_edited = roster.drop_outdated(&mut tick.parts);
        if is_edited {
            // Without one of its removals, it may pass the limit on viewers.
            self.live.check(&tick.parts)?;
        }
        roster.void_removed(&tick.parts, arrived_at);
        if let Some(log) = &tick.tenure.log {
            if is_edited {
                tick.encoded = tick.parts.iter().map(encode).collect();
            }
            log.append(Change::Tick(EncodedTick { parts: std::mem::take(&mut tick.encoded) }));
            roster.note_last_words(&tick.parts);
        }
        let changes = roster.take_changes();
        drop(roster);
        self.follow_changes(changes);
        Ok(())
    }
}

fn encode(part: &Tick) -> bytes::Bytes {
    PublishRequest { request: Some(Request::Tick(part.clone())) }.encode_to_vec().into()
}
