//! The relay under load: a process of our own, or one that is running already.

use std::{env, net::SocketAddr, process::Stdio, time::Duration};

use anyhow::{Context, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::time::{Instant, timeout};
use tonic::{Code, transport::Channel};
use viewcast_proto::DeleteWorldRequest;

use super::{game::Game, progress};
use crate::rpc::relay_service_client::RelayServiceClient;

/// For any one answer, from a relay that may be overloaded.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
const METRICS_BYTES: u64 = 1 << 20;

pub(super) type Control = RelayServiceClient<Channel>;

pub(super) struct Relay {
    control: SocketAddr,
    pub clients: SocketAddr,
    admin: Option<SocketAddr>,
    process: Option<Child>,
}

impl Relay {
    pub fn at(control: SocketAddr, clients: SocketAddr, admin: Option<SocketAddr>) -> Self {
        Self { control, clients, admin, process: None }
    }

    /// Runs this executable's `serve`, on loopback ports that the system picks.
    pub async fn start() -> anyhow::Result<Self> {
        let mut command = Command::new(env::current_exe().context("cannot find this executable")?);
        // The pipe closes however this process ends, even if it is killed.
        command.args(["serve", "--until-stdin-ends"]).stdin(Stdio::piped());
        command.stdout(Stdio::piped()).kill_on_drop(true);
        command.env("RUST_LOG", env::var_os("RUST_LOG").unwrap_or("error".into()));
        for port in ["--control", "--clients", "--admin"] {
            command.args([port, "127.0.0.1:0"]);
        }
        let mut process = command.spawn().context("cannot start a relay")?;
        let Some([control, clients, admin]) = addresses(&mut process).await else {
            process.kill().await?;
            anyhow::bail!("the relay did not start");
        };
        progress(format_args!("started a relay, process {}", process.id().unwrap_or(0)));
        Ok(Self { control, clients, admin: Some(admin), process: Some(process) })
    }

    /// A connection of its own each time, as each game server would have.
    pub async fn control(&self) -> anyhow::Result<Control> {
        let endpoint = Channel::from_shared(format!("http://{}", self.control))?;
        let channel = endpoint.connect_timeout(PATIENCE).timeout(PATIENCE).connect().await;
        let failed = || format!("cannot connect to the control port at {}", self.control);
        Ok(RelayServiceClient::new(channel.with_context(failed)?))
    }

    /// Empty without an admin port.
    pub async fn metrics(&self) -> anyhow::Result<Metrics> {
        let mut text = String::new();
        if let Some(admin) = self.admin {
            let get = async {
                let mut socket = TcpStream::connect(admin).await?;
                socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
                socket.take(METRICS_BYTES).read_to_string(&mut text).await?;
                ensure!(text.contains("viewcast_worlds"), "it is not a relay's admin port");
                Ok(())
            };
            let got = timeout(PATIENCE, get).await.unwrap_or_else(|late| Err(late.into()));
            got.with_context(|| format!("cannot read the metrics at {admin}"))?;
        }
        Ok(Metrics { text, at: Instant::now() })
    }

    /// Ends and reaps our own relay. Deletes our worlds from anyone else's.
    pub async fn leave(mut self, games: &[Game]) {
        let left = match &mut self.process {
            Some(process) => process.kill().await.context("cannot end the relay"),
            None => self.delete(games).await.context("cannot delete this run's worlds"),
        };
        if let Err(error) = left {
            progress(format_args!("{error:#}"));
        }
    }

    async fn delete(&self, games: &[Game]) -> anyhow::Result<()> {
        let mut control = self.control().await?;
        for game in games {
            match control.delete_world(DeleteWorldRequest { world: game.name.clone() }).await {
                Err(status) if status.code() != Code::NotFound => return Err(status.into()),
                _ => {}
            }
        }
        Ok(())
    }
}

/// From the line `listening control=ADDR clients=ADDR admin=ADDR`.
async fn addresses(process: &mut Child) -> Option<[SocketAddr; 3]> {
    let mut lines = BufReader::new(process.stdout.take()?).lines();
    let line = timeout(PATIENCE, lines.next_line()).await.ok()?.ok()??;
    let addresses = line.split(' ').filter_map(|word| word.split_once('=')?.1.parse().ok());
    addresses.collect::<Vec<_>>().try_into().ok()
}

/// One scrape.
pub(super) struct Metrics {
    text: String,
    pub at: Instant,
}

impl Metrics {
    pub fn get(&self, series: &str) -> Option<f64> {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }
}
