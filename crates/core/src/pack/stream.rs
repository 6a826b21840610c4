//! The part of a connection's progress that no pair holds.

use viewcast_proto as proto;
use viewcast_wire::Slot;

use super::bucket::Bucket;
use super::split::Splitter;
use crate::world::Step;

/// What a connection has been sent, apart from its entities.
#[derive(Default)]
pub(crate) struct Stream {
    pub(super) sequence: u64,
    /// The clock's count of restarts at the last frame.
    pub(super) restarts: Option<u64>,
    pub(super) bucket: Bucket,
    /// Sent since the link was last ready.
    pub(super) backlog_bytes: usize,
    /// The client has been told `Missed` since the link was last ready.
    pub(super) overflowed: bool,
    /// The world itself may have missed events, and the client has not been told.
    pub missed_is_owed: bool,
    /// The step of the first whole pass.
    pub first_view: Option<Step>,
    pub(super) synced: bool,
    /// State was held back in the last step.
    pub(super) partial: bool,
    /// Some pair may be out of step.
    pub(super) lagging: bool,
    /// The byte budget cut the last catching up short.
    pub(super) over_budget: bool,
    pub(super) avatar: Option<Slot>,
    pub(super) input_ack: Option<(u64, Vec<u8>)>,
    pub(super) input_ack_is_owed: bool,
    /// The ack went in a datagram. Unless a newer one replaces it, the next step repeats it in a frame.
    pub(super) input_ack_may_be_lost: bool,
    /// Once a link with datagrams has been served.
    pub(super) splitter: Option<Box<Splitter>>,
}

impl Stream {
    /// Whether it has more to get even if no tick comes.
    pub fn is_owed(&self) -> bool {
        self.partial || self.lagging
    }

    /// The clock's count of restarts jumps from `old` to `new`, which alone is no restart.
    pub fn recount_restarts(&mut self, old: u64, new: u64, restarted: bool) {
        if let Some(seen) = &mut self.restarts {
            *seen = new.wrapping_sub(u64::from(restarted || *seen != old));
        }
    }

    /// Keeps the ack for the next frame with state, unless it is older or says nothing new.
    pub fn acknowledge_input(&mut self, ack: &proto::InputAck) {
        let stale = |(sequence, state): &(u64, Vec<u8>)| {
            ack.sequence < *sequence || (ack.sequence == *sequence && ack.state == *state)
        };
        if !self.input_ack.as_ref().is_some_and(stale) {
            self.input_ack = Some((ack.sequence, ack.state.to_vec()));
            self.input_ack_is_owed = true;
        }
    }
}
