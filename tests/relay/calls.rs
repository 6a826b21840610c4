//! The unary calls about a world, gRPC health and reflection.

use futures_util::{StreamExt, stream};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client};

use crate::fixture::*;

async fn explain(
    relay: &Relay,
    world: &str,
    entity: u64,
) -> Result<ExplainResponse, tonic::Status> {
    let request = ExplainRequest { world: world.into(), viewer: 1, entity };
    relay.rpc().explain(request).await.map(tonic::Response::into_inner)
}

#[tokio::test]
async fn explain_agrees_with_the_client() {
    let relay = Relay::start().await;
    let _game = relay.open_with([at(2, 30.0), at(3, 500.0)]).await;
    let client = relay.join_at("ws", 1, 1).await;
    assert_eq!(view(&client), [(1, 0.0), (2, 30.0)]);
    let near = explain(&relay, WORLD, 2).await.unwrap();
    assert_eq!((near.visible, near.distance), (true, Some(30.0)));
    let far = explain(&relay, WORLD, 3).await.unwrap();
    assert_eq!((far.visible, far.rule()), (false, Rule::Range));

    drop(client);
    until(async || !explain(&relay, WORLD, 2).await.unwrap().visible).await;
    assert_refused(explain(&relay, WORLD, 4).await, Code::NotFound, &["entity"]);
    assert_refused(explain(&relay, "nowhere", 2).await, Code::NotFound, &["nowhere"]);
    assert_refused(explain(&relay, "", 2).await, Code::InvalidArgument, &["world"]);
}

#[tokio::test]
async fn a_game_server_at_the_client_port_is_told_which_port_to_use() {
    let mut relay = Relay::start().await;
    relay.channel = endpoint(relay.clients).connect().await.unwrap();
    assert_refused(explain(&relay, WORLD, 2).await, Code::Unimplemented, &["control port"]);
}

#[tokio::test]
async fn update_world_retunes_a_replicator_without_a_tick() {
    let relay = Relay::start().await;
    let _game = relay.open_with([at(2, 5.0), at(3, 50.0)]).await;
    let mut client = relay.join_at("http", 1, 1).await;
    let set_range = async |range| {
        let classes = vec![ClassSpec { range: Some(range), ..Default::default() }];
        let request = UpdateWorldRequest { world: WORLD.into(), classes, policy: None };
        relay.rpc().update_world(request).await
    };
    assert_refused(set_range(-1.0).await, Code::InvalidArgument, &["range"]);
    let retuned = set_range(10.0).await.unwrap().into_inner().world.unwrap();
    assert_eq!((retuned.classes[0].range, retuned.position_precision), (Some(10.0), Some(0.01)));
    while view(&client) != [(1, 0.0), (2, 5.0)] {
        soon(client.next()).await.unwrap();
    }
}

#[tokio::test]
async fn nearest_viewers_need_no_connection() {
    let relay = Relay::with(|config| config.limits.message_bytes = 1000).await;
    let _game = relay.open_with([at(2, 700.0)]).await;
    let nearest = async |entities| {
        let request =
            GetNearestViewersRequest { world: WORLD.into(), entities, ..Default::default() };
        relay.rpc().get_nearest_viewers(request).await
    };
    let known = NearestViewer { entity: 2, distance: Some(700.0), viewer: Some(1) };
    let unknown = NearestViewer { entity: 3, ..Default::default() };
    assert_eq!(nearest(vec![2, 3]).await.unwrap().into_inner().results, [known, unknown]);
    assert_refused(nearest(vec![2; 2000]).await, Code::ResourceExhausted, &["1000 bytes"]);

    let request = GetNearestViewersRequest {
        world: WORLD.into(),
        within: Some(f64::NAN),
        ..Default::default()
    };
    assert_refused(
        relay.rpc().get_nearest_viewers(request).await,
        Code::InvalidArgument,
        &["within"],
    );
}

#[tokio::test]
async fn health_is_serving_until_the_shutdown() {
    let mut relay = Relay::with(|config| config.timeouts.shutdown = SHORT * 1000).await;
    let mut health = health_client::HealthClient::new(relay.channel.clone());
    for service in ["", "viewcast.v1.RelayService"] {
        let checked = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(checked.into_inner().status(), ServingStatus::Serving);
    }
    let mut watched = health.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(soon(watched.next()).await.unwrap().unwrap().status(), ServingStatus::Serving);
    relay.shut_down().await;
    assert_eq!(soon(watched.next()).await.unwrap().unwrap().status(), ServingStatus::NotServing);
}

macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest as Ask,
                server_reflection_response::MessageResponse as Answer,
            };
            let relay = Relay::start().await;
            let service = "viewcast.v1.RelayService";
            let asks =
                [Ask::ListServices(String::new()), Ask::FileContainingSymbol(service.into())].map(
                    |ask| ServerReflectionRequest {
                        host: String::new(),
                        message_request: Some(ask),
                    },
                );
            let mut client = ServerReflectionClient::new(relay.channel.clone());
            let answers = client.server_reflection_info(stream::iter(asks)).await.unwrap();
            let answers =
                answers.into_inner().map(|answer| answer.unwrap().message_response.unwrap());
            let answers: Vec<_> = soon(answers.collect()).await;
            let [Answer::ListServicesResponse(list), Answer::FileDescriptorResponse(files)] =
                &answers[..]
            else {
                panic!("{answers:?}");
            };
            assert!(list.service.iter().any(|listed| listed.name == service));
            assert!(!list.service.iter().any(|listed| listed.name.contains("ViewerService")));
            let file: prost_types::FileDescriptorProto =
                prost::Message::decode(&files.file_descriptor_proto[0][..]).unwrap();
            assert_eq!(file.service[0].method[0].name(), "Publish");
        }
    };
}

reflection_test!(reflection_v1_describes_the_relay_service, v1);
reflection_test!(reflection_v1alpha_describes_the_relay_service, v1alpha);

#[tokio::test]
async fn nearest_viewers_come_in_pages_that_a_default_client_accepts() {
    let relay = Relay::start().await;
    let mut game = relay.open_with([at(u64::MAX, 3.0)]).await;
    game.apply(tick(2, []).with_viewers([viewer(1).avatar_is(u64::MAX)])).await;
    let entities = vec![u64::MAX; 200_000];
    let mut request =
        GetNearestViewersRequest { world: WORLD.into(), entities, ..Default::default() };
    let mut pages = Vec::new();
    while pages.is_empty() || !request.page_token.is_empty() {
        let page = relay.rpc().get_nearest_viewers(request.clone()).await.unwrap().into_inner();
        pages.push(page.results.len());
        request.page_token = page.next_page_token;
    }
    assert!(pages.len() == 2 && pages.iter().sum::<usize>() == 200_000, "{pages:?}");
}
