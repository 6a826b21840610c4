//! Certificates, and what the SDK does when WebTransport does not get through.

use std::{future::ready, net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, response::Redirect};
use quinn::crypto::rustls::QuicServerConfig;
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::net::TcpListener;
use viewcast::Port;
use viewcast_client::{Client, ClientOptions, Fallback, Notice, Token, Transport};
use viewcast_webtransport::{ALPN, Pins, Session};

use super::path::{Conditions, Path};
use crate::fixture::*;

async fn transport(url: &str, token: &str, options: &ClientOptions) -> Result<Transport, String> {
    let connection = Connection::connect_with(url, token, options).await;
    connection.map(|connection| connection.transport()).map_err(|error| error.to_string())
}

#[tokio::test]
async fn with_the_setting_off_clients_use_websocket() {
    let relay = Relay::with(|config| config.webtransport = false).await;
    let _game = relay.open().await;
    let (url, token) = (format!("https://{}", relay.clients), relay.token(WORLD, 1).await);
    assert_eq!(transport(&url, &token, &Default::default()).await, Ok(Transport::WebSocket));
    assert_eq!(relay.metric("webtransport_sessions_total").await, 0.0);
}

#[tokio::test]
async fn blocked_udp_leads_to_the_named_fallback_or_to_both_causes() {
    let relay = Relay::start().await;
    let _game = relay.open().await;
    let blocked = Path::to(relay.clients, Conditions { loss: 1.0, ..Default::default() }).await;
    let (url, token) = (format!("https://{}", blocked.address), relay.token(WORLD, 1).await);
    let outcome = async |fallback: String| {
        let mut options = ClientOptions::default();
        options.fallback = Fallback::Url(fallback);
        transport(&url, &token, &options).await
    };
    let (good, wrong_port, not_websocket) = tokio::join!(
        outcome(format!("ws://{}", relay.clients)),
        outcome(format!("ws://{}", relay.admin)),
        outcome(format!("grpc://{}", relay.clients)),
    );
    assert_eq!(good, Ok(Transport::WebSocket));
    let error = wrong_port.unwrap_err();
    assert!(error.contains("no answer over UDP") && error.contains("HTTP 404"), "{error}");
    assert!(not_websocket.unwrap_err().contains("must be ws://"));
}

#[tokio::test]
async fn a_slow_handshake_still_wins_when_the_fallback_fails() {
    let relay = Relay::start().await;
    let _game = relay.open().await;
    // Two round trips outlast the head start.
    let far = Conditions { delay: Duration::from_millis(550), ..Default::default() };
    let path = Path::to(relay.clients, far).await;
    let (url, token) = (format!("https://{}", path.address), relay.token(WORLD, 1).await);
    let mut options = ClientOptions::default();
    options.fallback = Fallback::Url(format!("ws://{}", relay.admin));
    assert_eq!(transport(&url, &token, &options).await, Ok(Transport::WebTransport));
}

#[tokio::test]
async fn a_token_that_pins_another_certificate_is_replaced_if_it_can_be() {
    let (relay, before_restart) = (Relay::start().await, Relay::start().await);
    let _game = relay.open().await;
    let (fresh, stale) = (relay.token(WORLD, 1).await, before_restart.token(WORLD, 1).await);
    let start = |token: Token| {
        Client::connect_with(&format!("https://{}", relay.clients), token, &no_fallback()).unwrap()
    };
    let mut tokens = vec![fresh, stale.clone()];
    let mut renewing = start(Token::fetch(move || ready(Ok(tokens.pop().unwrap()))));
    until(async || {
        renewing.update(0.01, |_| {});
        renewing.transport() == Some(Transport::WebTransport)
    })
    .await;

    let (mut fixed, mut causes) = (start(stale.into()), Vec::new());
    until(async || {
        fixed.update(0.01, |notice| {
            if let Notice::Disconnected { error, retry_in: Some(_), .. } = notice {
                causes.push(error.to_string());
            }
        });
        causes.len() >= 2
    })
    .await;
    assert!(causes.iter().all(|cause| cause.contains("that the token names")), "{causes:?}");
}

