//! One client's connection, the same on every transport: its hello, then its acks and inputs.
//!
//! A transport gives it a stream of whole messages, and writes whatever its [`OutboxReader`] yields.

mod inputs;
mod rate_limiter;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use viewcast_wire::{ClientMessage, Close, CloseReason, Pong, Retry, VERSION};

use crate::auth::Tokens;
use crate::clock::now;
use crate::close::close;
use crate::net::{AuthGuard, SocketGuard};
use crate::outbox::{Acked, DatagramSink, DirectWriter, Flow, Outbox, OutboxReader};
use crate::telemetry::{CLIENT_LEFT, Limit};
use crate::worlds::{Error, SessionHandle, Worlds};
use inputs::{Input, Inputs};
use rate_limiter::RateLimiter;

const TOKEN_BYTES: usize = 4096;
/// Room for the fields around a token or an input's data, and for a transport's wrapping.
const ENVELOPE_BYTES: usize = 64;

/// What a transport read. Its stream ends when the client has gone.
pub(crate) enum Inbound {
    Message(Bytes),
    /// Copies of the newest inputs, which may have come already, or be early.
    Datagram(Bytes),
    /// Something that the transport dealt with, such as a ping.
    Chatter,
    /// Something that breaks the transport's rules, with a sentence on why.
    Violation(String),
}

/// Why a connection stops reading.
enum End {
    ClientLeft,
    Close(Close),
}

impl From<Close> for End {
    fn from(close: Close) -> Self {
        Self::Close(close)
    }
}

fn protocol_error(detail: impl ToString) -> End {
    close(CloseReason::ProtocolError, detail).into()
}

/// What the connections of one relay share.
#[derive(Clone)]
pub(crate) struct Connections {
    runtime: Arc<Worlds>,
    tokens: Arc<Tokens>,
    places: Arc<Semaphore>,
}

impl Connections {
    pub fn new(runtime: Arc<Worlds>, tokens: Arc<Tokens>) -> Self {
        let places = runtime.limits().connections.min(Semaphore::MAX_PERMITS);
        Self { runtime, tokens, places: Arc::new(Semaphore::new(places)) }
    }

    /// The largest message that a transport should read.
    pub fn message_bytes(&self) -> usize {
        self.runtime.limits().input_bytes.max(TOKEN_BYTES).saturating_add(ENVELOPE_BYTES)
    }

    /// What a transport reports when a message is larger than that.
    pub fn oversized(&self) -> Inbound {
        let limit = self.runtime.limits().input_bytes;
        Inbound::Violation(format!(
            "a message is too large: the limit is {limit} bytes for an input, \
             and {TOKEN_BYTES} for a token {}",
            Limit::INPUT_BYTES
        ))
    }

    pub fn accept(
        &self,
        hold: SocketGuard,
        shortcut: Option<Box<dyn DirectWriter>>,
    ) -> (Connection, OutboxReader) {
        let flow = Flow::new(self.runtime.limits(), self.runtime.timeouts(), now());
        let (link, outbox) = Outbox::new(flow, shortcut);
        (Connection { shared: self.clone(), link, hold }, outbox)
    }
}

pub(crate) struct Connection {
    shared: Connections,
    link: Arc<Outbox>,
    hold: SocketGuard,
}

impl Connection {
    /// Before it runs. The hello decides whether they are used.
    pub fn offer_datagrams(&self, lane: Box<dyn DatagramSink>) {
        self.link.offer_datagrams(lane);
    }

    /// Serves the client until the link ends, then lingers while the transport writes the rest.
    ///
    /// The transport drops this future once it has finished, and gives up if it completes first.
    pub async fn run(self, inbound: impl Stream<Item = Inbound>) {
        let mut inbound = pin!(inbound.fuse());
        tokio::select! {
            // First, so that nothing more is taken from a client that has been closed.
            biased;
            () = self.link.ended() => {}
            Err(end) = self.converse(&mut inbound) => if let End::ClientLeft = end {
                self.link.end(None);
            },
        }
        // Unread messages would reset the socket, and the client could lose its close.
        let _ = timeout(self.shared.runtime.timeouts().close, async {
            while inbound.next().await.is_some() {
                tokio::task::coop::consume_budget().await;
            }
            std::future::pending::<()>().await;
        })
        .await;
    }

    /// Closes the link before it leaves the world, which passes the reason on to the publisher.
    async fn converse(
        &self,
        inbound: &mut (impl Stream<Item = Inbound> + Unpin),
    ) -> Result<Infallible, End> {
        let closing = |end: &End| {
            if let End::Close(close) = end {
                tracing::debug!(peer = %self.hold.peer(), %close, "closing a connection");
                self.shared.runtime.telemetry().refused(&close.detail);
                self.link.end(Some(close));
            }
        };
        let (member, _place, _player) = self.admit(inbound).await.inspect_err(closing)?;
        let outcome = tokio::select! {
            biased;
            outcome = self.receive(inbound, &member) => outcome,
            close = self.stalled() => Err(close.into()),
        };
        outcome.inspect_err(closing)
    }

