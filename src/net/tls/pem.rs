//! Certificates and keys from PEM, with errors that say why one cannot be used.
//!
//! The parsers' own errors are dropped where they may quote a file, which may hold a private key.

use std::time::SystemTime;

use anyhow::{Context, anyhow, bail, ensure};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, PrivateKeyDer, alg_id, pem::PemObject,
};
use rustls::{Error, InconsistentKeys, sign::CertifiedKey};
use viewcast_webtransport::PROVIDER;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate, Version};

const KEYS_TAKEN: &str =
    "a key must be RSA of 2048, 3072 or 4096 bits, ECDSA on P-256 or P-384, or Ed25519";

/// Returns the certificates of a file. There is at least one.
pub(crate) fn certificates(text: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    let all = all.ok().context("the certificate's file is not whole PEM")?;
    ensure!(!all.is_empty(), "the certificate's file has no certificate in PEM");
    Ok(all)
}

/// Returns a chain with its key, and when its first certificate expires.
pub(crate) fn certified_key(chain: &str, key: &str) -> anyhow::Result<(CertifiedKey, SystemTime)> {
    let chain = certificates(chain)?;
    let leaf = Certificate::from_der(&chain[0]).context("the certificate is malformed")?;
    let leaf = leaf.tbs_certificate();
    ensure!(
        leaf.version() == Version::V3,
        "the certificate is not X.509 version 3: issue it again, with a subjectAltName"
    );
    let expires_at = SystemTime::UNIX_EPOCH + leaf.validity().not_after.to_unix_duration();
    let expiry = humantime::format_rfc3339_seconds(expires_at);
    ensure!(expires_at > SystemTime::now(), "the certificate expired at {expiry}");

    let advice = advice_for_key_of(leaf)?;
    let key = PROVIDER.key_provider.load_private_key(private_key(key)?);
    let key = key.map_err(|_| anyhow!("the private key cannot be used: {advice}{KEYS_TAKEN}"))?;
    let certified = CertifiedKey::new(chain, key);
    match certified.keys_match() {
        Ok(()) => Ok((certified, expires_at)),
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            bail!("the key is not that of the first certificate")
        }
        Err(error) => {
            bail!("the certificate is malformed, or has an unknown critical extension ({error})")
        }
    }
}

fn private_key(text: &str) -> anyhow::Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| match text.contains("ENCRYPTED") {
        true => anyhow!("the private key is encrypted: decrypt it with `openssl pkey`"),
        false => anyhow!("the key's file has no private key in PEM (PKCS #8, PKCS #1 or SEC1)"),
    })
}

/// Returns what may be wrong with the certificate's private key if it does not load, which rustls
/// does not tell. Fails if no key of that kind would load.
fn advice_for_key_of(leaf: &TbsCertificate) -> anyhow::Result<&'static str> {
    let algorithm = leaf.subject_public_key_info().algorithm.to_der()?;
    // rustls's identifiers lack the header of their sequence.
    let is = |known: AlgorithmIdentifier| algorithm.ends_with(&known);
    if is(alg_id::RSA_ENCRYPTION) {
        return Ok("its size may be the cause, as ");
    }
    if is(alg_id::ECDSA_P256) || is(alg_id::ECDSA_P384) {
        return Ok("it must name its curve and hold its public key, which \
             `openssl ec -param_enc named_curve -conv_form uncompressed` sees to; ");
    }
    if is(alg_id::ED25519) {
        return Ok("");
    }
    let kind = if is(alg_id::ECDSA_P521) {
        "is ECDSA on P-521"
    } else if is(alg_id::ED448) {
        "is Ed448"
    } else {
        "is of another kind, or has explicit parameters in place of a curve's name"
    };
    bail!("the certificate's key {kind}; {KEYS_TAKEN}")
}
