//! The relay under load: a process of our own, or one that is running already.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, net::SocketAddr, time::Duration};

use anyhow::{Context, anyhow, ensure};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::time::{Instant, timeout};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::{Code, Request, Status, transport::Channel};
use viewcast::rpc::relay_service_client::RelayServiceClient;
use viewcast_proto::DeleteWorldRequest;

use super::target::{Target, Targets};
use super::{child::ChildRelay, game::Game, progress};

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
    /// If not, it has no world of ours.
    was_reached: AtomicBool,
}

impl Relay {
    pub fn at(targets: Targets) -> Self {
        Self { targets, process: None, was_reached: AtomicBool::new(false) }
    }

    /// Runs this executable's `serve`.
    pub async fn start() -> anyhow::Result<Self> {
        let program = env::current_exe().context("cannot find this executable")?;
        let ChildRelay { process, control, clients, admin } =
            ChildRelay::start(program, &[]).await?;
        progress(format_args!("started a relay, process {}", process.id().unwrap_or(0)));
        let plain = |address: SocketAddr| address.to_string().parse().map(Target::plain);
        let targets = Targets {
            control: plain(control)?,
            clients: plain(clients)?,
            admin: Some(plain(admin)?),
        };
        Ok(Self { process: Some(process), ..Self::at(targets) })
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
        // tonic's chain of causes gives the last one twice.
        let channel = endpoint.connect_with_connector(connector).await;
        let channel =
            channel.map_err(|error| anyhow!("{failed}: {}", anyhow!(error).root_cause()))?;
        self.was_reached.store(true, Relaxed);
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
            None if !*self.was_reached.get_mut() => Ok(()),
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
                Err(status) if !matches!(status.code(), Code::NotFound | Code::Unimplemented) => {
                    return Err(status.into());
                }
                _ => {}
            }
        }
        Ok(())
    }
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