    async fn admit(
        &self,
        inbound: &mut (impl Stream<Item = Inbound> + Unpin),
    ) -> Result<(SessionHandle, OwnedSemaphorePermit, AuthGuard), End> {
        let Connections { runtime, tokens, places } = &self.shared;
        let deadline = runtime.timeouts().handshake;
        let mut chatter = RateLimiter::new(runtime.limits().inputs_per_second);
        let hello = tokio::select! {
            message = next_message(inbound, &mut chatter, None) => message?,
            () = sleep(deadline) => {
                let mut late = close(CloseReason::ProtocolError, format!("no hello in {deadline:?}"));
                // The network may be to blame.
                late.retry = Retry::After(Duration::from_secs(1));
                return Err(late.into());
            }
            () = runtime.draining().cancelled() => return Err(Close::from(&Error::ShuttingDown).into()),
        };
        let ClientMessage::Hello { version, capabilities, token } =
            ClientMessage::decode(&hello).map_err(protocol_error)?
        else {
            return Err(protocol_error("the first message must be a hello"));
        };
        if version != VERSION {
            let detail = format!("the relay speaks version {VERSION}, not {version}");
            return Err(close(CloseReason::UnsupportedVersion, detail).into());
        }
        let (grant, stamp) =
            tokens.check(token).map_err(|error| close(CloseReason::BadToken, error))?;
        let player = self.hold.authenticated();
        let place = places.clone().try_acquire_owned().map_err(|_| {
            let limit = runtime.limits().connections;
            close(
                CloseReason::Overloaded,
                format!("the relay has its {limit} connections {}", Limit::CONNECTIONS),
            )
        })?;
        self.link.agree(capabilities);
        let joined = runtime.join(&grant.world, grant.viewer, stamp, self.link.clone()).await;
        Ok((joined.inspect_err(|close| self.count_unread_activity(close))?, place, player))
    }

    async fn receive(
        &self,
        inbound: &mut (impl Stream<Item = Inbound> + Unpin),
        member: &SessionHandle,
    ) -> Result<Infallible, End> {
        let mut chatter = RateLimiter::new(self.shared.runtime.limits().inputs_per_second);
        let mut inputs = Inputs::new(self, member);
        loop {
            let message = next_message(inbound, &mut chatter, Some(&mut inputs)).await?;
            match ClientMessage::decode(&message).map_err(protocol_error)? {
                ClientMessage::Hello { .. } => return Err(protocol_error("a second hello")),
                ClientMessage::Ack { sequence } => {
                    match self.link.with_flow(|flow| flow.on_ack(sequence, now())) {
                        Acked::Progress => {}
                        Acked::NothingNew => chatter.take_chatter()?,
                        Acked::NeverSent => {
                            let detail = format!("an ack of frame {sequence}, which was not sent");
                            return Err(protocol_error(detail));
                        }
                    }
                }
                ClientMessage::Ping { number } => {
                    chatter.take_chatter()?;
                    self.link.send_pong(Pong { number });
                }
                ClientMessage::Input { sequence, render_time_micros, data } => {
                    inputs.take_in_order(Input { sequence, render_time_micros, data })?;
                }
            }
        }
    }

    /// Unless it names another limit, a world gives these two reasons only when its publisher has
    /// left too much unread.
    fn count_unread_activity(&self, close: &Close) {
        let is_full = matches!(close.reason, CloseReason::Overloaded | CloseReason::InputOverflow);
        if is_full && Limit::named_by(&close.detail).is_none() {
            self.shared.runtime.telemetry().limit_hit(Limit::ACTIVITY_BYTES);
        }
    }

    /// Wakes once per timeout rather than moving a timer for each frame.
    async fn stalled(&self) -> Close {
        let limit = self.shared.runtime.timeouts().stall;
        loop {
            let since = self.link.with_flow(|flow| flow.stalled_since());
            let stalled = since.map_or(Duration::ZERO, |since| now().saturating_sub(since));
            if stalled >= limit {
                return close(CloseReason::TooSlow, format!("no frame was taken for {limit:?}"));
            }
            sleep(limit - stalled).await;
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.link.end(None);
        let reason = self.link.close_reason().map_or(CLIENT_LEFT, CloseReason::name);
        self.shared.runtime.telemetry().closed(reason);
    }
}

async fn next_message(
    inbound: &mut (impl Stream<Item = Inbound> + Unpin),
    chatter: &mut RateLimiter,
    mut inputs: Option<&mut Inputs<'_>>,
) -> Result<Bytes, End> {
    loop {
        match inbound.next().await.ok_or(End::ClientLeft)? {
            Inbound::Message(message) => return Ok(message),
            Inbound::Datagram(datagram) => match &mut inputs {
                Some(inputs) => inputs.take_datagram(&datagram)?,
                None => chatter.take_chatter()?,
            },
            Inbound::Chatter => chatter.take_chatter()?,
            Inbound::Violation(detail) => return Err(protocol_error(detail)),
        }
    }
}
