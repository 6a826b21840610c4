//! Tokens made without the relay's own signer, as another backend would, and their refusals.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Sha256, Sha512};

use super::*;

pub fn token_part(json: Value) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(json.to_string())
}

pub fn mint_with(header: Value, key: &str, claims: &Value) -> String {
    fn sign<M: Mac + KeyInit>(key: &str, text: &str) -> String {
        let mac = M::new_from_slice(key.as_bytes()).unwrap().chain_update(text);
        format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes()))
    }
    let text = format!("{}.{}", token_part(header.clone()), token_part(claims.clone()));
    match header["alg"].as_str() {
        Some("HS256") => sign::<Hmac<Sha256>>(key, &text),
        _ => sign::<Hmac<Sha512>>(key, &text),
    }
}

pub fn unix_seconds() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

/// A token for viewer 1 that is good for ten minutes, with these claims added or replaced.
pub fn minted(more: Value) -> String {
    let mut claims = json!({"world": WORLD, "viewer": "1", "exp": unix_seconds() as u64 + 600});
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    mint_with(json!({"alg": "HS256"}), KEY, &claims)
}

impl Relay {
    pub async fn assert_void(&self, token: &str) {
        let close = self.refusal("ws", token).await;
        assert_eq!((close.reason, close.retry), (CloseReason::BadToken, Retry::WithFreshToken));
        assert!(close.detail.contains("void"), "{close}");
    }

    /// Returns how long the viewer is told to wait.
    pub async fn assert_barred(&self, token: &str) -> Duration {
        let close = self.refusal("ws", token).await;
        match (close.reason, close.retry) {
            (CloseReason::Kicked, Retry::After(delay)) => delay,
            _ => panic!("{close}"),
        }
    }

    pub async fn assert_outranked(&self, token: &str) {
        let close = self.refusal("ws", token).await;
        assert_eq!((close.reason, close.retry), (CloseReason::Replaced, Retry::Never));
        assert!(close.detail.contains("newer token"), "{close}");
    }
}
