//! Viewer tokens: JWTs signed with HS256, so that any backend with the key can mint them.

mod hs256;

use std::io::Read;
use std::{fmt, fs::File, path::Path, time::Duration};

use anyhow::{Context, anyhow, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};

/// The only one accepted, whatever a token's header asks for.
const ALGORITHM: Algorithm = Algorithm::HS256;
/// HS256 needs a key as long as its hash.
const MIN_KEY_BYTES: usize = 32;
const MAX_KEY_FILE_BYTES: usize = 4096;

/// The secret that signs viewer tokens. It never prints.
#[derive(Clone)]
pub struct TokenKey(Vec<u8>);

impl TokenKey {
    /// Refuses a key under 32 bytes.
    pub fn new(bytes: &[u8]) -> anyhow::Result<Self> {
        let len = bytes.len();
        ensure!(len >= MIN_KEY_BYTES, "the key has {len} bytes, and needs {MIN_KEY_BYTES} or more");
        Ok(Self(bytes.to_vec()))
    }

    /// The file's bytes, without the line ending that an editor or `echo` adds.
    pub fn from_file(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_KEY_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() <= MAX_KEY_FILE_BYTES, "it is over {MAX_KEY_FILE_BYTES} bytes");
            let line = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n"));
            Self::new(line.unwrap_or(&bytes))
        };
        read().with_context(|| format!("cannot use the token key file {}", path.display()))
    }

    pub(crate) fn random() -> anyhow::Result<Self> {
        let mut bytes = vec![0; MIN_KEY_BYTES];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token key: {error}"))?;
        Ok(Self(bytes))
    }
}

impl fmt::Debug for TokenKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TokenKey(..)")
    }
}

#[derive(Serialize, Deserialize)]
struct Claims {
    world: String,
    /// In decimal: a JSON number loses digits past 2^53 in many languages.
    viewer: String,
    /// Seconds since the Unix epoch. Some libraries write a fraction.
    exp: serde_json::Number,
}

/// What a good token lets its bearer be.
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
    #[error("the token has an aud claim, so it is meant for another service")]
    Audience,
    #[error("the token is not an HS256 JWT with the claims world, viewer (a string) and exp")]
    Malformed,
    #[error("the token's {0} claim is not valid")]
    Claim(&'static str),
}

/// Issues and checks tokens.
pub(crate) struct Tokens {
    signing: EncodingKey,
    checking: DecodingKey,
    validation: Validation,
    default_lifetime: Duration,
}

impl Tokens {
    pub fn new(key: &TokenKey, default_lifetime: Duration) -> jsonwebtoken::errors::Result<Self> {
        hs256::provide();
        let mut validation = Validation::new(ALGORITHM);
        validation.leeway = 0;
        validation.validate_nbf = true;
        Ok(Self {
            signing: EncodingKey::from_secret(&key.0)?,
            checking: DecodingKey::from_secret(&key.0)?,
            validation,
            default_lifetime,
        })
    }

    pub fn issue(
        &self,
        grant: Grant,
        lifetime: Option<Duration>,
    ) -> jsonwebtoken::errors::Result<String> {
        let seconds = lifetime.unwrap_or(self.default_lifetime).as_secs();
        let exp = jsonwebtoken::get_current_timestamp().saturating_add(seconds).into();
        let claims = Claims { world: grant.world, viewer: grant.viewer.to_string(), exp };
        jsonwebtoken::encode(&Header::new(ALGORITHM), &claims, &self.signing)
    }

    pub fn check(&self, token: &str) -> Result<Grant, TokenError> {
        let decoded = jsonwebtoken::decode::<Claims>(token, &self.checking, &self.validation);
        let Claims { world, viewer, .. } = decoded
            .map_err(|error| match error.kind() {
                ErrorKind::ExpiredSignature => TokenError::Expired,
                ErrorKind::ImmatureSignature => TokenError::Early,
                ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => TokenError::Signature,
                ErrorKind::InvalidAudience => TokenError::Audience,
                _ => TokenError::Malformed,
            })?
            .claims;
        viewcast_core::check_world_name("world", &world).map_err(|_| TokenError::Claim("world"))?;
        Ok(Grant { world, viewer: viewer.parse().map_err(|_| TokenError::Claim("viewer"))? })
    }
}
