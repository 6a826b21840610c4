//! A relay to test against, its peers, and short ways to write ticks.

mod client;
mod game;
mod messages;
mod race;
mod tokens;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{fmt::Debug, net::SocketAddr, time::Duration};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::transport::{Channel, Endpoint};
use viewcast::rpc::relay_service_client::RelayServiceClient;

pub use client::*;
pub use game::*;
pub use messages::*;
pub use race::*;
pub use tokens::*;
pub use tonic::Code;
pub use viewcast::{Config, Secret, Server};
pub use viewcast_client::{Change, Connection};
pub use viewcast_proto::*;
pub use viewcast_wire::{ClientMessage, CloseReason, Retry};

/// The name of the world, where a test needs only one.
pub const WORLD: &str = "town";
pub const KEY: &str = "a key for tests, long enough to sign with HS512 as well as with HS256";
/// For a timeout that the test waits out.
pub const SHORT: Duration = Duration::from_millis(300);
/// Only a test that fails waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

pub async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it did not happen in time")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

#[track_caller]
pub fn assert_refused<T: Debug>(outcome: Result<T, tonic::Status>, code: Code, words: &[&str]) {
    let status = outcome.expect_err("it was not refused");
    assert_eq!(status.code(), code, "{status}");
    for word in words {
        assert!(status.message().contains(word), "{word:?} is not in {:?}", status.message());
    }
}

pub struct Relay {
    pub control: SocketAddr,
    pub clients: SocketAddr,
    pub admin: SocketAddr,
    pub channel: Channel,
    /// For the control port, in [`stream`](Self::stream) and [`token`](Self::token).
    pub credential: Option<String>,
    pub server: Option<Server>,
    pub process: Option<Child>,
}

impl Relay {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(configure: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::ephemeral();
        config.token_key = Some(Secret::text(KEY));
        configure(&mut config);
        let server = Server::start(config).await.unwrap();
        let addresses = [server.control_addr(), server.clients_addr(), server.admin_addr()];
        Self::at(addresses, Some(server), None)
    }

    /// `viewcast serve` on ports of the system's choosing.
    pub fn command() -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_viewcast"));
        command.arg("serve").env("RUST_LOG", "error");
        for port in ["--control", "--clients", "--admin"] {
            command.args([port, "127.0.0.1:0"]);
        }
        command
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let mut words = line.split_whitespace();
        assert_eq!(words.next(), Some("listening"));
        let addresses = ["control=", "clients=", "admin="]
            .map(|key| words.next().unwrap().strip_prefix(key).unwrap().parse().unwrap());
        Self::at(addresses, None, Some(process))
    }

    fn at(addresses: [SocketAddr; 3], server: Option<Server>, process: Option<Child>) -> Self {
        let [control, clients, admin] = addresses;
        Self {
            control,
            clients,
            admin,
            channel: endpoint(control).connect_lazy(),
            credential: None,
            server,
            process,
        }
    }

    pub async fn shut_down(&mut self) {
        soon(self.server.take().unwrap().shutdown()).await;
    }

    pub fn rpc(&self) -> RelayServiceClient<Channel> {
        RelayServiceClient::new(self.channel.clone())
    }

    pub async fn token(&self, world: &str, viewer: u64) -> String {
        let request = IssueTokenRequest { world: world.into(), viewer, lifetime_seconds: None };
        let request = authorized(request, self.credential.as_deref());
        soon(self.rpc().issue_token(request)).await.unwrap().into_inner().token
    }

    /// The status and body of a GET on the admin port.
    pub async fn get(&self, path: &str) -> (u16, String) {
        let mut socket = TcpStream::connect(self.admin).await.unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        soon(socket.read_to_string(&mut response)).await.unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// `series` is a metric's name without `viewcast_`, and its labels.
    pub async fn metric(&self, series: &str) -> f64 {
        let (_, text) = self.get("/metrics").await;
        let prefix = format!("viewcast_{series} ");
        let value = text.lines().find_map(|line| line.strip_prefix(&prefix));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// The process's resident bytes: `VmRSS` now, or `VmHWM` at its peak.
    #[cfg(target_os = "linux")]
    pub fn memory(&self, field: &str) -> usize {
        let path = format!("/proc/{}/status", self.process.as_ref().unwrap().id());
        let status = std::fs::read_to_string(path).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() * 1024
    }

    pub async fn metric_becomes(&self, series: &str, value: f64) {
        until(async || self.metric(series).await == value).await;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

pub fn authorized<T>(message: T, credential: Option<&str>) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    if let Some(credential) = credential {
        request
            .metadata_mut()
            .insert("authorization", format!("Bearer {credential}").parse().unwrap());
    }
    request
}

pub fn endpoint(address: SocketAddr) -> Endpoint {
    Endpoint::from_shared(format!("http://{address}")).unwrap()
}

pub fn receiver_stream<T>(
    mut receiver: tokio::sync::mpsc::Receiver<T>,
) -> impl futures_util::Stream<Item = T> {
    futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx))
}
