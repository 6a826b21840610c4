//! What an operator brings to a relay: files, credentials, HTTP requests and a healthy game.

mod certificates;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::*;
pub use certificates::Authority;

pub const CONTROL: &str = "credential-for-the-game";
pub const ADMIN: &str = "credential-for-the-operator";
pub const METRICS: &str = "credential-for-the-scraper";

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Replaces the file in one step, so that a relay never reads half of it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path("next"), contents).unwrap();
        std::fs::rename(self.path("next"), self.path(name)).unwrap();
        self.path(name)
    }
}

pub struct Answer {
    pub status: u16,
    pub text: String,
}

/// `request` is a method and a path.
pub async fn ask(address: SocketAddr, request: &str, headers: &[&str]) -> Answer {
    ask_on(TcpStream::connect(address).await.unwrap(), request, headers).await
}

pub async fn ask_on(
    mut socket: impl AsyncRead + AsyncWrite + Unpin,
    request: &str,
    headers: &[&str],
) -> Answer {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let request = format!("{request} HTTP/1.1\r\nconnection: close\r\n{headers}\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut text = String::new();
    soon(socket.read_to_string(&mut text)).await.unwrap();
    Answer { status: text.split(' ').nth(1).unwrap().parse().unwrap(), text }
}

pub fn bearer(credential: &str) -> String {
    format!("Authorization: Bearer {credential}")
}

/// The same command, under the limit that `ulimit` takes these options for.
#[cfg(unix)]
pub fn limited(options: &str, command: &Command) -> Command {
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!("ulimit {options} && exec \"$@\""), "sh"]);
    limited.arg(command.get_program()).args(command.get_args());
    limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited
}

impl Relay {
    pub async fn limit_hits(&self, limit: &str) -> f64 {
        self.metric(&format!("limit_hits_total{{limit=\"{limit}\"}}")).await
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

/// A world of its own with a client on each transport, which must notice nothing of a test's trouble.
pub struct Healthy {
    game: Game,
    clients: Vec<Connection>,
    tick: u64,
}

impl Healthy {
    pub const WORLD: &str = "healthy";

    pub async fn on(relay: &Relay) -> Self {
        let mut clients = Vec::new();
        let game = relay.try_open(world(Self::WORLD)).await.unwrap();
        for (viewer, transport) in (1..).zip(TRANSPORTS) {
            let token = relay.token(Self::WORLD, viewer).await;
            clients.push(relay.connect(transport, &token).await.unwrap());
        }
        Self::with(game, clients).await
    }

    /// The clients are those of viewers 1 and 2, in that order.
    pub async fn with(mut game: Game, clients: Vec<Connection>) -> Self {
        for client in &clients {
            assert_eq!(game.event_of(client.welcome().connection).await, "connected");
        }
        let viewers = vec![viewer(1), viewer(2)];
        game.apply(Tick { viewers, ..tick(1, [at(1, 0.0), at(2, 0.0)]) }).await;
        Self { game, clients, tick: 1 }
    }

    /// A tick reaches each client, and an input from each reaches the game.
    pub async fn check(&mut self) {
        self.tick += 1;
        let x = (self.tick % 10) as f64;
        self.game.apply(tick(self.tick, [at(1, x)])).await;
        for client in &mut self.clients {
            reach(client, self.tick).await;
            assert_eq!(view(client), [(1, x), (2, 0.0)]);
            let sequence = client.send_input(b"still here", None).unwrap();
            let event = self.game.event_of(client.welcome().connection).await;
            assert_eq!(event, format!("input {sequence}"));
        }
    }
}
