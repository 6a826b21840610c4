//! TLS on every port, and the change of a certificate.

use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use viewcast::Port;
use viewcast_client::ClientOptions;

use crate::fixture::*;

const EXPIRY: &str = "tls_certificate_expiry_timestamp_seconds";
/// The starts of the years 2100 and 2200.
const UNIX_TIMES: [f64; 2] = [4_102_444_800.0, 7_258_118_400.0];

struct Secured {
    relay: Relay,
    authority: Authority,
    folder: Folder,
}

impl Secured {
    async fn with(configure: impl FnOnce(&mut Config)) -> Self {
        let (authority, folder) = (Authority::new("first"), Folder::new());
        let [certificate, key] = authority.issue(2100);
        let relay = Relay::with(|config| {
            config.tls.cert_file = Some(folder.write("cert", certificate));
            config.tls.key_file = Some(folder.write("key", key));
            config.tls.ports = vec![Port::Clients];
            config.timeouts.reload = Duration::from_millis(10);
            configure(config);
        })
        .await;
        Self { relay, authority, folder }
    }

    async fn join(
        &self,
        scheme: &str,
        viewer: u64,
        options: &ClientOptions,
    ) -> Result<Connection, String> {
        let url = format!("{scheme}://{}", self.relay.clients);
        let token = self.relay.token(Bystander::WORLD, viewer).await;
        Connection::connect_with(&url, &token, options).await.map_err(|error| error.to_string())
    }

    async fn healthy(&self) -> Bystander {
        let game = self.relay.try_open(world(Bystander::WORLD)).await.unwrap();
        let options = self.authority.options();
        let first = self.join("wss", 1, &options).await.unwrap();
        Bystander::with(game, vec![first, self.join("grpcs", 2, &options).await.unwrap()]).await
    }
}

#[tokio::test]
async fn every_port_speaks_it_and_negotiates_either_version_of_http() {
    let mut secured = Secured::with(|config| config.tls.ports = Config::default().tls.ports).await;
    let Secured { relay, authority, .. } = &mut secured;
    for port in [relay.control, relay.clients, relay.admin] {
        for protocol in ["h2", "http/1.1"] {
            let socket = authority.dial(port, protocol).await.unwrap();
            assert_eq!(socket.get_ref().1.alpn_protocol(), Some(protocol.as_bytes()));
        }
        let plain = ask(port, "GET /readyz", &[]).await;
        assert!(plain.status == 426 && plain.text.ends_with("speaks TLS.\n"), "{}", plain.text);
    }
    let socket = authority.dial(relay.admin, "http/1.1").await.unwrap();
    assert_eq!(ask_on(socket, "GET /readyz", &[], "").await.status, 200);

    let mut socket = Some(authority.dial(relay.control, "h2").await.map(TokioIo::new));
    let connector = tower::service_fn(move |_| std::future::ready(socket.take().unwrap()));
    relay.channel = endpoint(relay.control).connect_with_connector_lazy(connector);
    secured.healthy().await.check().await;
}

#[tokio::test]
async fn a_client_says_why_it_cannot_connect() {
    let secured = Secured::with(|_| {}).await;
    let mut healthy = secured.healthy().await;
    let mut garbled = ClientOptions::default();
    garbled.ca_pem = Some(b"not PEM".into());
    let cases = [
        ("wss", ClientOptions::default(), "UnknownIssuer"),
        ("grpcs", Authority::new("other").options(), "UnknownIssuer"),
        ("wss", garbled, "no certificate"),
        ("ws", ClientOptions::default(), "use wss://"),
    ];
    for (scheme, options, cause) in cases {
        let error = secured.join(scheme, 3, &options).await.unwrap_err();
        assert!(error.contains(cause), "{scheme}: {error}");
    }
    secured.relay.metric_becomes("tls_handshake_failures_total{port=\"clients\"}", 3.0).await;

    let misnamed = format!("wss://localhost:{}", secured.relay.clients.port());
    let plain = format!("wss://{}", secured.relay.admin);
    for (url, cause) in [(misnamed, "not valid for name"), (plain, "does not speak TLS")] {
        let error = Connection::connect_with(&url, "", &secured.authority.options()).await;
        assert!(error.as_ref().unwrap_err().to_string().contains(cause), "{error:?}");
    }
    healthy.check().await;
}

