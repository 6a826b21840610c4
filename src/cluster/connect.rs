//! From the configuration to a connection with NATS.

use anyhow::{Context, anyhow};
use async_nats::{Client, ConnectOptions, Event};

use super::Timing;
use crate::reload::read_once;
use crate::telemetry::Telemetry;
use crate::{Config, Secret};

/// This many messages may wait to be written to NATS, and to be taken from one subscription.
const OUTGOING_MESSAGES: usize = 256;
const INCOMING_MESSAGES: usize = 8192;
const NKEY_SEED_CHARACTERS: usize = 58;

/// The settings that can be checked without reaching NATS.
pub(crate) struct Settings {
    pub(super) name: String,
    pub(super) replicas: usize,
    urls: Vec<String>,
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
        for (key, file) in [
            ("nats_ca_file", &nats_ca_file),
            ("nats_cert_file", &nats_cert_file),
            ("nats_key_file", &nats_key_file),
        ] {
            let Some(file) = file else { continue };
            Secret::file(file).read().context(key)?;
            options = options.require_tls(true);
        }
        if let Some(file) = nats_ca_file {
            options = options.add_root_certificates(file);
        }
        if let Some((certificate, key)) = nats_cert_file.zip(nats_key_file) {
            options = options.add_client_certificate(certificate, key);
        }
        Ok(Some(Self { name, replicas, urls: config.nats.clone(), options }))
    }

    /// The client reconnects by itself from here on.
    pub(super) async fn connect(
        self,
        timing: Timing,
        telemetry: &Telemetry,
    ) -> anyhow::Result<Client> {
        let cut_off = telemetry.cluster.cut_off.clone();
        let options = (self.options.name("viewcast").no_echo())
            .client_capacity(OUTGOING_MESSAGES)
            .subscription_capacity(INCOMING_MESSAGES)
            .request_timeout(None)
            .ping_interval(timing.rpc_timeout)
            .reconnect_delay_callback(move |attempt| {
                timing.retry * attempt.saturating_sub(1).min(5) as u32
            })
            .event_callback(move |event| {
                match event {
                    Event::Connected => cut_off.set(0),
                    Event::Disconnected => {
                        tracing::warn!("lost the connection to NATS");
                        cut_off.set(1);
                    }
                    _ => {}
                }
                std::future::ready(())
            });
        let connected = options.connect(&self.urls).await;
        connected
            .map_err(|error| anyhow!("cannot connect to NATS at {}: {error}", self.urls.join(", ")))
    }
}

fn with_credential(text: &str) -> anyhow::Result<ConnectOptions> {
    if text.contains("BEGIN NATS USER JWT") {
        let options = ConnectOptions::with_credentials(text).ok();
        return options.context("it looks like a .creds file, but lacks a JWT or a valid seed");
    }
    let lines = Secret::entries(text, |line| Ok(line.to_owned()))?;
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
