//! Each change is encoded once, and the bytes do not depend on threads.

use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use viewcast_core::{ConnectionId, Declaration, FrameSink, Limits, Packing, Replicator, ViewerId};
use viewcast_proto::{Audience, World};

use crate::fixture::*;

/// A sink for crowds whose replicas would not fit in a test.
#[derive(Default)]
struct HashingSink {
    hasher: DefaultHasher,
    bytes: usize,
    threads: Vec<usize>,
}

impl FrameSink for HashingSink {
    fn is_ready(&mut self, _: Duration) -> bool {
        true
    }

    fn inputs_received(&self) -> u64 {
        0
    }

    fn send(&mut self, pieces: &[&[u8]], _: u64, _: Duration) {
        let frame = pieces.concat();
        self.hasher.write(&frame);
        self.bytes += frame.len();
        self.threads.extend(rayon::current_thread_index());
    }
}

fn crowd(world: &World, viewers: u64, entities: Vec<EntityUpdate>) -> Replicator<HashingSink> {
    let mut core = Replicator::new(Declaration::new(world).unwrap(), Limits::default());
    apply(&mut core, 0, changes(entities, (0..viewers).map(player)));
    (0..viewers).for_each(|id| {
        drop(core.connect(ViewerId(id), ConnectionId(1), HashingSink::default(), Duration::ZERO))
    });
    core
}

fn apply(core: &mut Replicator<HashingSink>, number: u64, tick: Tick) {
    let now = Duration::from_millis(50 * number);
    let applied = core.apply(&[Tick { number, ..tick }], now, Packing::Now).unwrap();
    assert_eq!(applied.rejections, []);
}

#[test]
fn two_thousand_blocks_are_encoded_once_for_two_thousand_viewers_and_a_late_joiner() {
    const COUNT: u64 = 2_000;
    let world = tuned(|_, policy| policy.bytes_per_second = Some(0));
    let everyone = |text: &'static str| (0..COUNT).map(move |id| at(id, 0.0).block(PUBLIC, text));
    let mut core = crowd(&world, COUNT, everyone("before").collect());
    assert_eq!(core.take_stats().blocks_encoded, COUNT);

    (0..COUNT).for_each(|id| core.sink_mut(ViewerId(id)).unwrap().bytes = 0);
    apply(&mut core, 1, changes(everyone("changed"), []));
    let stats = core.take_stats();
    assert_eq!((stats.blocks_encoded, stats.pairs), (COUNT, COUNT * COUNT));
    let all_blocks = COUNT as usize * "changed".len();
    assert!(core.sinks().all(|(.., sink)| sink.bytes > all_blocks));

    core.connect(ViewerId(0), ConnectionId(2), HashingSink::default(), Duration::from_millis(60));
    let stats = core.take_stats();
    assert_eq!((stats.blocks_encoded, stats.motions_encoded, stats.enters), (0, 0, COUNT));
    assert!(core.sink_mut(ViewerId(0)).unwrap().bytes > all_blocks);
}

#[test]
fn a_full_tick_that_changes_nothing_costs_what_an_empty_one_does() {
    let cast = || [at(ME, 0.0), at(1, 1.0).yaw(1.0).block(PUBLIC, "a").block(OWNER, "b").owner(ME)];
    let (mut restating, mut silent) =
        (TestWorld::new(&world(), cast()), TestWorld::new(&world(), cast()));
    restating.core.take_stats();
    for _ in 0..2 * PASS {
        restating.publish(Tick { full: true, ..changes(cast(), [player(ME)]) });
        silent.wait(1);
    }
    assert_eq!(restating.me().bytes, silent.me().bytes);
    assert_eq!(restating.core.take_stats().blocks_encoded, 0);
}

#[test]
fn what_follows_a_restatement_in_a_full_tick_still_counts() {
    let cast = || [1, 2, 3, 4].map(|id| at(id, 1.0).block(PUBLIC, "a"));
    let mut game = TestWorld::new(&world(), cast());
    let later = [
        entity(1).in_space(7),
        entity(2).removed(),
        at(2, 2.0),
        at(3, 3.0),
        entity(4).block(PUBLIC, "b"),
    ];
    let updates = [at(ME, 0.0)].into_iter().chain(cast()).chain(later);
    game.publish(Tick { full: true, ..changes(updates, [player(ME)]) });
    let me = game.me();
    assert!(!me.holds(1));
    assert_eq!([2, 3, 4].map(|id| me.x(id)), [2.0, 3.0, 1.0]);
    assert_eq!([2, 3, 4].map(|id| me.block(id, PUBLIC)), [None, Some("a"), Some("b")]);
}

#[test]
fn deltas_do_not_drift() {
    let mut game = TestWorld::new(&world(), [at(ME, 1e9)]);
    for step in 1..=5_000 {
        let x = 1e9 + f64::from(step) * 0.0137;
        game.update([at(ME, x)]);
        assert!((game.me().x(ME) - x).abs() <= 0.005_001, "step {step}");
    }
}

#[test]
fn a_large_world_sends_the_same_bytes_on_one_thread_and_on_several() {
    const VIEWERS: u64 = 600;
    let world = tuned(|classes, policy| {
        classes[0].budget = 120;
        policy.bytes_per_second = Some(12_000);
    });
    let actor = |id: u64, tick: u64| {
        let update =
            entity(id).to(point((id * 7 % 200) as f64, 0.0, ((id + tick * id) % 90) as f64));
        match (id + tick) % 40 {
            0 => update.event(tick as u32).block(PUBLIC, tick.to_string()),
            1 => update.team(tick % 3).block(TEAM, "plan").only_for(Audience::Team),
            2 => update.only_for(Audience::Everyone).teleported(),
            3 if id >= VIEWERS => update.removed(),
            _ => update,
        }
    };
    let run = || {
        let mut core = crowd(&world, VIEWERS, (0..1_000).map(|id| actor(id, 0)).collect());
        for number in 1..=20 {
            apply(&mut core, number, changes((0..1_000).map(|id| actor(id, number)), []));
        }
        let mut digests: Vec<_> =
            core.sinks().map(|(id, _, l)| (id.0, l.hasher.finish())).collect();
        digests.sort_unstable();
        let threads = core.sinks().flat_map(|(.., sink)| sink.threads.clone());
        (digests, threads.collect::<std::collections::BTreeSet<_>>().len())
    };
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let ((alone, _), (shared, threads_used)) = (on(1).install(run), on(4).install(run));
    assert!(threads_used > 1, "the world was not split");
    assert_eq!(alone, shared);
}

#[test]
fn an_entity_inherits_nothing_from_one_removed_before_it() {
    let mut game = TestWorld::new(&world(), [at(1, 5.0).yaw(1.0).block(PUBLIC, "old")]);
    game.me().ready = false;
    game.update([at(1, 6.0)]);
    game.update([entity(1).removed()]);
    game.update([at(2, 50.0)]);
    game.me().ready = true;
    game.wait(1);
    assert_eq!(game.me().take(), [Got::Removed(1), Got::Enter(2)]);
    let heir = game.me().entity(2);
    assert!(heir.blocks.is_empty() && heir.rotation.is_none() && heir.at_rest, "{heir:?}");
}
