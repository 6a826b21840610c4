use std::collections::BTreeSet;

use crate::fixture::{admin::*, *};

/// Each route of the OpenAPI document, as its method and path.
async fn routes(relay: &Relay) -> BTreeSet<(String, String)> {
    let document = get(relay, "/v1/openapi.json").await;
    let paths = document["paths"].as_object().unwrap().iter();
    paths
        .flat_map(|(path, item)| {
            item.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.clone()))
        })
        .collect()
}

fn in_town(path: &str) -> String {
    path.replace("{world}", WORLD).replace("{viewer}", "1").replace("{entity}", "1")
}

#[tokio::test]
async fn a_drain_sends_everyone_away_and_leaves_the_relay_up() {
    let mut relay = Relay::start().await;
    let mut game = town(&relay).await;
    let mut clients = [relay.join_at("ws", 1, 1).await, relay.join("http", 2).await];
    assert_eq!(relay.metric("ready").await, 1.0);
    for _ in 0..2 {
        assert_eq!(call(&relay, "POST", "/v1/drain").await.status, 204);
    }

    assert_refused(game.end().await, Code::Unavailable, &[]);
    assert_refused(relay.try_open(world("new")).await, Code::Unavailable, &[]);
    let token = relay.token(WORLD, 1).await;
    for (client, transport) in clients.iter_mut().zip(TRANSPORTS) {
        for close in [closed(client).await, relay.refusal(transport, &token).await] {
            assert_eq!(close.reason, CloseReason::ShuttingDown);
            assert!(matches!(close.retry, Retry::After(_)));
        }
    }
    assert_eq!(relay.get("/readyz").await, (503, "drained\n".into()));
    assert_eq!(relay.get("/healthz").await.0, 200);
    assert_eq!([relay.metric("ready").await, relay.metric("connections").await], [0.0; 2]);
    let mut health = tonic_health::pb::health_client::HealthClient::new(relay.channel.clone());
    let status = health.check(tonic_health::pb::HealthCheckRequest::default()).await.unwrap();
    assert_eq!(status.into_inner().status(), tonic_health::ServingStatus::NotServing.into());
    assert_eq!(get(&relay, "/v1/worlds").await["worlds"], json!([]));

    let of_worlds = routes(&relay).await.into_iter().filter(|(_, path)| path.contains("{world}"));
    for (method, path) in of_worlds {
        let reply = send(&relay, &method, &in_town(&path), "application/json", "{}").await;
        reply.assert_error(409, "failed_precondition", "drained");
    }
    relay.shut_down().await;
}

#[tokio::test]
async fn every_route_refuses_a_parameter_that_it_does_not_know() {
    let relay = Relay::start().await;
    let _game = town(&relay).await;
    for (method, path) in routes(&relay).await {
        let path = format!("{}?dry_run=true", in_town(&path));
        let reply = send(&relay, &method, &path, "application/json", "{}").await;
        reply.assert_error(400, "invalid_argument", "dry_run");
    }
    assert_eq!(get(&relay, TOWN).await["has_publisher"], true);
}

#[tokio::test]
async fn the_configuration_is_the_effective_one_without_its_key() {
    let relay = Relay::with(|config| config.limits.worlds = 77).await;
    let reply = call(&relay, "GET", "/v1/config").await;
    let config = reply.json(200);
    assert_eq!(config["limits"]["worlds"], 77);
    assert_eq!(config["admin"], relay.admin.to_string());
    assert!(!reply.text.contains("a key for tests"), "{config}");
}

#[tokio::test]
async fn the_documented_routes_are_those_of_the_openapi_document() {
    let rows = include_str!("../../../docs/admin.md").lines().filter_map(|row| {
        let (method, path) = row.strip_prefix("| `")?.split('`').next()?.split_once(" /")?;
        Some((method.to_owned(), format!("/{path}")))
    });
    assert_eq!(routes(&Relay::start().await).await, rows.collect());
}

/// A client that is generated from a closed schema would refuse a later release's answer.
#[tokio::test]
async fn requests_refuse_unknown_fields_and_responses_leave_room_for_them() {
    let document = get(&Relay::start().await, "/v1/openapi.json").await;
    for (name, schema) in document["components"]["schemas"].as_object().unwrap() {
        let is_request = name.ends_with("Patch");
        assert_eq!(schema["additionalProperties"] == false, is_request, "{name}");
        assert!(is_request || !schema.to_string().contains("Patch\""), "{name}");
    }
}

#[tokio::test]
async fn the_inspector_and_its_files_are_served_under_a_strict_policy() {
    let relay = Relay::start().await;
    let page = call(&relay, "GET", "/").await;
    assert!(page.head.contains("content-security-policy: default-src 'none'"), "{page:?}");
    assert!(!page.head.contains("unsafe") && page.head.contains("nosniff"), "{page:?}");
    let files: Vec<_> = page.text.split('"').filter(|word| word.starts_with("assets/")).collect();
    assert_eq!(files.len(), 3);
    for file in files {
        let reply = call(&relay, "GET", &format!("/{file}")).await;
        assert!(reply.status == 200 && !reply.text.is_empty(), "{file}");
    }
}
