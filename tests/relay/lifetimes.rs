//! What ends with an entity or a viewer, on default settings.

use crate::fixture::*;

const STASH: u32 = 0;

/// A game, and the client of viewer 1, whose avatar stands at the origin.
struct Fixture {
    relay: Relay,
    game: Publisher,
    client: Connection,
    number: u64,
}

impl Fixture {
    async fn start(policy: Policy, entities: impl IntoIterator<Item = EntityUpdate>) -> Self {
        let relay = Relay::start().await;
        let world = World {
            blocks: vec![block_spec(STASH, Audience::Owner)],
            classes: vec![ClassSpec { id: 1, scenery: true, ..Default::default() }],
            policy: Some(policy),
            ..world(WORLD)
        };
        let mut game = relay.try_open(world).await.unwrap();
        game.apply(scene(1, entities)).await;
        let client = relay.join_at("ws", 1, 1).await;
        Self { relay, game, client, number: 1 }
    }

    /// Returns the fields that were rejected, and the changes that the client got.
    async fn publish(&mut self, tick: Tick) -> (Vec<String>, Vec<Change>) {
        self.number += 1;
        self.game.send(Tick { number: self.number, ..tick }).await;
        let rejections = self.game.applied().await.rejections;
        let fields = rejections.into_iter().map(|rejection| rejection.field).collect();
        (fields, reach(&mut self.client, self.number).await)
    }

    /// Publishes two seconds of empty ticks, in which passes and ranges catch up.
    async fn settled_ids(&mut self) -> Vec<u64> {
        for _ in 0..40 {
            self.publish(Tick::default()).await;
        }
        view(&self.client).into_iter().map(|(id, _)| id).collect()
    }
}

fn secret(id: u64, x: f64) -> EntityUpdate {
    at(id, x).only_for(Audience::Team)
}

#[tokio::test]
async fn a_crate_that_takes_a_carriers_id_shows_none_of_its_cargo() {
    let mut fixture =
        Fixture::start(Policy::default(), [secret(2, 5.0), at(3, 0.0).parent(2)]).await;
    fixture.publish(tick(0, [entity(2).removed(), at(2, 6.0).class(0)])).await;
    assert_eq!(fixture.settled_ids().await, [1, 2]);
    fixture.relay.metric_becomes("entities", 2.0).await;
}

#[tokio::test]
async fn a_stray_update_and_a_forgotten_parent_are_rejections_that_show_nothing() {
    let entities = [secret(2, 5.0), secret(3, 5.0), at(4, 0.0).parent(3)];
    let mut fixture = Fixture::start(Policy::default(), entities).await;
    fixture.publish(tick(0, [entity(2).removed()])).await;
    let weapon = entity(4).team(7);
    let (rejected, changes) = fixture.publish(tick(0, [at(2, 6.0), weapon])).await;
    assert_eq!((rejected, changes), (vec!["id".into(), "relations.parent".into()], vec![]));
    assert_eq!(fixture.settled_ids().await, [1]);
}

#[tokio::test]
async fn the_scenery_does_not_give_away_a_followed_rogue() {
    let entities = [at(2, 1_000.0), at(3, 1_000.0).class(1), at(4, 2_000.0).class(1)];
    let mut fixture = Fixture::start(Policy::default(), entities).await;
    fixture.publish(changes([], [player(1).follow(2)])).await;
    fixture.publish(tick(0, [secret(2, 2_000.0)])).await;
    assert_eq!(fixture.settled_ids().await, [1, 3]);
}

#[tokio::test]
async fn a_hidden_crowd_shrinks_no_range_and_a_public_one_spares_scenery() {
    let policy = Policy { density: Some(Density::default()), ..Default::default() };
    let crowd = Vec::from_iter(100..145);
    let entities = crowd.iter().map(|&id| at(id, 90.0)).chain([at(2, 90.0), at(3, 90.0).class(1)]);
    let mut fixture = Fixture::start(policy, entities).await;
    for (ids, expected) in [(crowd, &[1, 2, 3][..]), (vec![], &[1, 3])] {
        fixture.publish(changes([], [player(1).hide(&ids)])).await;
        assert_eq!(fixture.settled_ids().await, expected);
    }
}

#[tokio::test]
async fn every_shell_that_bursts_beside_the_player_is_heard() {
    let x = |id: u64, step: u64| 100.0 + 20.0 * (id as f64 - step as f64);
    let mut fixture = Fixture::start(Policy::default(), (2..12).map(|id| at(id, x(id, 0)))).await;
    let mut heard = Vec::new();
    for step in 1..=16 {
        let fly = |id| match x(id, step) {
            0.0 => Some(at(id, 0.0).event(1).removed()),
            x => (x > 0.0).then(|| at(id, x)),
        };
        let (_, changes) = fixture.publish(tick(0, (2..12).filter_map(fly))).await;
        heard.extend((2..12).filter(|&id| changes.iter().any(|change| is_event(change, id, 1))));
    }
    assert_eq!(heard, Vec::from_iter(2..12));
}

#[tokio::test]
async fn the_next_player_with_a_viewers_id_does_not_own_its_stash() {
    let owned = at(3, 1.0).owner(2);
    let mut fixture =
        Fixture::start(Policy::default(), [at(2, 0.0), owned.block(STASH, b"x")]).await;
    for owns in [true, false] {
        fixture.publish(changes([], [player(2)])).await;
        let mut client = fixture.relay.join("ws", 2).await;
        reach(&mut client, fixture.number).await;
        assert_eq!(client.replica().get(3).unwrap().blocks.len(), usize::from(owns));
        fixture.publish(changes([], [player(2).removed()])).await;
    }
}
