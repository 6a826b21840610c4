//! Viewer tokens: JWTs signed with HS256, so that any backend with the key can mint them.

use std::{sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use viewcast_proto::cluster::Issuer;

use super::Stamp;
use crate::clock::unix_micros;
use crate::reload::{Current, Reloader};
use crate::{Config, Port, Secret, net::tls::Development};

/// The only algorithm accepted, whatever a token's header asks for.
const ALGORITHM: Algorithm = Algorithm::HS256;
/// HS256 needs a key as long as its hash.
const MIN_KEY_BYTES: usize = 32;
const MAX_ID_BYTES: usize = 64;
/// The `iss` of tokens that the relay issues, which are dated by its clock and not a backend's.
const RELAY: &str = "viewcast-relay";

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

#[derive(Serialize, Deserialize)]
struct Claims {
    world: String,
    /// A decimal string, because a JSON number loses digits past 2^53 in many languages.
    viewer: String,
    /// Seconds since the Unix epoch. Some libraries write a fraction.
    exp: serde_json::Number,
    /// The time of issue. A backend may omit `iat` and `iss`, or put anything in them.
    #[serde(default)]
    iat: Value,
    #[serde(default)]
    iss: Value,
    /// The hashes of the development certificates, for a WebTransport client to pin.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    certificates: Option<Vec<String>>,
}

impl Claims {
    fn stamp(&self, token: &str) -> Stamp {
        let exp = self.exp.as_f64().unwrap_or(f64::MAX);
        // An `iat` after the expiry is in some other unit than seconds, so it is ignored.
        match self.iat.as_f64().filter(|&iat| 0.0 < iat && iat <= exp) {
            Some(iat) if self.iss == RELAY => Stamp::new(Issuer::Relay, iat, token),
            Some(iat) => Stamp::new(Issuer::Backend, iat, token),
            None => Stamp::new(Issuer::Undated, exp, token),
        }
    }
}

/// The world and the viewer that a token lets its bearer connect as.
pub(crate) struct Grant {
    pub world: String,
    pub viewer: u64,
}

/// Why a token was refused. The texts go to clients and logs, so they quote nothing of it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("the token has expired")]
    Expired,
    #[error("the token is not valid yet")]
    Early,
    #[error("the token is not signed with this relay's key and HS256")]
    Signature,
    #[error("the token's kid names no key that this relay has")]
    UnknownKey,
    #[error("the token has an aud claim, so it is meant for another service")]
    Audience,
    #[error("the token is not an HS256 JWT with the claims world, viewer (a string) and exp")]
    Malformed,
    #[error("the token's {0} claim is not valid")]
    Claim(&'static str),
}

/// Issues and checks tokens.
pub(crate) struct Tokens {
    /// The first key signs, and all of them check.
    keys: Current<Vec<Key>>,
    validation: Validation,
    default_lifetime: Duration,
    /// Present if the client port has no certificate configured.
    pub certificates: Option<Arc<Development>>,
}

impl Tokens {
    pub fn new(config: &Config, reloader: &Reloader) -> anyhow::Result<Self> {
        super::hs256::provide();
        let mut validation = Validation::new(ALGORITHM);
        validation.leeway = 0;
        validation.validate_nbf = true;
        let secret = config.token_key.clone().map_or_else(random_key, Ok)?;
        let keys = reloader.watch("token_key", vec![secret], |texts| keys(&texts[0]))?;
        let certificates = (!config.has_tls(Port::Clients)).then(Development::new).transpose()?;
        let default_lifetime = config.token_lifetime;
        Ok(Self { keys, validation, default_lifetime, certificates: certificates.map(Arc::new) })
    }

    pub fn issue(
        &self,
        grant: Grant,
        lifetime: Option<Duration>,
    ) -> jsonwebtoken::errors::Result<String> {
        let seconds = lifetime.unwrap_or(self.default_lifetime).as_secs();
        let now = unix_micros();
        let claims = Claims {
            world: grant.world,
            viewer: grant.viewer.to_string(),
            exp: (now / 1_000_000).saturating_add(seconds).into(),
            iat: (now as f64 / 1e6).into(),
            iss: RELAY.into(),
            certificates: self.certificates.as_deref().map(Development::hashes),
        };
        let Key { id, signing, .. } = &self.keys.get()[0];
        jsonwebtoken::encode(
            &Header { kid: id.clone(), ..Header::new(ALGORITHM) },
            &claims,
            signing,
        )
    }

    pub fn check(&self, token: &str) -> Result<(Grant, Stamp), TokenError> {
        let claims = self.verify(token)?;
        let stamp = claims.stamp(token);
        let Claims { world, viewer, .. } = claims;
        viewcast_core::check_world_name("world", &world).map_err(|_| TokenError::Claim("world"))?;
        let viewer = viewer.parse().map_err(|_| TokenError::Claim("viewer"))?;
        Ok((Grant { world, viewer }, stamp))
    }

    /// A token that names no key may be signed with any of them.
    fn verify(&self, token: &str) -> Result<Claims, TokenError> {
        let kid = jsonwebtoken::decode_header(token).map_err(|_| TokenError::Malformed)?.kid;
        let mut outcome = Err(TokenError::UnknownKey);
        for key in self.keys.get().iter().filter(|key| kid.is_none() || key.id == kid) {
            let decoded = jsonwebtoken::decode(token, &key.checking, &self.validation);
            outcome = decoded.map(|token| token.claims).map_err(|error| match error.kind() {
                ErrorKind::ExpiredSignature => TokenError::Expired,
                ErrorKind::ImmatureSignature => TokenError::Early,
                ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => TokenError::Signature,
                ErrorKind::InvalidAudience => TokenError::Audience,
                _ => TokenError::Malformed,
            });
            if !matches!(outcome, Err(TokenError::Signature)) {
                break;
            }
        }
        outcome
    }
}
