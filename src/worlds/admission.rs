//! The token that let a connection in, and when.

use viewcast_proto::cluster::{self as proto, Issuer};

use crate::auth::Stamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Admission {
    pub token: Stamp,
    /// In Unix microseconds, on the clock of the world's owner. It is later than every revocation
    /// that the token got past.
    pub at: u64,
}

impl Admission {
    /// False unless it is certain.
    pub fn has_newer_token_than(&self, other: &Stamp) -> bool {
        if self.token.issuer == other.issuer {
            return other.precedes(&self.token);
        }
        // Its issuer's clock may be ahead, but no token is issued after its use.
        let issued_at = self.token.earliest.min(self.at);
        self.token.issuer != Issuer::Undated && other.is_dated_before(issued_at)
    }

    /// The latest time in any token that it [implicates](Self::implicates).
    pub fn reach(&self, voided_at: u64) -> u64 {
        self.token.latest.saturating_add(voided_at.saturating_sub(self.at))
    }

    /// Whether a revocation at `voided_at` takes `token` with it, going by this use of a token.
    pub fn implicates(&self, token: &Stamp, voided_at: u64) -> bool {
        let Some(elapsed) = voided_at.checked_sub(self.at) else { return false };
        // However wrong the issuer's clock is, it had come at least this far.
        let on_issuers_clock = self.token.earliest.saturating_add(elapsed);
        *token == self.token
            || (token.issuer == self.token.issuer && token.latest < on_issuers_clock)
    }
}

impl From<proto::Admission> for Admission {
    fn from(proto::Admission { token, at }: proto::Admission) -> Self {
        Self { token: token.unwrap_or_default().into(), at }
    }
}

impl From<Admission> for proto::Admission {
    fn from(Admission { token, at }: Admission) -> Self {
        Self { token: Some(token.into()), at }
    }
}
