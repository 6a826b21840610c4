//! `viewcast serve` as an operator runs it.

use std::path::PathBuf;

use crate::fixture::*;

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
        ("--token-key-file", "no-such.key", "--token-key-file: cannot read the file"),
        ("--token-key-file", short.to_str().unwrap(), "6 bytes"),
    ];
    for (flag, value, cause) in cases {
        let mut command = tokio::process::Command::new(program());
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
    // The token comes from another relay with the same key.
    let token = Relay::start().await.token(WORLD, 1).await;
    for (signal, transport, ending) in [("TERM", "ws", "\n"), ("INT", "http", "\r\n")] {
        let key = key_file(signal, [KEY, ending].concat().as_bytes());
        let log = key.with_extension("log");
        let mut command = Relay::command();
        command.arg("--token-key-file").arg(key).env("RUST_LOG", "trace");
        let mut relay = Relay::spawn(command.stderr(std::fs::File::create(&log).unwrap()));
        let mut game = relay.open_with([]).await;
        let mut client = relay.connect(transport, &token).await.unwrap();

        relay.signal(signal);
        let process = relay.child();
        assert_eq!(closed(&mut client).await.reason, CloseReason::ShuttingDown);
        assert_refused(game.end().await, Code::Unavailable, &["shutting down"]);
        until(async || process.try_wait().unwrap().is_some()).await;
        assert!(process.wait().unwrap().success());

        let log = std::fs::read_to_string(log).unwrap();
        assert!(log.contains("publisher attached"));
        assert!(!log.contains(&token) && !log.contains(KEY));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_hangup_reloads_at_once() {
    let (folder, mut command) = (Folder::new(), Relay::command());
    command.args(["--timeouts-reload", "1h", "--token-key-file"]).arg(folder.write("keys", KEY));
    let relay = Relay::spawn(&mut command);
    folder.write("keys", format!("named:{KEY}"));
    relay.signal("HUP");
    relay.metric_becomes("reloads_total{result=\"ok\"}", 1.0).await;
}

#[cfg(unix)]
#[tokio::test]
async fn it_is_unready_while_it_stops_and_does_not_wait_for_a_deaf_peer() {
    let mut command = Relay::command();
    command.args(["--timeouts-shutdown", "4s", "--timeouts-close", "1h"]);
    let mut relay = Relay::spawn(&mut command);
    let _game = relay.open_with([]).await;
    let _deaf = relay.raw_joined("ws", 1).await;
    relay.signal("TERM");
    until(async || relay.get("/readyz").await.0 == 503).await;
    let process = relay.child();
    until(async || process.try_wait().unwrap().is_some()).await;
    assert!(process.wait().unwrap().success());
}

/// Starts a relay with 64 descriptors, whose handshake timeout is too long to free any.
#[cfg(unix)]
async fn short_of_descriptors() -> (Relay, Bystander) {
    let mut command = Relay::command();
    let relay = Relay::spawn(&mut limited("-n 64", command.args(["--timeouts-handshake", "1h"])));
    let healthy = Bystander::on(&relay).await;
    (relay, healthy)
}

#[cfg(unix)]
#[tokio::test]
async fn the_client_port_cannot_use_up_its_file_descriptors() {
    let (relay, mut healthy) = short_of_descriptors().await;
    let _game = relay.open().await;
    let _hogs: Vec<_> =
        (0..100).map(|_| std::net::TcpStream::connect(relay.clients).unwrap()).collect();
    let mut players = Vec::new();
    for viewer in 1..=30 {
        players.push(relay.join("ws", viewer).await);
    }
    relay.connect("ws", &relay.token(WORLD, 31).await).await.unwrap_err();
    assert_eq!(relay.metric("sockets_refused_total{port=\"clients\"}").await, 1.0);
    assert_eq!(relay.metric("accept_errors_total{port=\"clients\"}").await, 0.0);
    healthy.check().await;
}

#[cfg(unix)]
#[tokio::test]
async fn strangers_on_the_other_ports_cannot_use_them_up_either() {
    let (relay, mut healthy) = short_of_descriptors().await;
    let hog = |port| std::net::TcpStream::connect(port).unwrap();
    let _hogs: Vec<_> = (0..100).flat_map(|_| [relay.control, relay.admin].map(hog)).collect();
    let _game = relay.open().await;
    relay.join("ws", 1).await;
    assert_eq!(relay.get("/healthz").await.0, 200);
    healthy.check().await;
}

#[cfg(unix)]
#[tokio::test]
async fn it_rides_out_a_lack_of_file_descriptors() {
    let (relay, mut healthy) = short_of_descriptors().await;
    let started = std::time::Instant::now();
    // An operator's sockets may idle, and have no share.
    let mut hogs = Vec::new();
    for _ in 0..64 {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let mut hog = tokio::net::TcpStream::connect(relay.admin).await.unwrap();
        hog.write_all(b"GET /v1/worlds HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
        let is_answered = tokio::time::timeout(SHORT * 10, hog.read_u8()).await.is_ok();
        hogs.push(hog);
        if !is_answered {
            break;
        }
    }
    for _ in 0..50 {
        healthy.check().await;
    }
    drop(hogs);
    relay.connect("ws", &relay.token(Bystander::WORLD, 3).await).await.unwrap();
    // Without a pause after each error, there would be thousands.
    let errors = relay.metric("accept_errors_total{port=\"admin\"}").await;
    assert!((1.0..=1.0 + started.elapsed().as_secs_f64() * 10.0).contains(&errors), "{errors}");
}
