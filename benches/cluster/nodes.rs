//! The processes: NATS, a cluster of three relays, and a relay on its own.

use std::{fs, process::Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::{net::TcpStream, time::timeout};
use tonic::transport::Channel;
use viewcast::rpc::relay_service_client::RelayServiceClient;

use crate::PATIENCE;
use crate::child::ChildRelay;

pub struct Nodes {
    pub owner: Relay,
    pub followers: [Relay; 2],
    pub lone: Relay,
    pub nats: Nats,
}

impl Nodes {
    pub async fn start() -> Result<Self> {
        let start = async {
            let nats = Nats::start().await?;
            let node = || Relay::start(Some(&nats.url));
            let (owner, followers) = (node().await?, [node().await?, node().await?]);
            Ok(Self { owner, followers, lone: Relay::start(None).await?, nats })
        };
        timeout(PATIENCE, start).await.context("the processes did not start")?
    }
}

pub struct Nats {
    process: Child,
    url: String,
    _store: TempDir,
}

impl Nats {
    async fn start() -> Result<Self> {
        let (store, mut command) = (TempDir::new()?, Command::new("nats-server"));
        command.args(["-a", "127.0.0.1", "-p", "-1", "-js", "-sd"]).arg(store.path());
        command.stderr(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().context("cannot run nats-server")?;
        let mut log = BufReader::new(process.stderr.take().context("no log")?).lines();
        let url = loop {
            let line = log.next_line().await?.context("nats-server ended")?;
            if let Some((_, address)) = line.split_once("Listening for client connections on ") {
                break format!("nats://{address}");
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
        Ok(Self { process, url, _store: store })
    }

    /// Summed over its threads, which Go never ends: the process's own total counts in 10 ms.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let threads = format!("/proc/{}/task", self.process.id().context("NATS has ended")?);
        let mut nanos = 0.0;
        for thread in fs::read_dir(threads).context("NATS's CPU time needs Linux")? {
            let figures = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanos += figures.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanos / 1e9)
    }
}

pub struct Relay {
    pub control: RelayServiceClient<Channel>,
    pub clients_url: String,
    child: ChildRelay,
}

impl Relay {
    async fn start(nats: Option<&str>) -> Result<Self> {
        let mut settings =
            vec![("VIEWCAST_TOKEN_KEY", "a key for the benchmark, of 32 bytes or more")];
        settings.extend(nats.map(|url| ("VIEWCAST_NATS", url)));
        let child = ChildRelay::start(env!("CARGO_BIN_EXE_viewcast"), &settings).await?;
        let control = Channel::from_shared(format!("http://{}", child.control))?;
        Ok(Self {
            control: RelayServiceClient::new(control.connect_lazy()),
            clients_url: format!("ws://{}", child.clients),
            child,
        })
    }

    /// The values of these series, from one scrape.
    pub async fn metrics<const N: usize>(&self, names: [&str; N]) -> Result<[f64; N]> {
        let (mut socket, mut text) = (TcpStream::connect(self.child.admin).await?, String::new());
        socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        timeout(PATIENCE, socket.read_to_string(&mut text)).await??;
        let mut values = [0.0; N];
        for (value, name) in values.iter_mut().zip(names) {
            let found = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
            *value = found.with_context(|| format!("a relay has no {name}"))?.parse()?;
        }
        Ok(values)
    }
}
