//! The `viewcast` binary as a child process, read under a deadline.

use std::{process::Stdio, time::Duration};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

const DEADLINE: Duration = Duration::from_secs(60);

pub async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("the deadline passed")
}

pub struct Viewcast {
    pub child: Child,
    pub stdout: Option<Lines<BufReader<ChildStdout>>>,
}

pub struct Ended {
    pub status: Option<i32>,
    /// What had not been read.
    pub stdout: Vec<String>,
    pub stderr: String,
}

impl Viewcast {
    pub fn start(args: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_viewcast"));
        command.args(args).env_remove("RUST_LOG").kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stdout: child.stdout.take().map(|out| BufReader::new(out).lines()), child }
    }

    async fn line(&mut self) -> Option<String> {
        self.stdout.as_mut()?.next_line().await.unwrap()
    }

    pub async fn line_with(&mut self, text: &str) -> String {
        let searching = async {
            loop {
                match self.line().await {
                    Some(line) if line.contains(text) => return line,
                    Some(_) => {}
                    None => panic!("no line with {text:?}: {}", self.end().await.stderr),
                }
            }
        };
        in_time(searching).await
    }

    /// Waits for it to exit by itself, with its standard input still open.
    pub async fn end(&mut self) -> Ended {
        let _open = self.child.stdin.take();
        let ending = async {
            let (mut stdout, mut stderr) = (Vec::new(), String::new());
            while let Some(line) = self.line().await {
                stdout.push(line);
            }
            self.child.stderr.take().unwrap().read_to_string(&mut stderr).await.unwrap();
            Ended { status: self.child.wait().await.unwrap().code(), stdout, stderr }
        };
        in_time(ending).await
    }
}
