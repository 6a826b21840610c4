//! The relay as a child process.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{env, path::PathBuf};

use super::{KEY, Relay};

/// The settings that a child inherits. Another relay's credentials or cluster must not become its own.
const INHERITED: [&str; 2] = ["VIEWCAST_LIMITS_", "VIEWCAST_TIMEOUTS_"];

/// The path of the `viewcast` program.
pub fn program() -> PathBuf {
    const VARIABLE: &str = "CARGO_BIN_EXE_viewcast";
    env::var_os(VARIABLE).unwrap_or_else(|| panic!("run this with Cargo, or set {VARIABLE}")).into()
}

impl Relay {
    /// `viewcast serve` on ports of the system's choosing.
    pub fn command() -> Command {
        let mut command = Command::new(program());
        command.arg("serve").env("RUST_LOG", "error");
        for port in ["--control", "--clients", "--admin"] {
            command.args([port, "127.0.0.1:0"]);
        }
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            let is_inherited = INHERITED.iter().any(|start| name.starts_with(start));
            if name.starts_with("VIEWCAST_") && !is_inherited {
                command.env_remove(name);
            }
        }
        command
    }

    /// [`command`](Self::command) for a relay that signs with [`KEY`] and never outlives this process.
    pub fn supervised_command() -> Command {
        let mut command = Self::command();
        command.env("VIEWCAST_TOKEN_KEY", KEY);
        // The pipe closes however this process ends, even if it is killed.
        command.arg("--until-stdin-ends").stdin(Stdio::piped());
        command
    }

    /// Starts a [supervised](Self::supervised_command) relay with these flags.
    pub fn serve(flags: &[&str]) -> Self {
        Self::spawn(Self::supervised_command().args(flags))
    }

    /// Blocks until the relay says where it listens.
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let mut words = line.split_whitespace();
        assert_eq!(words.next(), Some("listening"));
        let [control, clients, admin] = ["control=", "clients=", "admin="]
            .map(|key| words.next().unwrap().strip_prefix(key).unwrap().parse().unwrap());
        let mut relay = Self::at(control, clients, admin);
        relay.process = Some(process);
        relay
    }

    pub fn child(&mut self) -> &mut Child {
        self.process.as_mut().expect("the relay is a child process")
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the relay is a child process").id()
    }

    /// Sends SIGKILL, and fails if the relay had already ended.
    pub fn kill(&mut self) {
        let child = self.child();
        assert_eq!(child.try_wait().unwrap(), None, "the relay ended by itself");
        child.kill().unwrap();
        child.wait().unwrap();
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        signal(self.pid(), name);
    }

    /// Returns a field of the process's status in bytes, such as `VmRSS` or its peak, `VmHWM`.
    #[cfg(target_os = "linux")]
    pub fn memory(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field));
        let line = line.unwrap_or_else(|| panic!("the relay has no {field}, so it may have ended"));
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() * 1024
    }
}

#[cfg(unix)]
pub fn signal(pid: u32, name: &str) {
    let kill = format!("kill -{name} {pid}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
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
