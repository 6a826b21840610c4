//! Who may use the control and admin ports.

use std::time::Duration;

use serde_json::Value;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;

use crate::fixture::*;

async fn guarded(configure: impl FnOnce(&mut Config)) -> Relay {
    let mut relay = Relay::with(|config| {
        config.control_credential = Some(Secret::text(CONTROL));
        config.admin_credential = Some(Secret::text(ADMIN));
        config.metrics_credential = Some(Secret::text(METRICS));
        configure(config);
    })
    .await;
    relay.credential = Some(CONTROL.into());
    relay
}

async fn delete_healthy(relay: &Relay, credential: Option<&str>) -> Result<(), tonic::Status> {
    let request = DeleteWorldRequest { world: Bystander::WORLD.into() };
    relay.rpc().delete_world(authorized(request, credential)).await.map(drop)
}

#[tokio::test]
async fn the_control_port_takes_its_own_credential_and_not_a_viewers_token() {
    let relay = guarded(|_| {}).await;
    let mut healthy = Bystander::on(&relay).await;
    let (token, longer) = (relay.token(Bystander::WORLD, 1).await, format!("{CONTROL}x"));
    let wrong = [&token, "", &CONTROL[..16], &longer, ADMIN, METRICS].map(Some);
    for credential in wrong.into_iter().chain([None]) {
        assert_refused(delete_healthy(&relay, credential).await, Code::Unauthenticated, &[]);
        let open = futures_util::stream::iter([open_request(world(Bystander::WORLD))]);
        let published = relay.rpc().publish(authorized(open, credential)).await;
        assert_refused(published, Code::Unauthenticated, &["authorization"]);
        healthy.check().await;
    }
    let scrape = ask(relay.admin, "GET /metrics", &[&bearer(METRICS)]).await.text;
    assert!(scrape.contains("viewcast_requests_denied_total{port=\"control\"} 14\n"), "{scrape}");
    // A credential is not a token either.
    assert_eq!(relay.refusal("ws", CONTROL).await.reason, CloseReason::BadToken);
    delete_healthy(&relay, Some(CONTROL)).await.unwrap();
}

#[tokio::test]
async fn a_health_check_needs_no_credential_but_watching_and_reflection_do() {
    let relay = guarded(|_| {}).await;
    let mut health = HealthClient::new(relay.channel.clone());
    health.check(HealthCheckRequest::default()).await.unwrap();
    assert_refused(health.watch(HealthCheckRequest::default()).await, Code::Unauthenticated, &[]);
    let mut reflection = ServerReflectionClient::new(relay.channel.clone());
    let mut reflect = async |credential| {
        let request = authorized(futures_util::stream::empty(), credential);
        reflection.server_reflection_info(request).await
    };
    assert_refused(reflect(None).await, Code::Unauthenticated, &[]);
    reflect(Some(CONTROL)).await.unwrap();
}

#[tokio::test]
async fn each_credential_opens_its_own_part_of_the_admin_port() {
    let relay = guarded(|_| {}).await;
    let token = relay.token(WORLD, 1).await;
    let offers = [
        "X-Nothing: at all".into(),
        bearer(&token),
        bearer(CONTROL),
        bearer(METRICS),
        bearer(ADMIN),
    ];
    // 0 stands for any answer from behind the guard.
    let cases = [
        ("GET /healthz", [200; 5]),
        ("GET /readyz", [200; 5]),
        ("GET /", [0; 5]),
        ("GET /assets/any.js", [0; 5]),
        ("GET /assets/../v1/worlds", [404; 5]),
        ("GET /metrics", [401, 401, 401, 200, 200]),
        ("GET /v1/worlds", [401, 401, 401, 403, 0]),
        ("DELETE /v1/worlds/town", [401, 401, 401, 403, 0]),
        ("GET //v1/worlds", [401, 401, 401, 403, 404]),
        ("GET /healthz/../v1/worlds", [401, 401, 401, 403, 404]),
    ];
    for (request, statuses) in cases {
        for (offer, expected) in offers.iter().zip(statuses) {
            let Reply { status, head, text } =
                ask(relay.admin, request, &["Host: relay.test", offer]).await;
            let is_denied = [401, 403].contains(&status);
            assert!(
                status == expected || (expected == 0 && !is_denied),
                "{request}, {offer}: {text}"
            );
            assert_eq!(head.contains("www-authenticate: Bearer"), status == 401);
            if is_denied {
                let body: Value = serde_json::from_str(&text).unwrap();
                let code = if status == 401 { "unauthenticated" } else { "permission_denied" };
                assert!(body["error"]["code"] == code && body["error"]["message"].is_string());
            }
        }
    }
    for (scheme, status) in [("bearer ", 200), ("Basic", 401)] {
        let header = format!("authorization: {scheme} {ADMIN}");
        assert_eq!(ask(relay.admin, "GET /metrics", &[&header]).await.status, status);
    }
}

