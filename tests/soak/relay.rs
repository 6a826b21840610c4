//! The relay's process, through its lives.

use std::{fs, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Child;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use viewcast::rpc::relay_service_client::RelayServiceClient;

use crate::child::ChildRelay;
use crate::memory::Sample;

/// How to reach one life of the relay.
#[derive(Clone)]
pub struct Life {
    pub control: RelayServiceClient<Channel>,
    pub clients: SocketAddr,
    /// Cancelled before the kill. Only then may a peer lose its connection.
    pub over: CancellationToken,
}

pub struct Relay {
    process: Child,
    pub life: Life,
}

impl Relay {
    /// Every life has the same key, so that tokens outlast a kill.
    pub async fn start() -> Result<Self> {
        let key = ("VIEWCAST_TOKEN_KEY", "a key for the soak, of 32 bytes or more");
        // Every removal leaves a record. With this many, they level off while memory warms up.
        let revocations = ("VIEWCAST_LIMITS_REVOCATIONS", "4000");
        let ChildRelay { process, control, clients, .. } =
            ChildRelay::start(env!("CARGO_BIN_EXE_viewcast"), &[key, revocations]).await?;
        let control = Channel::from_shared(format!("http://{control}"))?;
        let control = RelayServiceClient::new(control.connect_lazy());
        let life = Life { control, clients, over: <_>::default() };
        Ok(Self { process, life })
    }

    /// With SIGKILL.
    pub async fn kill(&mut self) -> Result<()> {
        let exit = self.process.try_wait()?;
        ensure!(exit.is_none(), "the relay ended by itself: {exit:?}");
        self.life.over.cancel();
        Ok(self.process.kill().await?)
    }

    pub fn sample(&self) -> Result<Sample> {
        let folder = PathBuf::from(format!("/proc/{}", self.process.id().context("it has ended")?));
        let status = fs::read_to_string(folder.join("status"))?;
        let kib = |field| {
            let rest = status.lines().find_map(|line| line.strip_prefix(field));
            let kib = rest.and_then(|rest| rest.trim_end_matches("kB").trim().parse::<u64>().ok());
            kib.with_context(|| format!("the relay has no {field} it may have ended"))
        };
        let open_files = fs::read_dir(folder.join("fd"))?.count() as u64;
        Ok(Sample { kib: kib("RssAnon:")? + kib("VmSwap:")?, open_files })
    }
}
