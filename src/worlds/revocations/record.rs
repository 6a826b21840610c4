//! Which tokens are void: those of one viewer, of one world, or of all worlds.

use viewcast_core::ViewerId;
use viewcast_proto::cluster::{self as proto, Issuer};

use crate::auth::Stamp;
use crate::worlds::Admission;

/// A record would need more admissions only if a backend minted many tokens with one time.
const ADMISSIONS: usize = 16;

/// Times are in Unix microseconds. Merging only ever voids more, so nodes may do it in any order.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Record {
    /// The tokens from before this are void.
    pub voided_at: u64,
    /// The end of a kick's delay.
    pub barred_until: u64,
    /// The newest uses of tokens whose claims would not show that they came before a revocation.
    pub admissions: Vec<Admission>,
}

/// The records with the lowest worth are the first to make room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Worth {
    /// A wider record cannot keep a kick's delay.
    is_barred: bool,
    /// The latest time that the record bears on, which may be the expiry of an undated token.
    until: u64,
}

impl Record {
    pub fn voided(voided_at: u64) -> Self {
        Self { voided_at, ..Self::default() }
    }

    pub fn worth(&self, now: u64) -> Worth {
        let reaches = self.admissions.iter().map(|used| used.at.max(used.reach(self.voided_at)));
        let until = reaches.fold(self.voided_at.max(self.barred_until), u64::max);
        Worth { is_barred: self.barred_until > now, until }
    }

    pub fn merge(&mut self, other: &Self) {
        self.voided_at = self.voided_at.max(other.voided_at);
        self.barred_until = self.barred_until.max(other.barred_until);
        self.admissions.extend(&other.admissions);
        self.prune(self.voided_at);
        if self.admissions.len() > ADMISSIONS {
            // Each admission now stands for every token of its time, so those of one time merge.
            for Admission { token, .. } in &mut self.admissions {
                let after = token.latest.saturating_add(1);
                *token = Stamp { earliest: after, latest: after, fingerprint: 0, ..*token };
            }
            self.prune(self.voided_at);
        }
    }

    /// Takes in a narrower record that there is no room for.
    pub fn absorb(&mut self, mut narrower: Self, now: u64) {
        // A use is kept while it matters, since from here on it bears on other viewers' tokens.
        let voided_at = narrower.voided_at;
        narrower.admissions.retain(|used| {
            let is_void_by_use = used.token.issuer != Issuer::Undated && used.at <= voided_at;
            is_void_by_use || used.reach(voided_at) >= now
        });
        // The delay would keep every other viewer out.
        narrower.barred_until = 0;
        self.merge(&narrower);
    }

    /// Drops each use that a newer one stands for. An old one would go on voiding new tokens after
    /// its backend has shortened their life, or set its clock right.
    pub fn prune(&mut self, voided_at: u64) {
        // A use that came after the last revocation cannot stand for one that came before it.
        let covers = |a: &Admission, b: &Admission| {
            let is_as_void = a.at <= voided_at || b.at > voided_at;
            (a.token == b.token && a.at <= b.at) || (b.token.precedes(&a.token) && is_as_void)
        };
        for admission in std::mem::take(&mut self.admissions) {
            if !self.admissions.iter().any(|kept| covers(kept, &admission)) {
                self.admissions.retain(|kept| !covers(&admission, kept));
                self.admissions.push(admission);
            }
        }
    }

    pub fn to_proto(&self, world: Option<&str>, viewer: Option<ViewerId>) -> proto::Revocation {
        proto::Revocation {
            world: world.map(str::to_owned),
            viewer: viewer.map(|viewer| viewer.0),
            voided_at: self.voided_at,
            barred_until: self.barred_until,
            admissions: self.admissions.iter().map(|&admission| admission.into()).collect(),
        }
    }
}

impl From<&proto::Revocation> for Record {
    fn from(revocation: &proto::Revocation) -> Self {
        let proto::Revocation { voided_at, barred_until, ref admissions, .. } = *revocation;
        let admissions = admissions.iter().take(ADMISSIONS).map(|&each| each.into()).collect();
        Self { voided_at, barred_until, admissions }
    }
}