#[tokio::test]
async fn a_relays_own_certificate_is_taken_only_from_the_token_that_names_it() {
    let (relay, same_key) = (Relay::start().await, Relay::start().await);
    let _game = relay.open().await;
    let (url, token) = (format!("https://{}", relay.clients), same_key.token(WORLD, 1).await);
    let error = transport(&url, &token, &no_fallback()).await.unwrap_err();
    assert!(error.contains("not one that the token names"), "{error}");
    relay.metric_becomes("tls_handshake_failures_total{port=\"clients\"}", 1.0).await;
    assert_eq!(transport(&url, &token, &Default::default()).await, Ok(Transport::WebSocket));

    let by_name = format!("https://localhost:{}", relay.clients.port());
    let own = relay.token(WORLD, 1).await;
    assert_eq!(transport(&by_name, &own, &no_fallback()).await, Ok(Transport::WebTransport));
    let error = transport(&format!("{url}/other"), &own, &no_fallback()).await.unwrap_err();
    assert!(error.contains("404"), "{error}");
}

#[tokio::test]
async fn a_configured_certificate_is_used_and_followed_and_the_fallback_has_tls() {
    let (old, new, folder) = (Authority::new("old"), Authority::new("new"), Folder::new());
    let install = |authority: &Authority| {
        let [certificate, key] = authority.issue(2100);
        (Some(folder.write("cert", certificate)), Some(folder.write("key", key)))
    };
    let relay = Relay::with(|config| {
        (config.tls.cert_file, config.tls.key_file) = install(&old);
        config.tls.ports = vec![Port::Clients];
        config.timeouts.reload = Duration::from_millis(10);
    })
    .await;
    let _game = relay.open().await;
    let (url, token) = (format!("https://{}", relay.clients), relay.token(WORLD, 1).await);
    assert!(Pins::of_token(&token).is_none());
    let trusting = async |authority: &Authority| {
        let mut options = authority.options();
        options.fallback = Fallback::Off;
        transport(&url, &token, &options).await
    };
    assert_eq!(trusting(&old).await, Ok(Transport::WebTransport));
    assert!(trusting(&new).await.unwrap_err().contains("UnknownIssuer"));
    install(&new);
    until(async || trusting(&new).await.is_ok()).await;

    let tcp_only = Relay::with(|config| {
        (config.tls.cert_file, config.tls.key_file) = install(&new);
        config.tls.ports = vec![Port::Clients];
        config.webtransport = false;
    })
    .await;
    let _game = tcp_only.open().await;
    let url = format!("https://{}", tcp_only.clients);
    assert_eq!(transport(&url, &token, &new.options()).await, Ok(Transport::WebSocket));
}

/// On Unix, 0.0.0.0 leads to this machine without being a loopback address.
#[cfg(unix)]
#[tokio::test]
async fn off_loopback_the_fallback_is_plain_only_if_it_is_named() {
    let relay = Relay::with(|config| config.webtransport = false).await;
    let _game = relay.open().await;
    let address = format!("0.0.0.0:{}", relay.clients.port());
    // Only a relay with WebTransport pins a certificate.
    let token = Relay::start().await.token(WORLD, 1).await;
    let url = format!("https://{address}");
    let error = transport(&url, &token, &Default::default()).await.unwrap_err();
    assert!(error.contains(&format!("wss://{address}/: the port does not speak TLS")), "{error}");
    assert!(error.contains("give the relay a certificate, or name a ws:// URL"), "{error}");

    let mut options = ClientOptions::default();
    options.fallback = Fallback::Url(format!("ws://{address}"));
    assert_eq!(transport(&url, &token, &options).await, Ok(Transport::WebSocket));
}

