//! The command line.

use std::io::{self, IsTerminal, Write};
use std::{net::SocketAddr, path::PathBuf, process::ExitCode, thread::available_parallelism};

use anyhow::Context;
use clap::{Args, Parser, Subcommand};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use crate::{Config, Server, TokenKey, demo, load, process, watch};

/// A state-replication relay for multiplayer games.
#[derive(Parser)]
#[command(name = "viewcast", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the relay.
    Serve(ServeArgs),
    /// Run a relay, a simulated town and some clients, with a live summary.
    Demo(demo::Args),
    /// Connect as a viewer and print what it receives.
    Watch(watch::Args),
    /// Put a standard workload through a relay, and report what it costs.
    Load(load::Args),
}

#[derive(Args)]
struct ServeArgs {
    /// Where game servers publish, over gRPC. Loopback only.
    #[arg(long, value_name = "ADDR", default_value_t = Config::default().control)]
    control: SocketAddr,
    /// Where clients connect, over WebSocket or gRPC.
    #[arg(long, value_name = "ADDR", default_value_t = Config::default().clients)]
    clients: SocketAddr,
    /// Where probes and metrics are served, over HTTP. Loopback only.
    #[arg(long, value_name = "ADDR", default_value_t = Config::default().admin)]
    admin: SocketAddr,
    /// The key that signs viewer tokens, 32 bytes or more. Without it, tokens end with the process.
    #[arg(long, value_name = "FILE")]
    token_key_file: Option<PathBuf>,
    /// For `load`, so that its relay cannot outlive it.
    #[arg(long, hide = true)]
    until_stdin_ends: bool,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let serving = matches!(command, Command::Serve(_));
    log_to_stderr(if serving { LevelFilter::INFO } else { LevelFilter::WARN });
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Command::Load(_) = command {
        // The relay that it measures may need the other cores.
        runtime.worker_threads(available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)));
    }
    let runtime = runtime.enable_all().build().context("cannot start the I/O threads")?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(args) => serve(args).await,
            Command::Demo(args) => demo::run(args).await,
            Command::Watch(args) => watch::run(args).await,
            Command::Load(args) => {
                load::run(args, stop_signal().context("cannot listen for signals")?).await
            }
        }
    });
    // Dropping it would wait for a read of standard input, or for a job past its deadline.
    runtime.shutdown_background();
    outcome
}

fn log_to_stderr(default: LevelFilter) {
    let filter = EnvFilter::builder().with_default_directive(default.into()).from_env_lossy();
    let subscriber = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(io::stderr().is_terminal())
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .finish();
    // Not `init`, which would also forward the `log` crate: tungstenite traces whole messages
    // there, tokens included. It fails only if the embedding program has a subscriber already.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

async fn serve(args: ServeArgs) -> anyhow::Result<()> {
    let ServeArgs { control, clients, admin, token_key_file, until_stdin_ends } = args;
    let token_key = token_key_file.as_deref().map(TokenKey::from_file).transpose()?;
    let stop = stop_signal().context("cannot listen for signals")?;
    let config = Config { control, clients, admin, token_key, ..Config::default() };
    if let Some(files) = process::raise_file_limit()
        && files < config.limits.connections as u64
    {
        tracing::warn!("the limit on open files allows under {files} clients; see ulimit -Hn");
    }
    let server = Server::start(config).await?;
    let (control, clients, admin) =
        (server.control_addr(), server.clients_addr(), server.admin_addr());
    // A closed standard output is no reason not to serve.
    let _ = writeln!(io::stdout(), "listening control={control} clients={clients} admin={admin}");
    let stdin_ended =
        async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await };
    tokio::select! {
      () = stop => {}
      _ = stdin_ended, if until_stdin_ends => {}
    }
    server.shutdown().await;
    Ok(())
}

/// Listens from the call on, so that a signal straight after the `listening` line is not fatal.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
