//! The tasks of one endpoint, quinn's own included. Any of them keeps the UDP port bound, and
//! quinn's outlive their connections by some round trips, so a relay that stops must end them.

use std::{io, net::UdpSocket, pin::Pin, sync::Arc, time::Instant};

use parking_lot::Mutex;
use quinn::{AsyncTimer, AsyncUdpSocket, Runtime, TokioRuntime};
use tokio::task::JoinSet;

#[derive(Debug)]
pub(super) struct Tasks(Mutex<Option<JoinSet<()>>>);

impl Tasks {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(JoinSet::new()))))
    }

    /// Drops every task, and any that is spawned later.
    pub async fn end(&self) {
        let Some(mut tasks) = self.0.lock().take() else { return };
        tasks.shutdown().await;
    }
}

impl Runtime for Tasks {
    fn spawn(&self, task: Pin<Box<dyn Future<Output = ()> + Send>>) {
        if let Some(tasks) = &mut *self.0.lock() {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(task);
        }
    }

    fn new_timer(&self, at: Instant) -> Pin<Box<dyn AsyncTimer>> {
        TokioRuntime.new_timer(at)
    }

    fn wrap_udp_socket(&self, socket: UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        TokioRuntime.wrap_udp_socket(socket)
    }

    fn now(&self) -> Instant {
        TokioRuntime.now()
    }
}
