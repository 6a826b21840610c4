//! The reference model, for tests that reach a relay only through its sockets.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use viewcast_client::Change;
use viewcast_proto as proto;

use super::model::{Crowding, Entity, Phase, Presence, Ranking, Scene, Verdict, World};

/// A world as of one tick. It has no budgets and no density, which depend on a view's past.
#[derive(Clone)]
pub struct Reference(World);

/// All that one viewer is allowed to learn in one tick.
#[derive(Debug, Default)]
pub struct ExpectedView {
    /// The entities that the tick removed come first.
    pub entities: Vec<ExpectedEntity>,
    /// Events and then messages, in order, each event with its entity's life.
    pub events: Vec<(Change, Option<u64>)>,
}

/// An entity that the rules do not keep from the viewer.
#[derive(Debug)]
pub struct ExpectedEntity {
    pub id: u64,
    /// Tells apart the entities that have had this id.
    pub life: u64,
    /// The viewer must see the entity, once it has had a pass.
    pub must_see: bool,
    /// The viewer may see the entity, allowing for hysteresis.
    pub may_see: bool,
    pub class: u32,
    pub parent: Option<u64>,
    pub position: Option<[f64; 3]>,
    /// The blocks that the viewer has access to.
    pub blocks: BTreeMap<u8, Vec<u8>>,
}

impl Reference {
    /// Returns the world before its first tick.
    pub fn new(declared: &proto::World) -> Result<Self> {
        let world = World::new(declared);
        let has_budgets = world.rules.classes.values().any(|class| class.budget > 0);
        ensure!(!has_budgets && world.rules.density.is_none(), "it has budgets or density");
        Ok(Self(world))
    }

    /// The world after a tick in which the relay should refuse nothing.
    pub fn after(&self, tick: &proto::Tick) -> Result<Self> {
        let mut world = self.0.clone();
        world.end_tick();
        let world = world.after(std::slice::from_ref(tick), false);
        ensure!(world.tick.refusals.is_empty(), "the tick has {:?}", world.tick.refusals);
        Ok(Self(world))
    }

    pub fn expected_view(&self, id: u64) -> ExpectedView {
        let world = &self.0;
        let Some(viewer) = world.viewers.get(&id) else { return ExpectedView::default() };
        let scene = Scene::new(world, id, viewer, Phase::Final);
        let before_removals = scene.in_phase(Phase::BeforeRemovals);
        let [entering, staying] = [false, true].map(|is_held| {
            Ranking::new(&scene, &before_removals, &Crowding::default(), true, |_| is_held)
        });

        let expected = |entity: &Entity| {
            let scene = if entity.removed { &before_removals } else { &scene };
            let seen = match scene.judge(entity).1 {
                Verdict::Denied => return None,
                Verdict::Unmeasurable => Presence::NO,
                _ if entity.removed => Presence::NO,
                Verdict::Granted => Presence::YES,
                Verdict::Ranged(root) => Presence {
                    surely: entering.standing(root.life).1.seen.surely,
                    possibly: staying.standing(root.life).1.seen.possibly,
                },
            };
            let (state, access) = (&entity.state, scene.access(entity));
            let blocks = state.blocks.iter().filter(|(id, _)| world.rules.blocks[id] <= access);
            Some(ExpectedEntity {
                id: entity.id,
                life: entity.life,
                must_see: seen.surely,
                may_see: seen.possibly,
                class: state.class,
                parent: state.relations.parent,
                position: state.position,
                blocks: blocks.map(|(&id, data)| (id as u8, data.to_vec())).collect(),
            })
        };
        let entities: Vec<_> = world.all_entities().filter_map(expected).collect();

        let events = world.tick.events.iter().filter_map(|event| {
            let ExpectedEntity { id, life, .. } =
                *entities.iter().find(|expected| expected.life == event.life)?;
            let change = Change::Event { id, kind: event.kind, data: event.data.to_vec() };
            let access = before_removals.access(world.source(event));
            (event.audience <= access).then_some((change, Some(life)))
        });
        let messages =
            world.tick.messages.iter().filter(|(to, _)| *to == id).map(|(_, sent)| {
                (Change::Message { kind: sent.kind, data: sent.data.to_vec() }, None)
            });
        ExpectedView { events: events.chain(messages).collect(), entities }
    }
}
