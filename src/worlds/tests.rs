//! What sockets cannot arrange: a job that is held up, or that panics.

use std::sync::mpsc;

use futures_util::{FutureExt, StreamExt};
use viewcast_proto::{EntityUpdate, Tick, Vec3, publish_response::Response};
use viewcast_wire::{CloseReason, RelayMessage};

use super::*;
use crate::api::{self as calls, types as model};
use crate::clock::now;
use crate::outbox::{Flow, OutboxReader};

fn runtime() -> Arc<Worlds> {
    let telemetry = Arc::new(Telemetry::new().unwrap());
    Arc::new(Worlds::new(Limits::default(), Timeouts::default(), telemetry))
}

fn declaration(name: &str) -> Declaration {
    let world = viewcast_proto::World { name: name.into(), tick_rate: 100.0, ..Default::default() };
    Declaration::new(&world).unwrap()
}

async fn open(runtime: &Arc<Worlds>, name: &str) -> (Publisher, Responses) {
    let (publisher, mut responses) = runtime.open(declaration(name)).await.unwrap();
    assert!(matches!(responses.next().await, Ok(Some(Response::Opened(_)))));
    (publisher, responses)
}

fn token_issued_now() -> Stamp {
    let (issuer, now) = (viewcast_proto::cluster::Issuer::Relay, unix_micros());
    Stamp { issuer, earliest: now, latest: now, fingerprint: now }
}

async fn join(runtime: &Arc<Worlds>, world: &str) -> (SessionHandle, OutboxReader) {
    let (link, outbox) = Outbox::new(Flow::new(runtime.limits(), runtime.timeouts(), now()), None);
    (runtime.join(world, 1, token_issued_now(), link).await.unwrap(), outbox)
}

fn spawning(number: u64) -> Vec<Tick> {
    let entity = EntityUpdate { id: number, position: Some(Vec3::default()), ..Default::default() };
    vec![Tick { number, entities: vec![entity], ..Default::default() }]
}

/// Keeps the world inside a job until the result is dropped.
async fn occupy(runtime: &Worlds, name: &str) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    let (enter, entered) = tokio::sync::oneshot::channel();
    let world = runtime.world(name).unwrap();
    tokio::spawn(async move { world.call(move |_| (enter.send(()), released.recv())).await });
    entered.await.unwrap();
    release
}

async fn applied(responses: &mut Responses) -> u64 {
    loop {
        if let Response::Applied(applied) = responses.next().await.unwrap().unwrap() {
            return applied.number;
        }
    }
}

#[tokio::test]
async fn a_fenced_publishers_queued_ticks_do_not_apply() {
    let runtime = runtime();
    let (older, mut responses) = open(&runtime, "w").await;
    let busy = occupy(&runtime, "w").await;
    older.submit(spawning(1), Vec::new(), 0).await;
    let newer = runtime.claim(&declaration("w")).unwrap();
    drop((busy, older));

    assert!(matches!(responses.next().await, Err(Error::Fenced)));
    let _newer = newer.open(declaration("w")).await.unwrap();
    let entities = runtime.world("w").unwrap().call(|driver| driver.live.entity_count()).await;
    assert_eq!(entities.unwrap(), 0);
}

#[tokio::test]
async fn a_busy_world_holds_up_neither_another_world_nor_its_own_inputs() {
    let runtime = runtime();
    let (_publisher, mut responses) = open(&runtime, "busy").await;
    let _busy = occupy(&runtime, "busy").await;

    let (other, mut others_responses) = open(&runtime, "other").await;
    other.submit(spawning(1), Vec::new(), 0).await;
    assert_eq!(applied(&mut others_responses).await, 1);

    let (member, _outbox) = join(&runtime, "busy").await;
    member.forward(viewcast_proto::ViewerInput { sequence: 1, ..Default::default() }).unwrap();
    let Ok(Some(Response::Activity(activity))) = responses.next().await else { panic!() };
    assert_eq!(activity.events.len(), 2, "the join and the input");
}

