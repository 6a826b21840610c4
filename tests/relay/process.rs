//! `viewcast serve` as an operator runs it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::harness::*;

fn key_file(name: &str, contents: &[u8]) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.key"));
    std::fs::write(&path, contents).unwrap();
    path
}

#[tokio::test]
async fn it_says_why_it_cannot_start() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = listener.local_addr().unwrap().to_string();
    let short = key_file("short", b"secret\n");
    let cases = [
        ("--control", "0.0.0.0:0", "control port has no credentials"),
        ("--admin", "[::]:0", "admin port has no credentials"),
        ("--clients", taken.as_str(), "cannot bind the clients port"),
        ("--token-key-file", "no-such.key", "no-such.key"),
        ("--token-key-file", short.to_str().unwrap(), "6 bytes"),
    ];
    for (flag, value, cause) in cases {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_viewcast"));
        command.args(["serve", flag, value]).kill_on_drop(true);
        for port in ["--control", "--clients", "--admin"].into_iter().filter(|&port| port != flag) {
            command.args([port, "127.0.0.1:0"]);
        }
        let output = soon(command.output()).await.unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && stderr.contains(cause), "{flag}: {stderr}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_stops_it_cleanly_and_its_logs_hold_no_secret() {
    // A token from another relay with the same key.
    let token = Relay::start().await.token(WORLD, 1).await;
    for (signal, transport, ending) in [("TERM", "ws", "\n"), ("INT", "http", "\r\n")] {
        let key = key_file(signal, &[KEY, ending.as_bytes()].concat());
        let log = key.with_extension("log");
        let mut command = Relay::command();
        command.arg("--token-key-file").arg(key).env("RUST_LOG", "trace");
        let mut relay = Relay::spawn(command.stderr(std::fs::File::create(&log).unwrap()));
        let mut game = relay.open_with([]).await;
        let mut client = relay.connect(transport, &token).await.unwrap();

        let process = relay.process.as_mut().unwrap();
        let kill = format!("kill -{signal} {}", process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(closed(&mut client).await.reason, CloseReason::ShuttingDown);
        assert_refused(game.end().await, Code::Unavailable, &["shutting down"]);
        until(async || process.try_wait().unwrap().is_some()).await;
        assert!(process.wait().unwrap().success());

        let log = std::fs::read_to_string(log).unwrap();
        assert!(log.contains("publisher attached"));
        assert!(!log.contains(&token) && !log.contains(str::from_utf8(KEY).unwrap()));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn it_rides_out_a_lack_of_file_descriptors() {
    let serve = Relay::command();
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 40 && exec \"$@\"", "sh"]).arg(serve.get_program());
    let relay = Relay::spawn(command.args(serve.get_args()).stderr(Stdio::null()));
    let mut game = relay.open_with([]).await;
    let mut client = relay.join("ws", 1).await;

    let started = std::time::Instant::now();
    let hogs: Vec<_> =
        (0..60).map(|_| std::net::TcpStream::connect(relay.clients).unwrap()).collect();
    for number in 2..=50 {
        game.apply(tick(number, [])).await;
        reach(&mut client, number).await;
    }
    drop(hogs);
    relay.join("ws", 2).await;
    // Without a pause after each, there would be thousands.
    let errors = relay.metric("accept_errors_total{port=\"clients\"}").await;
    assert!((1.0..=1.0 + started.elapsed().as_secs_f64() * 10.0).contains(&errors), "{errors}");
}
