//! A NATS server and three relays, each behind a link that a test can damage.

mod link;
mod nats;

use std::process::{Command, Stdio};
use std::{fs, thread, time::Duration};

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::play::Play;
pub use crate::relay::admin::api::*;
pub use crate::relay::operator::{Authority, Folder};
pub use link::Link;
pub use nats::Nats;

/// For a test that waits a lease out. A busy machine must not stall a relay for a quarter of it.
pub const SHORT_LEASE: Duration = Duration::from_secs(4);

/// A relay process. A test fails if it panics, and a test that fails shows its log.
pub struct Node {
    relay: Relay,
    folder: Folder,
}

impl Node {
    pub fn command(nats: &str) -> Command {
        let mut command = Relay::command();
        command.args(["--nats", nats]).env("VIEWCAST_TOKEN_KEY", KEY).env("RUST_LOG", "info");
        // The pipe closes however the test ends.
        command.arg("--until-stdin-ends").stdin(Stdio::piped());
        command
    }

    pub async fn spawn(mut command: Command) -> Self {
        let folder = Folder::new();
        command.stderr(fs::File::create(folder.path("log")).unwrap());
        // The links run on this thread, and the relay needs its own to start.
        match soon(tokio::task::spawn_blocking(move || Relay::spawn(&mut command))).await {
            Ok(relay) => Self { relay, folder },
            Err(_) => panic!("no start: {}", fs::read_to_string(folder.path("log")).unwrap()),
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path("log")).unwrap()
    }

    pub fn kill(&mut self) {
        let process = self.relay.process.as_mut().unwrap();
        assert_eq!(process.try_wait().unwrap(), None, "it ended by itself");
        process.kill().unwrap();
        process.wait().unwrap();
    }

    /// Returns once every thread has stopped. On a busy machine some run on after the signal.
    pub fn freeze(&self) {
        self.signal("STOP");
        let pid = Pid::from_child(self.relay.process.as_ref().unwrap());
        assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
    }

    pub async fn terminate(&mut self) {
        self.signal("TERM");
        let process = self.relay.process.as_mut().unwrap();
        until(async || process.try_wait().unwrap().is_some()).await;
        assert!(process.wait().unwrap().success());
    }

    /// `name` is without `viewcast_cluster_` and `_total`.
    pub async fn count(&self, name: &str) -> f64 {
        self.metric(&format!("cluster_{name}_total")).await
    }

    pub async fn until_cut_off(&self, is_cut_off: bool) {
        self.metric_becomes("cluster_cut_off", f64::from(is_cut_off)).await;
    }

    /// A client that has its whole view as of `tick`.
    pub async fn watch(&self, viewer: u64, tick: u64) -> Connection {
        let mut client = self.join(TRANSPORTS[viewer as usize % 2], viewer).await;
        reach(&mut client, tick).await;
        client
    }
}

impl std::ops::Deref for Node {
    type Target = Relay;

    fn deref(&self) -> &Relay {
        &self.relay
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let log = self.log();
        if thread::panicking() {
            eprintln!("---- the relay with clients at {}\n{log}", self.clients);
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

pub struct Cluster {
    pub nodes: [Node; 3],
    /// Each node's way to NATS.
    pub links: [Link; 3],
    pub nats: Nats,
    flags: Vec<String>,
}

impl Cluster {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    pub async fn with_short_lease() -> Self {
        Self::with(&["--timeouts-lease", &format!("{SHORT_LEASE:?}")]).await
    }

    pub async fn with(flags: &[&str]) -> Self {
        Self::on(Nats::start("").await, flags).await
    }

    /// The nodes start at once, so they race to create the bucket.
    pub async fn on(nats: Nats, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
        let links = [(); 3].map(|()| Link::to(&nats));
        let [a, b, c] = links.each_ref().map(|link| node_behind(link, &flags));
        Self { nodes: tokio::join!(a, b, c).into(), links, nats, flags }
    }

    /// Puts a new process in the place of one that has ended.
    pub async fn replace(&mut self, node: usize) {
        self.nodes[node] = node_behind(&self.links[node], &self.flags).await;
    }

    pub async fn play(&self) -> Play {
        Play::start(self.nodes.each_ref().map(|node| &**node)).await
    }

    /// The first node owns a world whose tick 1 has viewer 1 at the origin and entity 2 at 2, and
    /// the second node has that viewer's client.
    pub async fn followed(&self) -> (Game, Connection) {
        let mut game = self.nodes[0].open_with([at(2, 2.0)]).await;
        let client = self.nodes[1].watch(1, 1).await;
        assert_eq!(game.event_of(id(&client)).await, "connected");
        (game, client)
    }

    pub async fn until_cut_off(&self, is_cut_off: bool) {
        for node in &self.nodes {
            node.until_cut_off(is_cut_off).await;
        }
    }
}

async fn node_behind(link: &Link, flags: &[String]) -> Node {
    let mut command = Node::command(&link.url);
    command.args(flags);
    Node::spawn(command).await
}

/// Reads until the client holds these ids at these x, and returns the changes on the way.
pub async fn until_view(client: &mut Connection, expected: &[(u64, f64)]) -> Vec<Change> {
    let mut changes = Vec::new();
    while view(client) != expected {
        changes.extend(soon(client.next()).await.unwrap().changes);
    }
    changes
}