#[tokio::test]
async fn late_ticks_are_coalesced_into_the_newest_and_all_are_answered() {
    let runtime = runtime();
    let (publisher, mut responses) = open(&runtime, "w").await;
    let busy = occupy(&runtime, "w").await;
    for number in 1..=5 {
        publisher.submit(spawning(number), Vec::new(), 0).await;
    }
    tokio::time::sleep(declaration("w").tick_interval() * (actor::LATE_INTERVALS + 1)).await;
    drop(busy);
    for number in 1..=5 {
        assert_eq!(applied(&mut responses).await, number);
    }
    let metrics = runtime.telemetry().render(&runtime.census());
    assert!(metrics.contains("\nviewcast_ticks_coalesced_total 4\n"), "{metrics}");
}

#[tokio::test]
async fn large_ticks_wait_for_the_memory_of_those_before_them() {
    let runtime = runtime();
    let (publisher, mut responses) = open(&runtime, "w").await;
    let busy = occupy(&runtime, "w").await;
    publisher.submit(spawning(1), Vec::new(), usize::MAX).await;
    let mut second = std::pin::pin!(publisher.submit(spawning(2), Vec::new(), 1));
    assert!((&mut second).now_or_never().is_none());
    drop(busy);
    second.await;
    assert_eq!([applied(&mut responses).await, applied(&mut responses).await], [1, 2]);
}

#[tokio::test]
async fn a_panic_closes_only_its_own_world() {
    let runtime = runtime();
    let (publisher, _responses) = open(&runtime, "faulty").await;
    let (other, mut others_responses) = open(&runtime, "other").await;
    let (_member, outbox) = join(&runtime, "faulty").await;

    let outcome = runtime.world("faulty").unwrap().call::<()>(|_| panic!("on purpose")).await;
    assert!(matches!(outcome, Err(Error::Internal)));
    publisher.ended().await;
    let messages: Vec<_> = outbox.collect().await;
    let last = RelayMessage::decode(messages.last().unwrap()).unwrap();
    assert!(matches!(last, RelayMessage::Close(close) if close.reason == CloseReason::Internal));

    other.submit(spawning(1), Vec::new(), 0).await;
    assert_eq!(applied(&mut others_responses).await, 1);
    open(&runtime, "faulty").await;
}

#[tokio::test]
async fn a_tick_waits_for_one_look_however_many_are_queued_or_given_up() {
    let runtime = runtime();
    let (publisher, _responses) = open(&runtime, "w").await;
    let (world, busy) = (runtime.world("w").unwrap(), occupy(&runtime, "w").await);
    let (note, notes) = mpsc::channel();
    let look = || {
        let note = note.clone();
        Box::pin(world.call_in_turn(move |driver| note.send(driver.live.entity_count())))
    };
    assert!(look().now_or_never().is_none());
    let mut looks = futures_util::future::join_all([look(), look(), look()]);
    assert!((&mut looks).now_or_never().is_none());
    publisher.submit(spawning(1), Vec::new(), 0).await;
    drop(busy);
    looks.await;
    assert_eq!(Vec::from_iter(notes.try_iter()), [0, 1, 1, 1]);
}

#[tokio::test]
async fn a_tick_applies_in_the_middle_of_a_search_of_a_large_world() {
    let runtime = runtime();
    let (publisher, mut responses) = open(&runtime, "w").await;
    let last = 2 * calls::SLOTS_PER_TURN as u64;
    let entities = (0..=last).flat_map(|id| spawning(id).remove(0).entities).collect();
    publisher.submit(vec![Tick { number: 1, entities, ..Default::default() }], Vec::new(), 0).await;
    applied(&mut responses).await;

    let busy = occupy(&runtime, "w").await;
    let filter =
        model::EntityFilter { class: None, space: Some(7), min: [None; 3], max: [None; 3] };
    let page = model::Page { start: 0, size: 10 };
    let mut search = std::pin::pin!(runtime.ask("w", calls::ListEntities { filter, page }));
    assert!((&mut search).now_or_never().is_none());
    let moving = |id| EntityUpdate { space: Some(7), ..spawning(id).remove(0).entities.remove(0) };
    let entities = vec![moving(0), moving(last)];
    publisher.submit(vec![Tick { number: 2, entities, ..Default::default() }], Vec::new(), 0).await;
    drop(busy);
    let found = serde_json::to_value(search.await.unwrap().entities).unwrap();
    // It had passed the first before the tick, and came to the last after it.
    assert_eq!((&found[0]["id"], found.get(1)), (&last.to_string().into(), None));
}
