//! A proxy between one node and NATS, which can be cut, stall what the node sends, and drop what it is sent.

use std::{io, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{Nats, SHORT, until};

pub struct Link {
    pub url: String,
    filter: Arc<Mutex<Filter>>,
    is_cut: watch::Sender<bool>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Filter {
    /// Part of the subjects to drop, and bytes that their payload must have.
    dropping: Option<(&'static str, &'static [u8])>,
    dropped: usize,
    /// What the node sends waits, from these bytes on.
    stalling_at: Option<&'static [u8]>,
    is_stalled: bool,
    /// The subject of each message that the node was sent.
    delivered: Vec<String>,
}

impl Link {
    pub const LOG: &str = "viewcast.log.";
    pub const REQUESTS: &str = "viewcast.node.";
    pub const REPLIES: &str = "_INBOX.";

    pub fn to(nats: &Nats) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let listener = TcpListener::from_std(listener).unwrap();
        let url = format!("nats://{}", listener.local_addr().unwrap());
        let (filter, is_cut) = (Arc::<Mutex<Filter>>::default(), watch::Sender::new(false));
        let accepting = accept(listener, nats.address.subscribe(), is_cut.clone(), filter.clone());
        Self { url, filter, is_cut, _accepting: AbortOnDropHandle::new(tokio::spawn(accepting)) }
    }

    pub fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    /// An empty `marker` matches every payload.
    pub fn drop_messages(&self, subjects: &'static str, marker: &'static [u8]) {
        let mut filter = self.filter.lock();
        (filter.dropping, filter.dropped) = (Some((subjects, marker)), 0);
    }

    pub async fn until_dropped(&self, messages: usize) {
        until(async || self.filter.lock().dropped >= messages).await;
    }

    pub fn stall_at(&self, marker: &'static [u8]) {
        self.filter.lock().stalling_at = Some(marker);
    }

    pub async fn until_stalled(&self) {
        until(async || self.filter.lock().is_stalled).await;
    }

    pub fn mend(&self) {
        self.is_cut.send_replace(false);
        let mut filter = self.filter.lock();
        (filter.dropping, filter.stalling_at, filter.is_stalled) = (None, None, false);
    }

    /// How many messages the node has been sent whose subject starts so.
    pub fn delivered(&self, subjects: &str) -> usize {
        self.filter.lock().delivered.iter().filter(|it| it.starts_with(subjects)).count()
    }
}

impl Filter {
    fn passes(&mut self, subject: &str, payload: &[u8]) -> bool {
        let is_dropped = self
            .dropping
            .is_some_and(|(subjects, marker)| subject.contains(subjects) && has(payload, marker));
        if is_dropped {
            self.dropped += 1;
        } else {
            self.delivered.push(subject.into());
        }
        !is_dropped
    }
}

fn has(bytes: &[u8], marker: &[u8]) -> bool {
    marker.is_empty() || bytes.windows(marker.len()).any(|window| window == marker)
}

async fn accept(
    listener: TcpListener,
    nats: watch::Receiver<Option<SocketAddr>>,
    is_cut: watch::Sender<bool>,
    filter: Arc<Mutex<Filter>>,
) {
    while let Ok((mut node, _)) = listener.accept().await {
        let Some(address) = nats.borrow().filter(|_| !*is_cut.borrow()) else { continue };
        let (mut is_cut, filter) = (is_cut.subscribe(), filter.clone());
        tokio::spawn(async move {
            let mut nats = TcpStream::connect(address).await?;
            nats.set_nodelay(true)?;
            node.set_nodelay(true)?;
            let ((from_node, to_node), (from_nats, to_nats)) = (node.split(), nats.split());
            tokio::select! {
                _ = forward(from_node, to_nats, &filter) => {}
                _ = deliver(from_nats, to_node, &filter) => {}
                _ = is_cut.wait_for(|&is_cut| is_cut) => {}
            }
            io::Result::Ok(())
        });
    }
}

async fn forward(
    mut node: impl AsyncRead + Unpin,
    mut nats: impl AsyncWrite + Unpin,
    filter: &Mutex<Filter>,
) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(64 * 1024);
    while node.read_buf(&mut bytes).await? > 0 {
        if filter.lock().stalling_at.is_some_and(|marker| has(&bytes, marker)) {
            filter.lock().is_stalled = true;
            while filter.lock().is_stalled {
                tokio::time::sleep(SHORT / 30).await;
            }
        }
        nats.write_all(&bytes).await?;
        bytes.clear();
    }
    Ok(())
}

/// The protocol is lines. `MSG SUBJECT … SIZE` and `HMSG` have a payload and a line end after them.
async fn deliver(
    nats: impl AsyncRead + Unpin,
    mut node: impl AsyncWrite + Unpin,
    filter: &Mutex<Filter>,
) -> io::Result<()> {
    let (mut nats, mut line) = (BufReader::new(nats), String::new());
    while nats.read_line(&mut line).await? > 0 {
        let mut bytes = line.clone().into_bytes();
        if let ["MSG" | "HMSG", subject, .., size] = line.split_whitespace().collect::<Vec<_>>()[..]
        {
            bytes.resize(line.len() + size.parse::<usize>().map_err(io::Error::other)? + 2, 0);
            nats.read_exact(&mut bytes[line.len()..]).await?;
            if !filter.lock().passes(subject, &bytes[line.len()..]) {
                bytes.clear();
            }
        }
        node.write_all(&bytes).await?;
        line.clear();
    }
    Ok(())
}
