//! The certificates of a client port that has none configured. WebTransport needs one, and browsers
//! take it by its hash if it is ECDSA P-256 and valid for under 14 days.

use std::time::{Duration, SystemTime};
use std::{fmt, sync::Arc};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use viewcast_webtransport::{PROVIDER, Pins};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long each certificate is served. A token also names the next one, so its hashes are good for
/// at least this long.
const PERIOD: Duration = DAY.saturating_mul(10);
/// A certificate is valid for this much before and after its period, for clients with wrong clocks.
const MARGIN: Duration = DAY;

/// The certificate being served, and the next one.
pub(crate) struct Development(Mutex<[Certificate; 2]>);

struct Certificate {
    served_from: SystemTime,
    key: Arc<CertifiedKey>,
    hash: String,
}

impl Certificate {
    fn new(served_from: SystemTime) -> anyhow::Result<Self> {
        let start = rcgen::date_time_ymd(1970, 1, 1)
            + served_from.duration_since(SystemTime::UNIX_EPOCH)?;
        let mut params = CertificateParams::new(["localhost".to_owned()])?;
        params.not_before = start - MARGIN;
        params.not_after = start + PERIOD + MARGIN;
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let der = params.self_signed(&key)?.der().clone();
        let hash = Pins::hash(&der);
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let key = Arc::new(CertifiedKey::from_der(vec![der], key, &PROVIDER)?);
        Ok(Self { served_from, key, hash })
    }

    fn pair(now: SystemTime) -> anyhow::Result<[Self; 2]> {
        Ok([Self::new(now)?, Self::new(now + PERIOD)?])
    }

    fn is_due(&self, now: SystemTime) -> bool {
        (self.served_from - MARGIN..self.served_from + PERIOD).contains(&now)
    }
}

impl Development {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(Mutex::new(Certificate::pair(SystemTime::now())?)))
    }

    /// The certificates' SHA-256 hashes, in hex, for a token to carry.
    pub fn hashes(&self) -> Vec<String> {
        self.at(SystemTime::now()).iter().map(|certificate| certificate.hash.clone()).collect()
    }

    /// Renews the certificates on demand, because a timer would stop while a laptop sleeps.
    fn at(&self, now: SystemTime) -> MappedMutexGuard<'_, [Certificate]> {
        let mut pair = self.0.lock();
        let renewed = match pair.iter().position(|certificate| certificate.is_due(now)) {
            Some(0) => Ok(()),
            Some(_) => Certificate::new(pair[1].served_from + PERIOD).map(|next| {
                pair[0] = std::mem::replace(&mut pair[1], next);
            }),
            None => Certificate::pair(now).map(|fresh| *pair = fresh),
        };
        if let Err(error) = renewed {
            tracing::error!(%error, "cannot renew the development certificate");
        }
        MutexGuard::map(pair, |pair| &mut pair[..])
    }
}

impl ResolvesServerCert for Development {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.at(SystemTime::now())[0].key.clone())
    }
}

impl fmt::Debug for Development {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Development").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use x509_cert::der::Decode;

    use super::*;

    #[test]
    fn the_served_one_is_always_one_that_a_browser_takes_and_that_recent_tokens_name() {
        let (development, start) = (Development::new().unwrap(), SystemTime::now());
        let mut named: Vec<(u32, Vec<String>)> = Vec::new();
        for day in (0..35).chain([400, 401, 50]) {
            let now = start + DAY * day;
            let pair = development.at(now);
            let served = x509_cert::Certificate::from_der(&pair[0].key.cert[0]).unwrap();
            let validity = served.tbs_certificate().validity();
            let [from, to] = [validity.not_before, validity.not_after]
                .map(|time| SystemTime::UNIX_EPOCH + time.to_unix_duration());
            assert!(from < now && now < to && to < from + DAY * 14, "day {day}");
            for (issued, hashes) in named.iter().filter(|(issued, _)| issued.abs_diff(day) <= 10) {
                assert!(hashes.contains(&pair[0].hash), "day {issued}'s token on day {day}");
            }
            named.push((day, pair.iter().map(|each| each.hash.clone()).collect()));
        }
    }
}
