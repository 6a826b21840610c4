//! Two hosts in network namespaces of their own, which vanish with their processes.

use std::io::{BufRead, BufReader, Write, stdin};
use std::process::{Command, Stdio};
use std::{env, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use viewcast::{Config, Server};
use viewcast_testkit::relay::Relay;

use crate::{Args, game, link, players};

const ROLE: &str = "LOSSY_ROLE";
const RELAY_ADDRESS: [u8; 4] = [10, 0, 0, 1];

pub fn run(args: &Args) -> Result<()> {
    match env::var(ROLE).as_deref() {
        Ok("relay") => relay_host(args),
        Ok("players") => players_host(args),
        _ => {
            let status = in_new_namespace("relay")?.status().context("cannot run unshare")?;
            ensure!(status.success(), "the relay's host failed");
            Ok(())
        }
    }
}

fn in_new_namespace(role: &str) -> Result<Command> {
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    command.arg("--net").arg(env::current_exe()?).args(env::args_os().skip(1)).env(ROLE, role);
    Ok(command)
}

fn ip(arguments: &str) -> Result<()> {
    let status = Command::new("ip").args(arguments.split(' ')).status().context("cannot run ip")?;
    ensure!(status.success(), "ip {arguments} failed");
    Ok(())
}

#[tokio::main]
async fn relay_host(args: &Args) -> Result<()> {
    let delay = Duration::from_millis(args.round_trip_ms) / 2;
    link::start(["relay0", "players0"], f64::from(args.loss) / 100.0, delay)?;
    ip("link set lo up")?;
    ip("address add 10.0.0.1/24 dev relay0")?;
    ip("link set relay0 up")?;
    let clients = SocketAddr::from((RELAY_ADDRESS, 0));
    let server = Server::start(Config { clients, ..Config::ephemeral() }).await?;
    let relay = Relay::at(server.control_addr(), server.clients_addr(), server.admin_addr());
    let (tokens, publishing) = game::start(&relay).await?;

    let mut command = in_new_namespace("players")?;
    let mut host = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(host.stdout.take().context("no output")?).lines();
    lines.next().context("the players' host did not start")??;
    ip(&format!("link set players0 netns {}", host.id()))?;
    let invitation = format!("{} {}", server.clients_addr(), tokens.join(" "));
    writeln!(host.stdin.take().context("no input")?, "{invitation}")?;
    for line in lines {
        println!("{}", line?);
    }
    if publishing.is_finished() {
        publishing.await.context("the game server failed")?;
    }
    ensure!(host.wait()?.success(), "the players' host failed");
    Ok(())
}

fn players_host(args: &Args) -> Result<()> {
    println!("ready");
    let invitation = stdin().lines().next().context("the relay's host has gone")??;
    ip("address add 10.0.0.2/24 dev players0")?;
    ip("link set players0 up")?;
    let (relay, tokens) = invitation.split_once(' ').context("no tokens")?;
    for report in players::run(relay, tokens.split(' '), Duration::from_secs(args.seconds))? {
        match args.json {
            true => println!("{}", serde_json::to_string(&report)?),
            false => println!("{report}"),
        }
    }
    Ok(())
}
