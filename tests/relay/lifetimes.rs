//! What ends with an entity or a viewer, on default settings.

use viewcast_proto::camera::Viewpoint;

use crate::harness::*;

const STASH: u32 = 0;

/// A game, and the client of viewer 1, whose avatar stands at the origin.
struct Match {
    relay: Relay,
    game: Game,
    client: Connection,
    number: u64,
}

impl Match {
    async fn start(policy: Policy, entities: impl IntoIterator<Item = EntityUpdate>) -> Self {
        let relay = Relay::start().await;
        let world = World {
            blocks: vec![BlockSpec { audience: Audience::Owner.into(), ..Default::default() }],
            classes: vec![ClassSpec { id: 1, scenery: true, ..Default::default() }],
            policy: Some(policy),
            ..world(WORLD)
        };
        let mut game = relay.try_open(world).await.unwrap();
        game.apply(scene(1, entities)).await;
        let mut client = relay.join("ws", 1).await;
        reach(&mut client, 1).await;
        Self { relay, game, client, number: 1 }
    }

    /// Returns the fields that were rejected, and what the client got.
    async fn play(&mut self, tick: Tick) -> (Vec<String>, Vec<Change>) {
        self.number += 1;
        self.game.send(Tick { number: self.number, ..tick }).await;
        let rejections = self.game.applied().await.rejections;
        let fields = rejections.into_iter().map(|rejection| rejection.field).collect();
        (fields, reach(&mut self.client, self.number).await)
    }

    /// Plays two seconds of empty ticks, in which passes and ranges catch up.
    async fn settled_ids(&mut self) -> Vec<u64> {
        for _ in 0..40 {
            self.play(Tick::default()).await;
        }
        view(&self.client).into_iter().map(|(id, _)| id).collect()
    }
}

fn secret(entity: EntityUpdate) -> EntityUpdate {
    EntityUpdate { audience: Some(Audience::Team.into()), ..entity }
}

fn related(entity: EntityUpdate, relations: Relations) -> EntityUpdate {
    EntityUpdate { relations: Some(relations), ..entity }
}

fn child(id: u64, parent: u64) -> EntityUpdate {
    related(at(id, 0.0), Relations { parent: Some(parent), ..Default::default() })
}

fn of_class(entity: EntityUpdate, class: u32) -> EntityUpdate {
    EntityUpdate { class_id: Some(class), ..entity }
}

fn viewers(updates: impl IntoIterator<Item = ViewerUpdate>) -> Tick {
    Tick { viewers: updates.into_iter().collect(), ..Default::default() }
}

#[tokio::test]
async fn a_crate_that_takes_a_carriers_id_shows_none_of_its_cargo() {
    let mut it = Match::start(Policy::default(), [secret(at(2, 5.0)), child(3, 2)]).await;
    it.play(tick(0, [removal(2), of_class(at(2, 6.0), 0)])).await;
    assert_eq!(it.settled_ids().await, [1, 2]);
    it.relay.metric_becomes("entities", 2.0).await;
}

#[tokio::test]
async fn a_stray_update_and_a_forgotten_parent_are_rejections_that_show_nothing() {
    let cast = [secret(at(2, 5.0)), secret(at(3, 5.0)), child(4, 3)];
    let mut it = Match::start(Policy::default(), cast).await;
    it.play(tick(0, [removal(2)])).await;
    let team_only = Relations { team: Some(7), ..Default::default() };
    let weapon = related(EntityUpdate { id: 4, ..Default::default() }, team_only);
    let (rejected, changes) = it.play(tick(0, [at(2, 6.0), weapon])).await;
    assert_eq!((rejected, changes), (vec!["id".into(), "relations.parent".into()], vec![]));
    assert_eq!(it.settled_ids().await, [1]);
}

#[tokio::test]
async fn the_scenery_does_not_give_away_a_followed_rogue() {
    let cast = [at(2, 1_000.0), of_class(at(3, 1_000.0), 1), of_class(at(4, 2_000.0), 1)];
    let mut it = Match::start(Policy::default(), cast).await;
    let camera = Some(Camera { viewpoint: Some(Viewpoint::Follow(2)), space: 0 });
    it.play(viewers([ViewerUpdate { camera, ..viewer(1) }])).await;
    it.play(tick(0, [secret(at(2, 2_000.0))])).await;
    assert_eq!(it.settled_ids().await, [1, 3]);
}

#[tokio::test]
async fn a_hidden_crowd_shrinks_no_range_and_a_public_one_spares_scenery() {
    let policy = Policy { density: Some(Density::default()), ..Default::default() };
    let crowd = Vec::from_iter(100..145);
    let cast = crowd.iter().map(|&id| at(id, 90.0)).chain([at(2, 90.0), of_class(at(3, 90.0), 1)]);
    let mut it = Match::start(policy, cast).await;
    for (ids, expected) in [(crowd, &[1, 2, 3][..]), (vec![], &[1, 3])] {
        it.play(viewers([ViewerUpdate { hidden: Some(IdList { ids }), ..viewer(1) }])).await;
        assert_eq!(it.settled_ids().await, expected);
    }
}

#[tokio::test]
async fn every_shell_that_bursts_beside_the_player_is_heard() {
    let x = |id: u64, step: u64| 100.0 + 20.0 * (id as f64 - step as f64);
    let mut it = Match::start(Policy::default(), (2..12).map(|id| at(id, x(id, 0)))).await;
    let mut heard = Vec::new();
    for step in 1..=16 {
        let fly = |id| match x(id, step) {
            0.0 => Some(EntityUpdate { remove: true, ..with_event(at(id, 0.0), 1) }),
            x => (x > 0.0).then(|| at(id, x)),
        };
        let (_, changes) = it.play(tick(0, (2..12).filter_map(fly))).await;
        heard.extend((2..12).filter(|&id| changes.iter().any(|change| is_event(change, id, 1))));
    }
    assert_eq!(heard, Vec::from_iter(2..12));
}

#[tokio::test]
async fn the_next_player_with_a_viewers_id_does_not_own_its_stash() {
    let owned = related(at(3, 1.0), Relations { owner: Some(2), ..Default::default() });
    let mut it =
        Match::start(Policy::default(), [at(2, 0.0), with_block(owned, STASH, b"x")]).await;
    for owns in [true, false] {
        it.play(viewers([viewer(2)])).await;
        let mut player = it.relay.join("ws", 2).await;
        reach(&mut player, it.number).await;
        assert_eq!(player.replica().get(3).unwrap().blocks.len(), usize::from(owns));
        it.play(viewers([ViewerUpdate { remove: true, ..viewer(2) }])).await;
    }
}
