//! The commands in `docs/cluster.md`.

use std::{env, fs};

use tokio::process::Command;

use crate::fixture::*;

#[tokio::test]
#[ignore = "needs nats-server"]
async fn its_commands_carry_a_world_from_one_node_to_clients_of_another() {
    // All of 127/8 is loopback, so the manual's ports are free at an address of this process's own.
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    let host = format!("127.{}.{middle}.{low}", high + 100);
    let page = include_str!("../../docs/cluster.md").replace("127.0.0.1", &host);
    let block = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let block = block.replace("\\\n", "");
    let [key, nats, first, second, load] = Vec::from_iter(block.lines())[..] else {
        panic!("the commands have changed: {block}");
    };

    let folder = Folder::new();
    let programs = program().with_file_name("");
    let start = |line: &str, log: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("exec >{log} 2>&1; exec {line}")]).kill_on_drop(true);
        command.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        for (name, port) in [("CONTROL", 7400), ("CLIENTS", 7401), ("ADMIN", 7402)] {
            command.env(format!("VIEWCAST_{name}"), format!("{host}:{port}"));
        }
        command.current_dir(folder.path("")).spawn().unwrap()
    };
    let said = |log: &str| fs::read_to_string(folder.path(log)).unwrap_or_default();

    assert!(soon(start(key, "key.log").wait()).await.unwrap().success(), "{}", said("key.log"));
    let mut servers = Vec::new();
    for (line, log, ready) in [
        (nats, "nats.log", "Server is ready"),
        (first, "first.log", "listening control="),
        (second, "second.log", "listening control="),
    ] {
        let server = servers.push_mut(start(line, log));
        until(async || {
            assert_eq!(server.try_wait().unwrap(), None, "{}", said(log));
            said(log).contains(ready)
        })
        .await;
    }
    let status = soon(start(load, "load.log").wait()).await.unwrap();
    let report = said("load.log");
    assert!(status.success() && report.contains("joined: 10 of 10"), "{report}");
}
