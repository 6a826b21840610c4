//! The WebTransport transport: one stream and datagrams, or WebSocket if UDP does not get through.

use std::{collections::VecDeque, net::IpAddr};

use futures_util::{StreamExt, TryFutureExt, future::Either, stream};
use http::Uri;
use viewcast_webtransport::{Datagrams, Pins, ReadError, Session, Trust};
use viewcast_wire::framing;

use super::transport::{self, MAX_MESSAGE_BYTES, Opened, Transport};
use super::{ClientOptions, Error, Fallback, Lead, Outgoing};
use super::{error::root_cause, race::race, socket, websocket};

/// An input is in this many datagrams, so it is late only if all are lost.
const INPUT_COPIES: usize = 8;

const NO_CLEAR_TEXT: &str = " (the token is from a relay without a certificate, and the fallback \
    is plain only on loopback: give the relay a certificate, or name a ws:// URL to accept clear text)";

pub(super) async fn open(
    url: &str,
    uri: Uri,
    token: &str,
    options: &ClientOptions,
    lead: Lead,
    outgoing: Outgoing,
) -> Result<Opened, Error> {
    let pins = Pins::of_token(token);
    let fallback = fallback(&uri, pins.is_some(), &options.fallback)?;
    let needs_proxy =
        pins.is_some() && options.fallback == Fallback::SamePort && !is_loopback(&uri);
    let advice = if needs_proxy { NO_CLEAR_TEXT } else { "" };
    let failed = |cause| Error::unreachable(url, cause);
    let dialing = dial(&uri, pins, options);
    let Some(fallback) = fallback else {
        return dialing.await.map(|session| attach(session, outgoing)).map_err(failed);
    };
    let session = dialing.map_ok(Either::Left);
    let socket = websocket::dial(&fallback, options).map_ok(Either::Right);
    let raced = match lead {
        Lead::WebTransport => race(session, socket, "no answer over UDP").await,
        Lead::Fallback => race(socket, session, "no answer").await.map_err(|(tcp, udp)| (udp, tcp)),
    };
    // Only the winner gets the hello: a second would replace the first.
    match raced {
        Ok(Either::Left(session)) => Ok(attach(session, outgoing)),
        Ok(Either::Right(socket)) => Ok(websocket::attach(socket, outgoing)),
        Err((udp, tcp)) => Err(failed(format!("{udp}; and at {fallback}: {tcp}{advice}"))),
    }
}

/// A relay whose tokens have pins has no TLS on TCP. Off loopback only a proxy with TLS will do, or
/// anyone who can block UDP could read the token.
fn fallback(uri: &Uri, has_pins: bool, choice: &Fallback) -> Result<Option<Uri>, Error> {
    let url = match choice {
        Fallback::Off => return Ok(None),
        Fallback::Url(url) => url.clone(),
        Fallback::SamePort => {
            let (host, port) = (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(443));
            let path = uri.path_and_query().map_or("", |path| path.as_str());
            let scheme = if has_pins && is_loopback(uri) { "ws" } else { "wss" };
            format!("{scheme}://{host}:{port}{path}")
        }
    };
    let fallback = transport::parse(&url)?;
    if !matches!(fallback.scheme_str(), Some("ws" | "wss")) {
        return Err(Error::url(&url, "a fallback must be ws:// or wss://"));
    }
    Ok(Some(fallback))
}

/// No other name counts, because whoever answers DNS would decide.
fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

async fn dial(uri: &Uri, pins: Option<Pins>, options: &ClientOptions) -> Result<Session, String> {
    let trust = match pins {
        Some(pins) => Trust::Pins(pins),
        None => Trust::Roots(socket::roots(options)?),
    };
    Session::dial(&transport::watch_url(uri), trust).await.map_err(|error| root_cause(&*error))
}

fn attach(session: Session, mut outgoing: Outgoing) -> Opened {
    let Session { mut send, messages, datagrams, guard } = session;
    let incoming = stream::unfold((messages, guard), |(mut messages, guard)| async move {
        let message = match messages.next(MAX_MESSAGE_BYTES).await {
            Ok(message) => message.ok_or_else(Error::ended),
            Err(ReadError::TooLarge) => Err(Error::unexpected("a message that is too large")),
            Err(ReadError::Lost(error)) => Err(Error::lost(root_cause(&error))),
        };
        Some((message, (messages, guard)))
    });
    let received = stream::unfold(datagrams.clone(), |datagrams| async move {
        Some((stream::iter(datagrams.receive().await.ok()?), datagrams))
    });
    // Dropping the stream finishes it, which tells the relay that the client has left.
    let sending = async move {
        let mut framed = Vec::new();
        while let Some(message) = outgoing.next().await {
            framed.clear();
            framing::put_message(&mut framed, &[&message]);
            if send.write_all(&framed).await.is_err() {
                return;
            }
        }
    };
    let mut copies = InputCopies { datagrams, newest: VecDeque::new() };
    Opened {
        datagrams: Box::pin(received.flatten()),
        copy_input: Some(Box::new(move |input| copies.send(input))),
        ..Opened::new(Transport::WebTransport, Box::pin(incoming), Box::pin(sending))
    }
}

/// Sends each input ahead of the stream, with the ones before it.
struct InputCopies {
    datagrams: Datagrams,
    /// Oldest first, each after its length.
    newest: VecDeque<Vec<u8>>,
}

impl InputCopies {
    fn send(&mut self, input: &[u8]) {
        let mut framed = Vec::new();
        framing::put_message(&mut framed, &[input]);
        self.newest.push_back(framed);
        let room = self.datagrams.max_bytes().unwrap_or(0);
        while self.newest.len() > INPUT_COPIES
            || self.newest.iter().map(Vec::len).sum::<usize>() > room
        {
            self.newest.pop_front();
        }
        if !self.newest.is_empty() {
            self.datagrams.send(&self.newest.make_contiguous().concat());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fallback_is_plain_only_for_a_token_with_pins_on_loopback() {
        let chosen = |url: &str, has_pins| {
            let uri = url.parse().unwrap();
            fallback(&uri, has_pins, &Fallback::SamePort).unwrap().unwrap().to_string()
        };
        for host in ["localhost", "LOCALHOST", "127.0.0.1", "127.8.9.10", "[::1]"] {
            let url = format!("https://{host}:7401");
            assert_eq!(chosen(&url, true), format!("ws://{host}:7401/"));
            assert_eq!(chosen(&url, false), format!("wss://{host}:7401/"));
        }
        let names = ["relay.test", "localhost.relay.test", "127.0.0.1.relay.test", "notlocalhost"];
        for host in names.into_iter().chain(["192.168.0.127", "[fd00::1]"]) {
            assert_eq!(chosen(&format!("https://{host}"), true), format!("wss://{host}:443/"));
        }
        assert_eq!(chosen("https://localhost:1@relay.test", true), "wss://relay.test:443/");
    }
}
