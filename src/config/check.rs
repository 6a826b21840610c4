//! The settings that cannot work, alone or together.

use anyhow::{Context, ensure};

use super::{Config, Port};

impl Config {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        self.check_ports()?;
        self.check_cluster()?;
        // The transports set aside whatever length a message declares, before they have a token.
        ensure!(self.limits.input_bytes <= 1 << 20, "limits.input_bytes must be at most 1MiB");
        ensure!(self.limits.message_bytes <= 1 << 30, "limits.message_bytes must be at most 1GiB");
        ensure!(self.limits.queued_ticks > 0, "limits.queued_ticks must be at least 1");
        ensure!(
            (1..=1 << 30).contains(&self.limits.publisher_window_bytes),
            "limits.publisher_window_bytes must be from 1 byte to 1GiB"
        );
        ensure!(self.token_lifetime.as_secs() > 0, "token_lifetime must be at least 1s");
        Ok(())
    }

    fn check_ports(&self) -> anyhow::Result<()> {
        use Port::{Admin, Clients, Control};

        let for_admin = self.admin_credential.as_ref().or(self.metrics_credential.as_ref());
        for (port, credential) in [(Control, self.control_credential.as_ref()), (Admin, for_admin)]
        {
            let name = port.name();
            ensure!(
                credential.is_some() || self.is_on_loopback(port),
                "the {name} port has no credentials, so it listens on loopback only; \
                 set {name}_credential_file to open it"
            );
        }
        for (one, other) in [(Control, Clients), (Control, Admin), (Clients, Admin)] {
            let address = self.address(one);
            let is_apart = address != self.address(other) || address.port() == 0;
            ensure!(is_apart, "{} and {} are both {address}", one.name(), other.name());
        }
        ensure!(
            self.tls.cert_file.is_some() == self.tls.key_file.is_some(),
            "tls.cert_file and tls.key_file go together: set both, or neither"
        );
        Ok(())
    }

    fn check_cluster(&self) -> anyhow::Result<()> {
        self.nats.iter().try_for_each(|url| check_nats_url(url)).context("nats")?;
        ensure!(
            self.nats.is_empty() || self.token_key.is_some(),
            "the nodes of a cluster must take one another's tokens: give each the same token_key_file"
        );
        // A node that only lacks `nats` would look healthy, and know none of its cluster's worlds.
        for (key, is_set) in [
            ("nats_credential", self.nats_credential.is_some()),
            ("nats_ca_file", self.nats_ca_file.is_some()),
            ("nats_cert_file", self.nats_cert_file.is_some()),
            ("nats_tls_first", self.nats_tls_first),
        ] {
            ensure!(!is_set || !self.nats.is_empty(), "{key} is set, so set nats to NATS's URL");
        }
        ensure!(
            self.nats_cert_file.is_some() == self.nats_key_file.is_some(),
            "nats_cert_file and nats_key_file go together: set both, or neither"
        );
        viewcast_core::check_world_name("cluster.name", &self.cluster.name)?;
        let replicas = self.cluster.lease_replicas;
        ensure!((1..=5).contains(&replicas), "cluster.lease_replicas must be from 1 to 5");
        ensure!(self.timeouts.lease.as_secs() > 0, "timeouts.lease must be at least 1s");
        Ok(())
    }
}

pub(super) fn check_nats_url(url: &str) -> anyhow::Result<()> {
    // This comes first, because the next error quotes the URL.
    ensure!(!url.contains('@'), "a URL's user and password belong in nats_credential_file");
    let scheme = url.split_once("://").map_or("nats", |(scheme, _)| scheme);
    let is_valid =
        matches!(scheme, "nats" | "tls") && url.parse::<async_nats::ServerAddr>().is_ok();
    ensure!(is_valid, "{url:?} is not a URL such as nats://HOST:4222 or tls://HOST:4222");
    Ok(())
}
