//! When a token was issued, as far as its claims tell.

use sha2::{Digest, Sha256};
use viewcast_proto::cluster::{self as proto, Issuer};

/// Orders a token among the other tokens of its viewer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// The times are on this issuer's clock.
    pub issuer: Issuer,
    /// The bounds on the time of issue, in Unix microseconds. They differ because a claim may be
    /// rounded down. An undated token has its expiry here, which orders tokens of one lifetime.
    pub earliest: u64,
    pub latest: u64,
    /// Tells apart two tokens with the same times.
    pub fingerprint: u64,
}

impl Stamp {
    /// `seconds` is the claim `iat`, or `exp` if the token is undated.
    pub(super) fn new(issuer: Issuer, seconds: f64, token: &str) -> Self {
        let earliest = (seconds * 1e6).round() as u64;
        // Libraries count in seconds, or as JavaScript does in milliseconds.
        let rounded_to = [1_000_000, 1_000]
            .into_iter()
            .find(|&unit| issuer != Issuer::Relay && earliest.is_multiple_of(unit));
        // The signature is left out, because it may have more than one spelling.
        let signed = token.rsplit_once('.').map_or(token, |(signed, _)| signed);
        let hash = Sha256::digest(signed);
        Self {
            issuer,
            earliest,
            latest: earliest.saturating_add(rounded_to.map_or(0, |unit| unit - 1)),
            fingerprint: u64::from_le_bytes(std::array::from_fn(|index| hash[index])),
        }
    }

    /// Whether the claims date the token before this moment, if its issuer's clock is right.
    pub fn is_dated_before(&self, unix_micros: u64) -> bool {
        self.issuer != Issuer::Undated && self.latest < unix_micros
    }

    /// Whether one issuer made both, and this one first.
    pub fn precedes(&self, other: &Self) -> bool {
        self.issuer == other.issuer && self.latest < other.earliest
    }
}

impl From<proto::Stamp> for Stamp {
    fn from(stamp: proto::Stamp) -> Self {
        let proto::Stamp { earliest, latest, fingerprint, .. } = stamp;
        Self { issuer: stamp.issuer(), earliest, latest, fingerprint }
    }
}

impl From<Stamp> for proto::Stamp {
    fn from(Stamp { issuer, earliest, latest, fingerprint }: Stamp) -> Self {
        Self { issuer: issuer.into(), earliest, latest, fingerprint }
    }
}
