//! One client's connection, the same on every transport: its hello, then its acks and inputs.
//!
//! A transport gives it a stream of whole messages, and writes whatever its [`Outbox`] yields.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use viewcast_proto::ViewerInput;
use viewcast_wire::{ClientMessage, Close, CloseReason, Pong, Retry, VERSION, framing};

use crate::auth::Tokens;
use crate::link::{Acked, DatagramLane, Flow, Link, Outbox, Shortcut, close, now};
use crate::listener::{Hold, Player};
use crate::runtime::{Member, Runtime};
use crate::telemetry::{CLIENT_LEFT, Limit};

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
    runtime: Arc<Runtime>,
    tokens: Arc<Tokens>,
    places: Arc<Semaphore>,
}

impl Connections {
    pub fn new(runtime: Arc<Runtime>, tokens: Arc<Tokens>) -> Self {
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

    pub fn accept(&self, hold: Hold, shortcut: Option<Box<dyn Shortcut>>) -> (Connection, Outbox) {
        let flow = Flow::new(self.runtime.limits(), self.runtime.timeouts(), now());
        let (link, outbox) = Link::new(flow, shortcut);
        (Connection { shared: self.clone(), link, hold }, outbox)
    }
}

pub(crate) struct Connection {
    shared: Connections,
    link: Arc<Link>,
    hold: Hold,
}

impl Connection {
    /// Before it runs. The hello decides whether they are used.
    pub fn offer_datagrams(&self, lane: Box<dyn DatagramLane>) {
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
    ) -> Result<(Member, OwnedSemaphorePermit, Player), End> {
        let Connections { runtime, tokens, places } = &self.shared;
        let deadline = runtime.timeouts().handshake;
        let mut chatter = Allowance::new(runtime.limits().inputs_per_second);
        let hello = tokio::select! {
            message = next_message(inbound, &mut chatter, |_, chatter| chatter.take_chatter()) => message?,
            () = sleep(deadline) => {
                let late = close(CloseReason::ProtocolError, format!("no hello in {deadline:?}"));
                // The network may be to blame.
                return Err(Close { retry: Retry::After(Duration::from_secs(1)), ..late }.into());
            }
            () = runtime.draining().cancelled() => return Err(Runtime::shutting_down().into()),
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
        let grant = tokens.check(token).map_err(|error| close(CloseReason::BadToken, error))?;
        let player = self.hold.authenticated();
        let place = places.clone().try_acquire_owned().map_err(|_| {
            let limit = runtime.limits().connections;
            close(
                CloseReason::Overloaded,
                format!("the relay has its {limit} connections {}", Limit::CONNECTIONS),
            )
        })?;
        self.link.agree(capabilities);
        let joined = runtime.join(&grant.world, grant.viewer, self.link.clone());
        Ok((joined.inspect_err(|close| self.count_unread_activity(close))?, place, player))
    }

    async fn receive(
        &self,
        inbound: &mut (impl Stream<Item = Inbound> + Unpin),
        member: &Member,
    ) -> Result<Infallible, End> {
        let rate = self.shared.runtime.limits().inputs_per_second;
        let (mut inputs, mut chatter) = (Allowance::new(rate), Allowance::new(rate));
        // A client sends one with each input, so the limit on inputs is met first.
        let mut datagrams = Allowance::new(rate.saturating_mul(2));
        let mut due_in_order = 1;
        loop {
            let take_datagram = |datagram: &[u8], _: &mut Allowance| {
                datagrams.take_chatter()?;
                self.take_datagram(datagram, member, &mut inputs)
            };
            let message = next_message(inbound, &mut chatter, take_datagram).await?;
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
                    if sequence != due_in_order {
                        let detail = format!("input {sequence} came when {due_in_order} was due");
                        return Err(protocol_error(detail));
                    }
                    due_in_order += 1;
                    self.take_input(sequence, render_time_micros, data, member, &mut inputs)?;
                }
            }
        }
    }

