//! In a cluster, a world's state on its way from the owner's driver to a follower's.

use viewcast_core::{Declaration, History};
use viewcast_proto::cluster::{Seat, Untouched, WorldState, snapshot::Content};

use super::{WorldActor, empty};
use crate::clock::now;
use crate::worlds::{Error, stats::Work};

impl WorldActor {
    /// The state for a follower, and how much of the log it includes. `None` until the term's
    /// first publisher has attached.
    pub fn export(&self, term: u64) -> Option<(u64, Content)> {
        let (sequence, has_tick) = self.log.as_ref().filter(|log| log.term == term)?.progress();
        let content = if has_tick {
            Content::State(self.live.export())
        } else {
            let declaration = Some(self.live.declaration().to_proto());
            Content::Untouched(Untouched { declaration, is_empty: self.live.last_tick().is_none() })
        };
        Some((sequence, content))
    }

    /// Takes the owner's state, in place of some of its log.
    pub fn import(&mut self, state: &WorldState, history: History) -> Result<(), Error> {
        let declaration = Declaration::new(&state.declaration.clone().unwrap_or_default())?;
        let afresh = self.follow(&declaration);
        if afresh {
            self.live = empty(&self.world, declaration);
        }
        self.live.miss_events();
        self.live.import(state, history, now())?;
        self.report(Work::Other);
        self.world.mark_declared();
        Ok(())
    }

    /// The owner has admitted a client of this node.
    pub fn take_admitted(&mut self, seat: Seat) {
        self.world.roster.lock().take_admitted(seat);
    }

    /// A publisher has opened the world on its owner.
    pub fn follow_open(&mut self, declaration: Declaration) {
        let afresh = self.follow(&declaration);
        self.reopen(declaration, afresh);
    }

    /// Gives the roster the owner's declaration. Returns whether the world must start afresh.
    fn follow(&mut self, declaration: &Declaration) -> bool {
        let afresh = !self.live.can_reopen(declaration);
        self.log = None;
        self.world.roster.lock().redeclare(declaration, afresh);
        afresh
    }
}
