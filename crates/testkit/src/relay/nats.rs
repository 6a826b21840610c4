//! A `nats-server` process with JetStream.

use std::process::{Child, Command, Stdio};
use std::{fs, net::SocketAddr};

use tokio::sync::watch;

use super::{Folder, until};

/// Ties the server's life to a pipe, which closes however the test ends.
const UNTIL_STDIN_ENDS: &str = r#"nats-server "$@" & read _; kill -KILL $!; wait"#;

pub struct Nats {
    shell: Option<Child>,
    folder: Folder,
    /// The server's process id, as of its last start.
    pub pid: u32,
    /// Each start has a new port, since the last one may be another test's by then.
    pub address: watch::Sender<Option<SocketAddr>>,
}

impl Nats {
    /// `settings` are lines of its configuration file.
    pub async fn start(settings: &str) -> Self {
        let folder = Folder::new();
        let store = folder.path("store");
        Self::in_folder(folder, &format!("jetstream {{ store_dir: {store:?} }}\n{settings}")).await
    }

    pub async fn without_jetstream() -> Self {
        Self::in_folder(Folder::new(), "").await
    }

    async fn in_folder(folder: Folder, settings: &str) -> Self {
        if let Err(error) = Command::new("nats-server").arg("--version").output() {
            panic!("nats-server must be on the PATH (Debian has it in /usr/sbin): {error}");
        }
        folder.write("nats.conf", format!("listen: \"127.0.0.1:-1\"\n{settings}\n"));
        let mut nats = Self { shell: None, folder, pid: 0, address: watch::Sender::new(None) };
        nats.restart().await;
        nats
    }

    pub async fn restart(&mut self) {
        self.kill();
        let log = self.folder.write("log", "");
        let mut command = Command::new("sh");
        command.args(["-c", UNTIL_STDIN_ENDS, "sh", "-c"]).arg(self.folder.path("nats.conf"));
        command.stdin(Stdio::piped()).stderr(fs::File::create(&log).unwrap());
        self.shell = Some(command.spawn().unwrap());

        let mut text = String::new();
        until(async || {
            text = fs::read_to_string(&log).unwrap();
            assert!(!text.contains("[FTL]") && !text.starts_with("nats-server:"), "{text}");
            text.contains("Server is ready")
        })
        .await;
        // Each line of the log starts with `[PID]`.
        self.pid = text[1..text.find(']').unwrap()].parse().unwrap();
        let address = text.lines().find_map(|line| line.split_once("client connections on "));
        self.address.send_replace(Some(address.unwrap().1.parse().unwrap()));
    }

    pub fn kill(&mut self) {
        self.address.send_replace(None);
        if let Some(mut shell) = self.shell.take() {
            // Waiting closes the shell's standard input first.
            shell.wait().unwrap();
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path("log")).unwrap()
    }

    pub fn lose_store(&self) {
        fs::remove_dir_all(self.folder.path("store")).unwrap();
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.address.borrow().unwrap())
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}
