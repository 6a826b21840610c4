//! A TCP proxy for one connection, whose answers can be held back. Dropping it cuts the connection.

use std::{io, net::SocketAddr, sync::Arc};

use tokio::net::{TcpListener, TcpStream};
use tokio::{io::copy, sync::Notify, task::JoinSet};

pub struct Link {
    pub address: SocketAddr,
    hold: Arc<Notify>,
    _task: JoinSet<io::Result<()>>,
}

impl Link {
    pub async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, hold) = (listener.local_addr().unwrap(), Arc::<Notify>::default());
        let (held, mut task) = (hold.clone(), JoinSet::new());
        task.spawn(async move {
            let (mut client, _) = listener.accept().await?;
            let mut server = TcpStream::connect(server).await?;
            let (mut from_client, mut to_client) = client.split();
            let (mut from_server, mut to_server) = server.split();
            let answering = async {
                tokio::select! {
                    biased;
                    () = held.notified() => Ok(0),
                    copied = copy(&mut from_server, &mut to_client) => copied,
                }
            };
            tokio::try_join!(copy(&mut from_client, &mut to_server), answering).map(drop)
        });
        Self { address, hold, _task: task }
    }

    /// Nothing more from the server reaches the client, as if a round trip took for ever.
    pub fn hold_answers(&self) {
        self.hold.notify_one();
    }
}
