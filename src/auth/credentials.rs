//! Bearer credentials.

use anyhow::ensure;
use axum::http::{HeaderMap, header::AUTHORIZATION};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::Secret;
use crate::reload::{Current, Reloader};

/// Attempts are not rate limited, so a credential must be too long to guess.
const MIN_CHARACTERS: usize = 16;

type Hash = [u8; 32];

/// The credentials for one purpose. They are compared as hashes, which hides their length.
pub(crate) struct Credentials(Option<Current<Vec<Hash>>>);

impl Credentials {
    pub fn new(
        name: &'static str,
        secret: Option<&Secret>,
        reloader: &Reloader,
    ) -> anyhow::Result<Self> {
        let watch = |secret: &Secret| {
            reloader.watch(name, vec![secret.clone()], |texts| Secret::entries(&texts[0], hash))
        };
        Ok(Self(secret.map(watch).transpose()?))
    }

    pub fn are_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn overlap(&self, other: &Self) -> bool {
        let both = self.0.as_ref().zip(other.0.as_ref());
        both.is_some_and(|(these, those)| these.get().iter().any(|one| those.get().contains(one)))
    }

    pub fn accept(&self, headers: &HeaderMap) -> bool {
        let (Some(known), Some(offered)) = (&self.0, bearer(headers)) else { return false };
        let offered = Sha256::digest(offered);
        known.get().iter().any(|known| known.ct_eq(&offered).into())
    }
}

pub fn check_credentials(text: &str) -> anyhow::Result<()> {
    Secret::entries(text, hash).map(drop)
}

fn hash(credential: &str) -> anyhow::Result<Hash> {
    let is_printable = credential.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_printable, "a credential must be printable ASCII, with no spaces");
    let len = credential.len();
    ensure!(
        len >= MIN_CHARACTERS,
        "the credential has {len} characters, and needs {MIN_CHARACTERS} or more"
    );
    Ok(Sha256::digest(credential).into())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, credential) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| credential.trim())
}
