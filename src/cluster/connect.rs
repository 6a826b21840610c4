//! From the configuration to a connection with NATS.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use async_nats::{Client, ConnectErrorKind, ConnectOptions};
use parking_lot::Mutex;

use super::events::{self, ServerErrors};
use super::{Timing, failover::Failover};
use crate::net::tls::pem;
use crate::reload::read_once;
use crate::telemetry::Telemetry;
use crate::{Config, Secret};

/// This many messages may wait to be written to NATS, and to be taken from one subscription.
const OUTGOING_MESSAGES: usize = 256;
const INCOMING_MESSAGES: usize = 8192;
const NKEY_SEED_CHARACTERS: usize = 58;
/// However short the lease, a distant server needs this long for its handshakes.
const MIN_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// The settings that can be checked without reaching NATS.
pub(crate) struct Settings {
    pub(super) name: String,
    pub(super) replicas: usize,
    urls: Vec<String>,
    is_tls_first: bool,
    options: ConnectOptions,
}

impl Settings {
    /// Returns `None` if the relay stands alone.
    pub fn new(config: &Config) -> anyhow::Result<Option<Self>> {
        if config.nats.is_empty() {
            return Ok(None);
        }
        let mut options = ConnectOptions::new();
        if let Some(secret) = &config.nats_credential {
            options = read_once("nats_credential", secret, with_credential)?;
        }
        let crate::Cluster { name, lease_replicas: replicas } = config.cluster.clone();
        let Config { nats_ca_file, nats_cert_file, nats_key_file, .. } = config.clone();
        // The client reads these files for each connection, but does not say what is wrong with one.
        if let Some(file) = nats_ca_file {
            read_once("nats_ca_file", &Secret::file(&file), pem::certificates)?;
            options = options.require_tls(true).add_root_certificates(file);
        }
        if let Some((certificate, key)) = nats_cert_file.zip(nats_key_file) {
            let chain = Secret::file(&certificate).read().context("nats_cert_file")?;
            let private = Secret::file(&key).read().context("nats_key_file")?;
            pem::certified_key(&chain, &private).context("nats_cert_file and nats_key_file")?;
            options = options.require_tls(true).add_client_certificate(certificate, key);
        }
        let is_tls_first = config.nats_tls_first;
        if is_tls_first {
            options = options.tls_first();
        }
        Ok(Some(Self { name, replicas, urls: config.nats.clone(), is_tls_first, options }))
    }

    /// The client reconnects by itself from here on.
    pub(super) async fn connect(
        self,
        timing: Timing,
        telemetry: &Telemetry,
        errors: ServerErrors,
    ) -> anyhow::Result<Client> {
        let cut_off = telemetry.cluster.cut_off.clone();
        let failover = Mutex::new(Failover::default());
        let options = (self.options.name("viewcast").no_echo())
            .client_capacity(OUTGOING_MESSAGES)
            .subscription_capacity(INCOMING_MESSAGES)
            .request_timeout(None)
            .ping_interval(timing.ping)
            .connection_timeout((timing.lease / 5).max(MIN_CONNECT_TIMEOUT))
            .reconnect_to_server_callback(move |pool, _| {
                std::future::ready(failover.lock().pick(&pool))
            })
            .reconnect_delay_callback(move |attempt| {
                timing.retry * attempt.saturating_sub(1).min(5) as u32
            })
            .event_callback(move |event| {
                events::handle(event, &cut_off, &errors);
                std::future::ready(())
            });
        options.connect(&self.urls).await.map_err(|error| {
            let is_silent = error.kind() == ConnectErrorKind::TimedOut
                || error.to_string().contains("expected INFO");
            let hint = match is_silent && !self.is_tls_first {
                true => " (a server with handshake_first needs nats_tls_first)",
                false => "",
            };
            anyhow!("cannot connect to NATS at {}: {error}{hint}", self.urls.join(", "))
        })
    }
}

fn with_credential(text: &str) -> anyhow::Result<ConnectOptions> {
    if text.contains("BEGIN NATS USER JWT") {
        let options = ConnectOptions::with_credentials(text).ok();
        return options.context("it looks like a .creds file, but lacks a JWT or a valid seed");
    }
    let lines = Secret::entries(text, |line| {
        let is_spaced =
            |(user, password): (&str, &str)| user.ends_with(' ') || password.starts_with(' ');
        ensure!(
            !line.split_once(':').is_some_and(is_spaced),
            "it has a space beside the colon of USER:PASSWORD"
        );
        Ok(line.to_owned())
    })?;
    let [line] = <[String; 1]>::try_from(lines).ok().context("it has more than one credential")?;
    Ok(match line.split_once(':') {
        Some((user, password)) => {
            ConnectOptions::with_user_and_password(user.to_owned(), password.to_owned())
        }
        None if line.starts_with("SU") && line.len() == NKEY_SEED_CHARACTERS => {
            ConnectOptions::with_nkey(line)
        }
        None => ConnectOptions::with_token(line),
    })
}
