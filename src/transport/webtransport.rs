//! `/v1/watch` over WebTransport: the protocol's messages on one stream, and datagrams beside it.

mod endpoint;
mod output;
mod tasks;

use std::future::ready;

use futures_util::stream::{self, PollNext, Stream};
use futures_util::{StreamExt, future::poll_fn};
use tokio_util::sync::CancellationToken;
use viewcast_webtransport::{Datagrams, Lifeline, Messages, ReadError, Session};

use crate::net::SocketGuard;
use crate::session::{Connections, Inbound};
pub(crate) use endpoint::Endpoint;
use output::{DatagramOutput, Output};

/// The session ends when the client does, or when it has had its time to read the close.
async fn serve(session: Session, hold: SocketGuard, connections: &Connections) {
    let Session { send, messages, datagrams, mut lifeline } = session;
    let output = Output::new(send);
    let (connection, mut outbox) = connections.accept(hold, Some(Box::new(output.clone())));
    if let Some(lane) = DatagramOutput::new(datagrams.clone()) {
        connection.offer_datagrams(Box::new(lane));
    }
    // Messages first, so that the inputs before a goodbye are not lost.
    let others = stream::select(read_datagrams(&datagrams), read_request(&mut lifeline));
    let first = |(): &mut ()| PollNext::Left;
    let read = stream::select_with_strategy(read_messages(messages, connections), others, first);
    let gone = CancellationToken::new();
    let inbound = read.scan((), |(), inbound| {
        if inbound.is_none() {
            gone.cancel();
        }
        ready(inbound)
    });
    tokio::select! {
        biased;
        () = connection.run(inbound) => {}
        () = gone.cancelled() => {}
        Err(_) = poll_fn(|cx| output.poll_write(cx, &mut outbox)) => {}
    }
}

// Each of these yields `None` once the client has gone.

fn read_messages(messages: Messages, shared: &Connections) -> impl Stream<Item = Option<Inbound>> {
    stream::unfold((messages, false), move |(mut messages, is_refused)| async move {
        let inbound = if is_refused {
            messages.skip().await.then_some(Inbound::Chatter)
        } else {
            match messages.next(shared.message_bytes()).await {
                Ok(message) => message.map(Inbound::Message),
                Err(ReadError::TooLarge) => Some(shared.oversized()),
                Err(ReadError::Lost(_)) => None,
            }
        };
        let is_refused = is_refused || matches!(inbound, Some(Inbound::Violation(_)));
        Some((inbound, (messages, is_refused)))
    })
}

fn read_datagrams(datagrams: &Datagrams) -> impl Stream<Item = Option<Inbound>> {
    stream::unfold(datagrams, |datagrams| async move {
        let received = datagrams.receive().await.ok();
        Some((received.map(|ours| ours.map_or(Inbound::Chatter, Inbound::Datagram)), datagrams))
    })
}

fn read_request(lifeline: &mut Lifeline) -> impl Stream<Item = Option<Inbound>> {
    stream::unfold(lifeline, |lifeline| async move {
        Some((lifeline.skip().await.then_some(Inbound::Chatter), lifeline))
    })
}