#[tokio::test]
async fn with_only_a_metrics_credential_the_api_is_closed() {
    let relay = guarded(|config| config.admin_credential = None).await;
    assert_eq!(ask(relay.admin, "GET /v1/worlds", &[]).await.status, 401);
    assert_eq!(ask(relay.admin, "GET /v1/worlds", &[&bearer(METRICS)]).await.status, 403);
}

#[tokio::test]
async fn without_credentials_a_web_page_cannot_use_the_admin_port() {
    let relay = Relay::start().await;
    let cases: [(&[&str], u16); 12] = [
        (&["Host: localhost:7402"], 200),
        (&["Host: LOCALHOST"], 200),
        (&["Host: 10.1.2.3:7402"], 200),
        (&["Host: [::1]:7402", "Origin: http://[::1]:7402"], 200),
        (&["Host: localhost:9000", "Origin: http://localhost:9000"], 200),
        (&["Host: page.test:7402"], 403),
        (&["Host: page.test:7402", "Origin: http://page.test:7402"], 403),
        (&["Host: localhost.page.test"], 403),
        (&["Host: 127.0.0.1.page.test"], 403),
        (&["Host: localhost:7402", "Origin: http://page.test"], 403),
        (&["Host: localhost:7402", "Origin: http://localhost:8080"], 403),
        (&["Host: localhost:7402", "Origin: null"], 403),
    ];
    for (headers, status) in cases {
        assert_eq!(ask(relay.admin, "GET /metrics", headers).await.status, status, "{headers:?}");
        let deleted = ask(relay.admin, "DELETE /v1/worlds/town", headers).await;
        assert_eq!(deleted.status == 403, status == 403, "{headers:?}");
        assert_eq!(ask(relay.admin, "GET /readyz", headers).await.status, 200);
    }
    assert_eq!(relay.metric("requests_denied_total{port=\"admin\"}").await, 14.0);
}

#[tokio::test]
async fn without_credentials_a_web_page_cannot_use_the_control_port() {
    let relay = Relay::start().await;
    let mut healthy = Bystander::on(&relay).await;
    let mut request = tonic::Request::new(DeleteWorldRequest { world: Bystander::WORLD.into() });
    request.metadata_mut().insert("origin", "http://page.test".parse().unwrap());
    assert_refused(relay.rpc().delete_world(request).await, Code::PermissionDenied, &["web page"]);
    healthy.check().await;
}

#[tokio::test]
async fn a_credential_is_rotated_under_a_running_game_and_a_bad_file_changes_nothing() {
    const NEXT: &str = "the-next-credential-for-the-game";
    let folder = Folder::new();
    let mut relay = Relay::with(|config| {
        config.control_credential = Some(Secret::file(folder.write("control", CONTROL)));
        config.timeouts.reload = Duration::from_millis(10);
    })
    .await;
    relay.credential = Some(CONTROL.into());
    let mut healthy = Bystander::on(&relay).await;
    let steps = [
        (format!("\u{feff}# since May\r\n{CONTROL}\r\n\r\n{NEXT} \r\n"), "ok", 1.0, [true, true]),
        (format!("{NEXT}\nshort"), "failed", 1.0, [true, true]),
        (String::new(), "failed", 2.0, [true, true]),
        (NEXT.to_owned(), "ok", 2.0, [false, true]),
    ];
    for (text, result, count, accepted) in steps {
        folder.write("control", text);
        relay.metric_becomes(&format!("reloads_total{{result=\"{result}\"}}"), count).await;
        relay.metric_becomes("reload_failing", f64::from(result == "failed")).await;
        for (credential, accepted) in [CONTROL, NEXT].into_iter().zip(accepted) {
            let request = IssueTokenRequest { world: WORLD.into(), ..Default::default() };
            let issued = relay.rpc().issue_token(authorized(request, Some(credential))).await;
            assert_eq!(issued.is_ok(), accepted, "{credential}");
        }
        healthy.check().await;
    }
}

#[tokio::test]
async fn only_a_credential_keeps_a_socket_open() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let relay = guarded(|config| config.timeouts.handshake = SHORT * 5).await;
    let mut healthy = Bystander::on(&relay).await;
    for port in [relay.control, relay.admin] {
        let mut socket = tokio::net::TcpStream::connect(port).await.unwrap();
        until(async || {
            let _ = socket.write_all(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n").await;
            socket.read(&mut [0; 1024]).await.unwrap_or(0) == 0
        })
        .await;
    }
    healthy.check().await;
}
