//! Trust in a relay's own certificate, by the hashes in a token.

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

/// The provider is named, so that a program with its own default provider, or two, is not affected.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

/// The only certificates to take, whatever their names and issuers.
#[derive(Debug, Clone)]
pub struct Pins(Vec<String>);

impl Pins {
    /// Returns `None` unless the token's claim `certificates` has a hash.
    pub fn of_token(token: &str) -> Option<Self> {
        let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        let claims: serde_json::Value = serde_json::from_slice(&payload).ok()?;
        let listed = claims.get("certificates")?.as_array()?.iter().filter_map(|it| it.as_str());
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let hashes = listed.filter(|hash| hash.len() == 64 && hash.bytes().all(is_digit));
        Some(Self(hashes.map(str::to_owned).collect())).filter(|pins| !pins.0.is_empty())
    }

    /// A certificate's SHA-256, as the claim has it.
    pub fn hash(certificate: &[u8]) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, certificate);
        digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl ServerCertVerifier for Pins {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_pinned = self.0.contains(&Self::hash(certificate));
        let refusal = || Error::General("the certificate is not one that the token names".into());
        is_pinned.then(ServerCertVerified::assertion).ok_or_else(refusal)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signed, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pins also choose a fallback without TLS, so a claim that pins nothing must not count.
    #[test]
    fn only_a_claim_with_a_hash_gives_pins() {
        let pins = |claim: &str| {
            let payload = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"certificates":{claim}}}"#));
            Pins::of_token(&format!("head.{payload}.signature")).map(|pins| pins.0)
        };
        for claim in ["[]", "null", "7", r#"["gold"]"#] {
            assert_eq!(pins(claim), None, "{claim}");
        }
        let hash = Pins::hash(b"certificate");
        assert_eq!(pins(&format!(r#"[7, "{hash}"]"#)), Some(vec![hash]));
    }
}
