//! The relay under load: a process of our own, or one that is running already.

use std::{env, process::Stdio, time::Duration};

use anyhow::{Context, ensure};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{Instant, timeout};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::{Code, Request, Status, transport::Channel};
use viewcast_proto::DeleteWorldRequest;

use super::target::{Target, Targets};
use super::{game::Game, progress};
use crate::rpc::relay_service_client::RelayServiceClient;

/// For any one answer, from a relay that may be overloaded.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
const METRICS_BYTES: u64 = 1 << 20;

pub(super) type Control = RelayServiceClient<InterceptedService<Channel, Authorization>>;

#[derive(Clone)]
pub(super) struct Authorization(Option<AsciiMetadataValue>);

impl Interceptor for Authorization {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}

pub(super) struct Relay {
    pub targets: Targets,
    process: Option<Child>,
}

impl Relay {
    pub fn at(targets: Targets) -> Self {
        Self { targets, process: None }
    }

    /// Runs this executable's `serve`, on loopback ports that the system picks.
    pub async fn start() -> anyhow::Result<Self> {
        let mut command = Command::new(env::current_exe().context("cannot find this executable")?);
        // The pipe closes however this process ends, even if it is killed.
        command.args(["serve", "--until-stdin-ends"]).stdin(Stdio::piped());
        command.stdout(Stdio::piped()).kill_on_drop(true);
        command.env("RUST_LOG", env::var_os("RUST_LOG").unwrap_or("error".into()));
        // Another relay's credentials or certificate would lock this run out of its own.
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            let is_tuning = ["VIEWCAST_LIMITS_", "VIEWCAST_TIMEOUTS_"]
                .iter()
                .any(|start| name.starts_with(start));
            if name.starts_with("VIEWCAST_") && !is_tuning {
                command.env_remove(name);
            }
        }
        for port in ["--control", "--clients", "--admin"] {
            command.args([port, "127.0.0.1:0"]);
        }
        let mut process = command.spawn().context("cannot start a relay")?;
        let Some([control, clients, admin]) = addresses(&mut process).await else {
            process.kill().await?;
            anyhow::bail!("the relay did not start");
        };
        progress(format_args!("started a relay, process {}", process.id().unwrap_or(0)));
        Ok(Self {
            targets: Targets { control, clients, admin: Some(admin) },
            process: Some(process),
        })
    }

    /// A connection of its own each time, as each game server would have.
    pub async fn control(&self) -> anyhow::Result<Control> {
        let target = self.targets.control.clone();
        let failed = format!("cannot connect to the control port at {}", target.address);
        let authorization = target.authorization.as_deref().map(str::parse).transpose()?;
        let endpoint = Channel::builder(target.url("").parse()?);
        let connector = tower::service_fn(move |_| {
            let target = target.clone();
            async move { target.dial("h2").await.map(TokioIo::new) }
        });
        let endpoint = endpoint.connect_timeout(PATIENCE).timeout(PATIENCE);
        let channel = endpoint.connect_with_connector(connector).await.context(failed)?;
        Ok(RelayServiceClient::with_interceptor(channel, Authorization(authorization)))
    }

    /// Empty without an admin port.
    pub async fn metrics(&self) -> anyhow::Result<Metrics> {
        let mut text = String::new();
        if let Some(admin) = &self.targets.admin {
            let get = async {
                let mut socket = admin.dial("http/1.1").await?;
                let header =
                    admin.authorization.as_ref().map(|value| format!("authorization: {value}\r\n"));
                let request =
                    format!("GET /metrics HTTP/1.0\r\n{}\r\n", header.unwrap_or_default());
                socket.write_all(request.as_bytes()).await?;
                socket.flush().await?;
                socket.take(METRICS_BYTES).read_to_string(&mut text).await?;
                let status = text.split(' ').nth(1);
                ensure!(status != Some("401"), "it needs the right --metrics-credential-file");
                ensure!(status != Some("426"), "it needs --tls");
                ensure!(text.contains("viewcast_worlds"), "it is not a relay's admin port");
                Ok(())
            };
            let got = timeout(PATIENCE, get).await.unwrap_or_else(|late| Err(late.into()));
            got.with_context(|| format!("cannot read the metrics at {}", admin.address))?;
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
async fn addresses(process: &mut Child) -> Option<[Target; 3]> {
    let mut lines = BufReader::new(process.stdout.take()?).lines();
    let line = timeout(PATIENCE, lines.next_line()).await.ok()?.ok()??;
    let addresses = line.split(' ').filter_map(|word| word.split_once('=')?.1.parse().ok());
    addresses.map(Target::plain).collect::<Vec<_>>().try_into().ok()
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