    fn take_datagram(
        &self,
        mut datagram: &[u8],
        member: &Member,
        inputs: &mut Allowance,
    ) -> Result<(), End> {
        while !datagram.is_empty() {
            let found = framing::first_message(datagram, datagram.len()).ok().flatten();
            let found = found.ok_or_else(|| protocol_error("a datagram ends inside a message"))?;
            let ClientMessage::Input { sequence, render_time_micros, data } =
                ClientMessage::decode(&datagram[found.clone()]).map_err(protocol_error)?
            else {
                return Err(protocol_error("a datagram has a message that is not an input"));
            };
            self.take_input(sequence, render_time_micros, data, member, inputs)?;
            datagram = &datagram[found.end..];
        }
        Ok(())
    }

    /// Forwards it if it is the next. With datagrams, it may also be a repeat, or early.
    fn take_input(
        &self,
        sequence: u64,
        render_time_micros: Option<u64>,
        data: &[u8],
        member: &Member,
        inputs: &mut Allowance,
    ) -> Result<(), End> {
        if sequence != self.link.inputs_received() + 1 {
            return Ok(());
        }
        self.check_input(data, inputs)?;
        // A slice would keep the transport's whole read buffer alive.
        let input =
            ViewerInput { sequence, render_time_micros, data: Bytes::copy_from_slice(data) };
        Ok(member.forward(input).inspect_err(|close| self.count_unread_activity(close))?)
    }

    /// A world gives these two reasons only when its publisher has left too much unread.
    fn count_unread_activity(&self, close: &Close) {
        if matches!(close.reason, CloseReason::Overloaded | CloseReason::InputOverflow) {
            self.shared.runtime.telemetry().limit_hit(Limit::ACTIVITY_BYTES);
        }
    }

    fn check_input(&self, data: &[u8], inputs: &mut Allowance) -> Result<(), End> {
        let limits = self.shared.runtime.limits();
        if data.len() > limits.input_bytes {
            let (len, limit) = (data.len(), limits.input_bytes);
            let key = Limit::INPUT_BYTES;
            return Err(protocol_error(format!(
                "an input has {len} bytes; the limit is {limit} {key}"
            )));
        }
        if !inputs.take(now()) {
            let (limit, key) = (limits.inputs_per_second, Limit::INPUTS_PER_SECOND);
            let detail = format!("more than {limit} inputs a second {key}");
            return Err(close(CloseReason::InputOverflow, detail).into());
        }
        Ok(())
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
    chatter: &mut Allowance,
    mut take_datagram: impl FnMut(&[u8], &mut Allowance) -> Result<(), End>,
) -> Result<Bytes, End> {
    loop {
        match inbound.next().await.ok_or(End::ClientLeft)? {
            Inbound::Message(message) => return Ok(message),
            Inbound::Datagram(datagram) => take_datagram(&datagram, chatter)?,
            Inbound::Chatter => chatter.take_chatter()?,
            Inbound::Violation(detail) => return Err(protocol_error(detail)),
        }
    }
}

/// A token bucket, one second deep.
struct Allowance {
    per_second: f64,
    left: f64,
    at: Duration,
}

impl Allowance {
    fn new(per_second: u32) -> Self {
        Self { per_second: per_second.into(), left: per_second.into(), at: Duration::ZERO }
    }

    fn take(&mut self, now: Duration) -> bool {
        let earned = now.saturating_sub(self.at).as_secs_f64() * self.per_second;
        (self.left, self.at) = ((self.left + earned).min(self.per_second), now);
        let allowed = self.left >= 1.0;
        self.left -= f64::from(allowed);
        allowed
    }

    /// Messages that achieve nothing are limited too, or they would be a free way to burn CPU.
    fn take_chatter(&mut self) -> Result<(), End> {
        if self.take(now()) {
            return Ok(());
        }
        let (limit, key) = (self.per_second, Limit::INPUTS_PER_SECOND);
        Err(protocol_error(format!(
            "more than {limit} pings, repeated acks or datagrams a second {key}"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_gives_its_burst_then_its_rate_and_saves_no_more() {
        let mut allowance = Allowance::new(256);
        let mut taken_at = |millis| {
            (0..1000).take_while(|_| allowance.take(Duration::from_millis(millis))).count()
        };
        assert_eq!([0, 0, 250, 60_000].map(&mut taken_at), [256, 0, 64, 256]);
    }
}
