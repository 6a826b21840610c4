//! The relay's three ports, by name.

use anyhow::Context;

/// One of a relay's three ports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Control,
    Clients,
    Admin,
}

impl Port {
    pub(crate) const ALL: [Self; 3] = [Self::Control, Self::Clients, Self::Admin];

    pub fn named(name: &str) -> anyhow::Result<Self> {
        let port = Self::ALL.into_iter().find(|port| port.name().eq_ignore_ascii_case(name.trim()));
        port.with_context(|| format!("{name:?} is not control, clients or admin"))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Control => "control",
            Self::Clients => "clients",
            Self::Admin => "admin",
        }
    }
}
