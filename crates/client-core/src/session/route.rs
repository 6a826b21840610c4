//! Which transports a URL means, and where each one connects.

use std::net::IpAddr;

use http::Uri;

use crate::{Config, Error};

const EXPECTED: &str = "expected ws://HOST:PORT, or wss://, https://, grpc:// or grpcs://";
const NO_CLEAR_TEXT: &str = " (the token is from a relay without a certificate, and the fallback \
    is plain only on loopback: give the relay a certificate, or name a ws:// URL to accept clear text)";

/// What carries a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    WebSocket,
    Grpc,
    WebTransport,
}

/// Where to connect when WebTransport fails, or is not ready after 2 s.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// Use `wss://` at the same host and port. Only if the host is loopback is `ws://` tried too.
    #[default]
    SamePort,
    /// Use another `wss://` URL, or a `ws://` one, where the token and all else travel in clear text.
    Url(String),
    /// Do not fall back.
    Off,
}

/// A transport to open.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dial {
    pub transport: Transport,
    /// The address, which for WebSocket and WebTransport includes the path to request.
    pub uri: Uri,
    /// WebTransport trusts the certificates that this names. Only the session sends it.
    pub token: String,
}

/// A dial, and the words that go before and after the cause of its failure.
pub(super) struct Route {
    pub dial: Dial,
    /// The address to dial in place of this one, if it fails.
    pub spare: Option<Uri>,
    pub context: String,
    pub advice: &'static str,
}

impl Route {
    /// Turns to the spare address after a failure, and returns whether there is one.
    pub fn use_spare(&mut self, cause: &str) -> bool {
        let Some(uri) = self.spare.take() else { return false };
        self.context = format!("{}: {cause}; and at {uri}", self.context);
        self.dial.uri = with_watch_path(&uri);
        true
    }
}

/// Returns the URL's own route, and then its fallback if it has one.
pub(super) fn plan(config: &Config, token: &str) -> Result<Vec<Route>, Error> {
    let (url, has_pins) = (&config.url, (config.has_pins)(token));
    let (transport, uri) = parse(url)?;
    let dial = Dial { transport, uri: with_watch_path(&uri), token: token.into() };
    let context = format!("cannot connect to {url}");
    let mut routes = vec![Route { dial, spare: None, context, advice: "" }];
    let (host, port) = (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(443));
    let address = format!("{host}:{port}{}", uri.path_and_query().map_or("", |path| path.as_str()));
    let (plain, secure) = (format!("ws://{address}"), format!("wss://{address}"));
    let (first, spare, advice) = match &config.fallback {
        _ if transport != Transport::WebTransport => return Ok(routes),
        Fallback::Off => return Ok(routes),
        Fallback::Url(url) => (url.clone(), None, ""),
        // Off loopback only TLS will do, or anyone who can block UDP could read the token.
        Fallback::SamePort if !is_loopback(host) => {
            (secure, None, if has_pins { NO_CLEAR_TEXT } else { "" })
        }
        // A relay whose tokens have pins has no TLS on TCP, but a proxy before it may have.
        Fallback::SamePort if has_pins => (plain, Some(secure), ""),
        Fallback::SamePort => (secure, Some(plain), ""),
    };
    let uri = parse_fallback(&first)?;
    let spare = spare.as_deref().map(parse_fallback).transpose()?;
    let dial =
        Dial { transport: Transport::WebSocket, uri: with_watch_path(&uri), token: token.into() };
    routes.push(Route { dial, spare, context: format!("at {uri}"), advice });
    Ok(routes)
}

fn parse_fallback(url: &str) -> Result<Uri, Error> {
    match parse(url)? {
        (Transport::WebSocket, uri) => Ok(uri),
        _ => Err(Error::url(url, "a fallback must be ws:// or wss://")),
    }
}

pub(super) fn parse(url: &str) -> Result<(Transport, Uri), Error> {
    let uri: Uri = url.parse().map_err(|_| Error::url(url, EXPECTED))?;
    // `Uri` reads a port that is not a 16-bit number as none, which would mean port 80.
    let host_and_port = uri.authority().and_then(|a| a.as_str().rsplit('@').next());
    if uri.port().is_none() && host_and_port != uri.host() {
        return Err(Error::url(url, "the port must be a number up to 65535"));
    }
    match uri.scheme_str() {
        Some("ws" | "wss") => Ok((Transport::WebSocket, uri)),
        Some("grpc" | "grpcs" | "http") => Ok((Transport::Grpc, uri)),
        Some("https") => Ok((Transport::WebTransport, uri)),
        _ => Err(Error::url(url, EXPECTED)),
    }
}

/// A path of the caller's own is kept, for a relay behind a proxy.
fn with_watch_path(uri: &Uri) -> Uri {
    let mut parts = uri.clone().into_parts();
    if uri.path() == "/" {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        parts.path_and_query = format!("/v1/watch{query}").parse().ok();
    }
    Uri::from_parts(parts).unwrap_or_else(|_| uri.clone())
}

/// No name but `localhost` counts, because whoever answers DNS would decide.
fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
