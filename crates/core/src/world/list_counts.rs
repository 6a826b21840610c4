//! How many of the declared viewers' lists name each id, which spares most searches of the lists.

use super::Viewer;
use crate::collections::Counts;
use crate::ids::EntityId;

#[derive(Default)]
pub(crate) struct ListCounts {
    pub hidden: Counts<EntityId>,
    pub granted: Counts<EntityId>,
}

impl ListCounts {
    pub fn is_hidden_from_anyone(&self, id: EntityId) -> bool {
        self.hidden.get(id) > 0
    }

    pub fn is_granted_to_anyone(&self, id: EntityId) -> bool {
        self.granted.get(id) > 0
    }

    /// Stops counting the lists of a viewer that is no longer declared.
    pub fn subtract(&mut self, mut viewer: Viewer) {
        self.hidden.replace(viewer.hidden.ids(), &[]);
        viewer.grants_mut().into_iter().for_each(|grant| self.granted.replace(grant.ids(), &[]));
    }
}
