//! What the operating system tells the process to do.

use std::io;

use futures_util::{Stream, stream};

/// Listens from the call on, so that a signal straight after the `listening` line is not fatal.
#[cfg(unix)]
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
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
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

#[cfg(unix)]
pub(super) fn reload_signals() -> io::Result<impl Stream<Item = ()>> {
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    Ok(stream::poll_fn(move |cx| hangups.poll_recv(cx)))
}

#[cfg(windows)]
pub(super) fn reload_signals() -> io::Result<impl Stream<Item = ()>> {
    Ok(stream::pending())
}
