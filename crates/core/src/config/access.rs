//! Levels of access to an entity, which audiences are compared with.

use viewcast_proto as proto;

/// How close a viewer is to an entity. Each level may read what the ones before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Everyone,
    Team,
    Owner,
}

impl Access {
    /// The least access within an `Audience`. `None` is nobody.
    pub fn needed_for(audience: i32) -> Option<Self> {
        match proto::Audience::try_from(audience).ok()? {
            proto::Audience::Unspecified => None,
            proto::Audience::Everyone => Some(Self::Everyone),
            proto::Audience::Team => Some(Self::Team),
            proto::Audience::Owner => Some(Self::Owner),
        }
    }

    /// The inverse of `needed_for`.
    pub fn audience_of(needed: Option<Self>) -> proto::Audience {
        match needed {
            None => proto::Audience::Unspecified,
            Some(Self::Everyone) => proto::Audience::Everyone,
            Some(Self::Team) => proto::Audience::Team,
            Some(Self::Owner) => proto::Audience::Owner,
        }
    }

    pub fn is_within(self, audience: Option<Self>) -> bool {
        audience.is_some_and(|needed| self >= needed)
    }
}
