//! How far one client has got with one entity.

use std::hint::select_unpredictable;

use crate::config::Access;
use crate::ids::{Revision, Slot};

/// The low 32 bits of a recent revision, unaligned so that an entry fits in 16 bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Recent([u8; 4]);

impl Recent {
    fn new(revision: Revision) -> Self {
        Self((revision.0 as u32).to_ne_bytes())
    }

    pub fn before(self, present: Revision) -> Revision {
        present - u64::from((present.0 as u32).wrapping_sub(u32::from_ne_bytes(self.0)))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Progress {
    /// The client lacks the entity's enter, which was due in the revision after `since`.
    PendingEnter { since: Recent },
    /// The client has the entity as it was in the revision `has`, and must catch up.
    Stale { has: Recent },
    /// The client has had every fragment, so the next can simply be copied. `has_motion` is a
    /// revision whose motion the client is sure to have; not updating it saves a write per entry.
    Current { has_motion: Recent },
}

/// One entity in one view. A slot passes to another entity only after every view has dropped it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ViewEntry {
    pub slot: Slot,
    pub score: f32,
    pub progress: Progress,
    /// The access under which the client's blocks were sent.
    pub access: Access,
    /// The rate that the last pass chose: motion goes out every `2^shift` ticks.
    pub shift: u8,
    /// The rate that the client has been told.
    pub sent_shift: u8,
}

const _: () = assert!(size_of::<ViewEntry>() == 16);

impl ViewEntry {
    pub fn new(slot: Slot, score: f32, shift: u8, present: Revision) -> Self {
        let progress = Progress::PendingEnter { since: Recent::new(present - 1) };
        Self { slot, score, progress, access: Access::Everyone, shift, sent_shift: 0 }
    }

    /// Whether the client has the entity.
    #[inline]
    pub fn has_entered(&self) -> bool {
        !matches!(self.progress, Progress::PendingEnter { .. })
    }

    #[inline]
    pub fn is_current(&self) -> bool {
        matches!(self.progress, Progress::Current { .. })
    }

    /// For how many revisions the client has lacked its enter or an update. `None` if current.
    #[inline]
    pub fn lag(&self, present: Revision) -> Option<u64> {
        match self.progress {
            Progress::PendingEnter { since: last } | Progress::Stale { has: last } => {
                Some(present - last.before(present))
            }
            Progress::Current { .. } => None,
        }
    }

    /// Makes a current entry stale as of `has` if `condition` holds, and returns whether it did.
    /// The condition is too irregular to branch on.
    #[inline]
    pub fn make_stale_if(&mut self, condition: bool, has: Revision) -> bool {
        let changes = condition & self.is_current();
        let stale = Progress::Stale { has: Recent::new(has) };
        self.progress = select_unpredictable(changes, stale, self.progress);
        changes
    }

    /// Notes that the client has been sent the entity as it is in `present`. The entry can follow
    /// the lanes from here only if they reach that revision too.
    pub(super) fn mark_sent(&mut self, access: Access, present: Revision, lanes_are_current: bool) {
        // Only an enter is sure to carry the motion: a rate's lane may be a whole interval late.
        let has_motion = if self.has_entered() { present - (1 << self.shift) } else { present };
        self.progress = match lanes_are_current {
            true => Progress::Current { has_motion: Recent::new(has_motion) },
            false => Progress::Stale { has: Recent::new(present) },
        };
        self.access = access;
        self.sent_shift = self.shift;
    }
}
