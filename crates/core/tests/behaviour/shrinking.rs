//! A world that loses most of its entities is compacted, and nobody can tell.

use viewcast_core::{DatagramPath, Limits};

use crate::fixture::*;

const CROWD: std::ops::Range<u64> = 1_000..2_000;

/// Viewer 5 and entities 5 to 8 come after a far crowd, which is then removed. Returns what the
/// viewer gets from then on, and the number of compactions.
fn play(spare_slots: usize, path: Option<DatagramPath>) -> (Vec<u8>, u64) {
    let world = tuned(|_, policy| policy.full_rate_cap = Some(1));
    let limits = Limits { spare_slots, ..Limits::default() };
    let mut game = TestWorld::limited(&world, limits, CROWD.map(|id| at(id, 1e4)));
    let family = [at(5, 0.0), at(6, 50.0), at(7, 1.0).parent(6).owner(5), at(8, 1.0).parent(9)];
    game.tick(family, [player(5)]);
    game.connect_on(5, path).take();
    game.tick(CROWD.map(|id| entity(id).removed()), []);
    for step in 0..20 {
        let child = entity(7).block(OWNER, [step]).event(1);
        game.update([at(5, step.into()), at(6, 50.0 - f64::from(step)), child]);
    }
    game.tick([at(9, 3.0)], [viewer(5).hide(&[7])]);
    game.update([entity(6).removed()]);
    game.pause();
    assert_eq!(game.client(5).ids(), [ME, 5, 8, 9]);
    (game.client(5).bytes.clone(), game.core.take_stats().compactions)
}

#[test]
fn a_client_gets_as_many_bytes_and_ends_with_the_same_view() {
    for path in
        [None, Some(DatagramPath { max_bytes: 1_200, frames_acked: 0, bytes_per_second: u32::MAX })]
    {
        let (compacted, compactions) = play(Limits::default().spare_slots, path);
        let (plain, none) = play(usize::MAX, path);
        assert_eq!((compactions, none), (1, 0));
        // Within a frame, the records of an entity that came afterwards may be in another place.
        assert_eq!(compacted.len(), plain.len());
    }
}

#[test]
fn a_listing_meets_each_entity_once_although_the_world_shrinks_between_its_pages() {
    let mut game = TestWorld::new(&world(), CROWD.map(|id| at(id, 1e4)));
    let ids = |game: &TestWorld, range| {
        Vec::from_iter(game.core.entities_in(range).map(|(_, entity)| entity.id))
    };
    assert_eq!(ids(&game, 0..3), [ME, 1_000, 1_001]);
    game.update(CROWD.filter(|id| id % 400 != 0).map(|id| entity(id).removed()));
    assert_eq!(game.core.take_stats().compactions, 1);
    assert_eq!(ids(&game, 3..game.core.seat_count()), [1_200, 1_600]);
}
