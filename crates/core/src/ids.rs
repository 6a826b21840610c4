//! The numbers that name things, each with a type of its own so that they cannot be mixed up.

use std::fmt;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// The game's id for an entity. The game may give it to another entity after a removal.
    EntityId,
    /// The game's id for a viewer.
    ViewerId,
    /// Tells a viewer's connections apart. The publisher quotes it in input acks.
    ConnectionId,
}
