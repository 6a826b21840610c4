//! `viewcast serve`.

use std::future::ready;
use std::io::{self, Write};

use anyhow::Context;
use futures_util::StreamExt;
use viewcast::{Checked, Flags, Port, Server, net, process};

use super::logs;
use super::signals::{reload_signals, stop_signal};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Check the configuration and the files that it names, print it without secrets, and exit
    #[arg(long)]
    check: bool,
    /// `load` sets this, so that the relay that it starts cannot outlive it.
    #[arg(long, hide = true)]
    until_stdin_ends: bool,
    #[command(flatten)]
    flags: Flags,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let (config, warnings) = args.flags.load()?;
    logs::start(&config.log);
    logs::include_panics();
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    if args.check {
        Checked::new(&config)?;
        return writeln!(io::stdout(), "{:#}", config.effective())
            .context("cannot print the configuration");
    }

    let stop = stop_signal().context("cannot listen for signals")?;
    let reloads = reload_signals().context("cannot listen for signals")?;
    process::tune_allocator();
    process::raise_file_limit();
    let sockets = net::socket_limit(Port::Clients, &config.limits);
    if sockets < config.limits.connections.min(config.limits.sockets) {
        tracing::warn!("the limit on open files allows {sockets} clients; see ulimit -Hn");
    }
    let server = Server::start(config).await?;
    let (control, clients, admin) =
        (server.control_addr(), server.clients_addr(), server.admin_addr());
    // A closed standard output is no reason not to serve.
    let _ = writeln!(io::stdout(), "listening control={control} clients={clients} admin={admin}");
    let stdin_ended =
        async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await };
    let reloading = reloads.for_each(|()| {
        server.reload();
        ready(())
    });
    tokio::select! {
        () = stop => {}
        () = reloading => {}
        _ = stdin_ended, if args.until_stdin_ends => {}
    }
    server.shutdown().await;
    Ok(())
}