#[tokio::test]
async fn a_handshake_that_stops_half_way_is_dropped() {
    let secured = Secured::with(|config| config.timeouts.handshake = SHORT * 5).await;
    let mut healthy = secured.healthy().await;
    let mut socket = tokio::net::TcpStream::connect(secured.relay.clients).await.unwrap();
    socket.write_all(b"\x16\x03\x01").await.unwrap();
    assert_eq!(soon(socket.read(&mut [0])).await.unwrap_or(0), 0);
    secured.relay.metric_becomes("limit_hits_total{limit=\"handshake\"}", 1.0).await;
    healthy.check().await;
}

#[tokio::test]
async fn a_new_certificate_is_taken_up_only_once_it_is_good_and_drops_nobody() {
    let secured = Secured::with(|_| {}).await;
    let (relay, folder) = (&secured.relay, &secured.folder);
    let mut healthy = secured.healthy().await;
    let next = Authority::new("next");
    let ([certificate, key], [expired, its_key]) = (next.issue(2200), next.issue(2001));
    let bad = [
        ("cert", certificate.as_str()),
        ("cert", &certificate[..200]),
        ("cert", &expired),
        ("key", &its_key),
        ("key", &key),
    ];
    for (count, (name, text)) in (1..).zip(bad) {
        folder.write(name, text);
        relay.metric_becomes("reloads_total{result=\"failed\"}", count.into()).await;
        secured.authority.dial(relay.clients, "h2").await.unwrap();
        assert_eq!(relay.metric(EXPIRY).await, UNIX_TIMES[0]);
    }
    relay.metric_becomes("reload_failing", 1.0).await;

    folder.write("cert", certificate.replace('\n', "\r\n"));
    relay.metric_becomes(EXPIRY, UNIX_TIMES[1]).await;
    relay.metric_becomes("reload_failing", 0.0).await;
    next.dial(relay.clients, "h2").await.unwrap();
    secured.authority.dial(relay.clients, "h2").await.unwrap_err();
    healthy.check().await;
}

#[tokio::test]
async fn a_websocket_whose_socket_fills_up_loses_nothing_and_hears_its_close() {
    const LAST: u64 = 60;
    let mut secured = Secured::with(|config| {
        // These limits let the socket fill before the acks hold anything back.
        config.timeouts.ack_margin = SHORT * 1000;
        config.limits.in_flight_bytes = usize::MAX;
    })
    .await;
    let mut game = secured.relay.try_open(world(Bystander::WORLD)).await.unwrap();
    game.apply(scene(1, [at(2, 0.0)])).await;
    let mut client = secured.join("wss", 1, &secured.authority.options()).await.unwrap();
    for number in 2..=LAST {
        let block = |entity: EntityUpdate, id| entity.block(id, [number as u8; 60_000]);
        game.apply(tick(number, [(0..8).fold(at(1, 0.0), block), at(2, 0.0).event(7)])).await;
    }
    assert!(secured.relay.metric("unwritten_bytes").await > 0.0, "the socket did not fill");
    let changes = reach(&mut client, LAST).await;
    let events = changes.iter().filter(|change| matches!(change, Change::Event { .. }));
    assert_eq!(events.count() as u64, LAST - 1);
    let blocks = &client.replica().get(1).unwrap().blocks;
    assert!(blocks.len() == 8 && blocks.values().all(|block| *block == [LAST as u8; 60_000]));
    let (_, close) = tokio::join!(secured.relay.shut_down(), closed(&mut client));
    assert_eq!(close.reason, CloseReason::ShuttingDown);
}

#[tokio::test]
async fn load_reaches_a_relay_with_tls_and_credentials() {
    let Secured { relay, authority, folder } = Secured::with(|config| {
        config.tls.ports = Config::default().tls.ports;
        config.control_credential = Some(Secret::text(CONTROL));
        config.metrics_credential = Some(Secret::text(METRICS));
    })
    .await;
    let Relay { control, clients, admin, .. } = &relay;
    for transport in ["ws", "grpc"] {
        let mut load = tokio::process::Command::new(program());
        let options = format!(
            "load --workload arenas --viewers 10 --seconds 1 --json --transport {transport} \
             --control {control} --clients {clients} --admin {admin}"
        );
        load.args(options.split(' ')).kill_on_drop(true);
        load.arg("--ca-file").arg(folder.write("ca", authority.pem()));
        load.arg("--control-credential-file").arg(folder.write("control", CONTROL));
        load.arg("--metrics-credential-file").arg(folder.write("metrics", METRICS));
        let output = soon(load.output()).await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(report["frames_checked"].as_u64() > Some(0) && report["visible_pairs"].is_number());
    }
}
