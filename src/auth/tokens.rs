//! Viewer tokens: JWTs signed with HS256, so that any backend with the key can mint them.

use std::{sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header};

use super::Stamp;
use super::claims::{ClaimError, Claims, Grant};
use crate::clock::unix_micros;
use crate::reload::{Current, Reloader};
use crate::{Config, Port, Secret, net::tls::Development};

/// The only algorithm accepted, whatever a token's header asks for.
const ALGORITHM: Algorithm = Algorithm::HS256;
/// HS256 needs a key as long as its hash.
const MIN_KEY_BYTES: usize = 32;
const MAX_ID_BYTES: usize = 64;

struct Key {
    /// A token's `kid`.
    id: Option<String>,
    signing: EncodingKey,
    checking: DecodingKey,
}

impl Key {
    /// Parses `KEY` or `ID:KEY`.
    fn parse(line: &str) -> anyhow::Result<Self> {
        let (id, key) = match line.split_once(':') {
            Some((id, key)) => (Some(id.trim()), key.trim()),
            None => (None, line),
        };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        ensure!(
            id.is_none_or(|id| (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(is_plain)),
            "what comes before the first colon is the key's id: \
             1 to {MAX_ID_BYTES} letters, digits, dots, dashes or underscores"
        );
        let len = key.len();
        ensure!(len >= MIN_KEY_BYTES, "the key has {len} bytes, and needs {MIN_KEY_BYTES} or more");
        Ok(Self {
            id: id.map(str::to_owned),
            signing: EncodingKey::from_secret(key.as_bytes())?,
            checking: DecodingKey::from_secret(key.as_bytes())?,
        })
    }
}

fn keys(text: &str) -> anyhow::Result<Vec<Key>> {
    let keys = Secret::entries(text, Key::parse)?;
    for (index, key) in keys.iter().enumerate() {
        let is_new = key.id.is_none() || keys[..index].iter().all(|other| other.id != key.id);
        ensure!(is_new, "key {} has the id of an earlier one", index + 1);
    }
    Ok(keys)
}

fn random_key() -> anyhow::Result<Secret> {
    let mut bytes = [0; MIN_KEY_BYTES];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token key: {error}"))?;
    Ok(Secret::text(BASE64_STANDARD.encode(bytes)))
}

/// Why a token was refused. The texts go to clients and logs, so they quote nothing of it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("the token is not signed with this relay's key and HS256")]
    Signature,
    #[error("the token's kid names no key that this relay has")]
    UnknownKey,
    #[error("the token is not an HS256 JWT")]
    Malformed,
    #[error(transparent)]
    Claim(#[from] ClaimError),
}

/// Issues and checks tokens.
pub(crate) struct Tokens {
    /// The first key signs, and all of them check.
    keys: Current<Vec<Key>>,
    default_lifetime: Duration,
    /// Present if WebTransport is on, and the client port has no certificate configured.
    pub certificates: Option<Arc<Development>>,
}

impl Tokens {
    pub fn new(config: &Config, reloader: &Reloader) -> anyhow::Result<Self> {
        super::hs256::provide();
        let secret = config.token_key.clone().map_or_else(random_key, Ok)?;
        let keys = reloader.watch("token_key", vec![secret], |texts| keys(&texts[0]))?;
        let needs_certificate = config.webtransport && !config.has_tls(Port::Clients);
        let certificates = needs_certificate.then(Development::new).transpose()?;
        let default_lifetime = config.token_lifetime;
        Ok(Self { keys, default_lifetime, certificates: certificates.map(Arc::new) })
    }

    pub fn issue(
        &self,
        grant: Grant,
        lifetime: Option<Duration>,
    ) -> jsonwebtoken::errors::Result<String> {
        let seconds = lifetime.unwrap_or(self.default_lifetime).as_secs();
        let certificates = self.certificates.as_deref().map(Development::hashes);
        let claims = Claims::new(grant, unix_micros(), seconds, certificates);
        let Key { id, signing, .. } = &self.keys.get()[0];
        jsonwebtoken::encode(
            &Header { kid: id.clone(), ..Header::new(ALGORITHM) },
            &claims,
            signing,
        )
    }

    pub fn check(&self, token: &str) -> Result<(Grant, Stamp), TokenError> {
        Ok(self.verify(token)?.check(token, unix_micros())?)
    }

    /// Returns the claims only if one of the keys has signed them. A token that names no key may
    /// be signed with any.
    fn verify(&self, token: &str) -> Result<Claims, TokenError> {
        let (signed, signature) = token.rsplit_once('.').ok_or(TokenError::Malformed)?;
        let header = jsonwebtoken::decode_header(token).map_err(|_| TokenError::Malformed)?;
        // `crit` lists extensions that a reader must know, and the relay knows none.
        if header.crit.is_some() {
            return Err(TokenError::Malformed);
        }
        let keys = self.keys.get();
        let mut named = keys.iter().filter(|key| header.kid.is_none() || key.id == header.kid);
        if named.clone().next().is_none() {
            return Err(TokenError::UnknownKey);
        }
        let has_signed = |key: &Key| {
            jsonwebtoken::crypto::verify(signature, signed.as_bytes(), &key.checking, ALGORITHM)
                .unwrap_or(false)
        };
        if header.alg != ALGORITHM || !named.any(has_signed) {
            return Err(TokenError::Signature);
        }
        jsonwebtoken::dangerous::insecure_decode_claims(token).map_err(|_| TokenError::Malformed)
    }
}
