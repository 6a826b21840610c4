//! The Rust client of a Viewcast relay.