#[tokio::test]
async fn a_token_with_pins_gets_through_a_port_that_has_tls_and_no_udp() {
    let (authority, folder, development) =
        (Authority::new("ours"), Folder::new(), Relay::start().await);
    let relay = Relay::with(|config| {
        let [certificate, key] = authority.issue(2100);
        config.tls.cert_file = Some(folder.write("cert", certificate));
        config.tls.key_file = Some(folder.write("key", key));
        config.tls.ports = vec![Port::Clients];
        config.webtransport = false;
    })
    .await;
    let _game = relay.open().await;
    let (url, token) = (format!("https://{}", relay.clients), development.token(WORLD, 1).await);
    assert!(Pins::of_token(&token).is_some());
    assert_eq!(transport(&url, &token, &authority.options()).await, Ok(Transport::WebSocket));
}

#[tokio::test]
async fn the_fallback_follows_no_redirect() {
    let relay = Relay::start().await;
    let _game = relay.open().await;
    let redirect = Redirect::temporary(&format!("ws://{}/v1/watch", relay.clients));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(async || redirect)).into_future());
    let token = relay.token(WORLD, 1).await;
    let error = transport(&url, &token, &Default::default()).await.unwrap_err();
    assert!(error.contains("HTTP 307"), "{error}");
}

/// Opens WebTransport sessions, and then says nothing in them.
fn mute_relay(authority: &Authority) -> SocketAddr {
    let [certificate, key] = authority.issue(2100);
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "the relay uses ring too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let mut tls = tls.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    tls.alpn_protocols = vec![ALPN.into()];
    let crypto = Arc::new(QuicServerConfig::try_from(tls).unwrap());
    let config = quinn::ServerConfig::with_crypto(crypto);
    let endpoint = quinn::Endpoint::server(config, "127.0.0.1:0".parse().unwrap()).unwrap();
    let address = endpoint.local_addr().unwrap();
    tokio::spawn(async move {
        let mut sessions = Vec::new();
        while let Some(incoming) = endpoint.accept().await {
            sessions.push(Session::accept(incoming.await.unwrap(), "/v1/watch").await);
        }
    });
    address
}

#[tokio::test]
async fn a_session_that_brings_no_welcome_leads_to_the_fallback() {
    let (authority, folder) = (Authority::new("ours"), Folder::new());
    let relay = Relay::with(|config| {
        let [certificate, key] = authority.issue(2100);
        config.tls.cert_file = Some(folder.write("cert", certificate));
        config.tls.key_file = Some(folder.write("key", key));
        config.tls.ports = vec![Port::Clients];
    })
    .await;
    let _game = relay.open().await;
    let token = relay.token(WORLD, 1).await;
    let outcome = async |fallback| {
        let mut options = authority.options();
        options.fallback = fallback;
        soon(transport(&format!("https://{}", mute_relay(&authority)), &token, &options)).await
    };
    let (good, failing, off) = tokio::join!(
        outcome(Fallback::Url(format!("wss://{}", relay.clients))),
        outcome(Fallback::Url(format!("ws://{}", relay.admin))),
        outcome(Fallback::Off),
    );
    assert_eq!(good, Ok(Transport::WebSocket));
    for error in [failing.unwrap_err(), off.unwrap_err()] {
        assert!(error.contains("no welcome"), "{error}");
    }
}

#[tokio::test]
async fn a_path_that_drops_udp_after_the_welcome_gives_the_fallback_the_next_head_start() {
    let relay = Relay::start().await;
    let _game = relay.open().await;
    let path = Path::to(relay.clients, Conditions::default()).await;
    let (url, token) = (format!("https://{}", path.address), relay.token(WORLD, 1).await);
    let mut options = ClientOptions::default();
    options.fallback = Fallback::Url(format!("ws://{}", relay.clients));
    let mut client = Client::connect_with(&url, token, &options).unwrap();
    let mut next_transport = async || {
        let before = client.transport();
        until(async || {
            client.update(0.01, |_| {});
            client.transport() != before
        })
        .await;
        client.transport()
    };
    assert_eq!(next_transport().await, Some(Transport::WebTransport));
    path.set(Conditions { loss: 1.0, ..Default::default() });
    assert_eq!(next_transport().await, None);
    // The next handshake would get through, as the first did.
    path.set(Conditions::default());
    assert_eq!(next_transport().await, Some(Transport::WebSocket));
}
