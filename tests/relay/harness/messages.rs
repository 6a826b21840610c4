use viewcast_proto::*;

/// 20 Hz, with blocks 0 to 7 for everyone, and neither rate limits nor a byte budget.
pub fn world(name: &str) -> World {
    let block = |id| BlockSpec { id, audience: Audience::Everyone.into(), ..Default::default() };
    let policy = Policy { full_rate_cap: Some(0), bytes_per_second: Some(0), ..Default::default() };
    World {
        name: name.into(),
        tick_rate: 20.0,
        blocks: (0..8).map(block).collect(),
        policy: Some(policy),
        ..Default::default()
    }
}

pub fn at(id: u64, x: f64) -> EntityUpdate {
    EntityUpdate { id, position: Some(Vec3 { x, y: 0.0, z: 0.0 }), ..Default::default() }
}

pub fn with_block(mut entity: EntityUpdate, block: u32, data: &[u8]) -> EntityUpdate {
    entity.blocks.insert(block, data.to_vec().into());
    entity
}

pub fn with_event(mut entity: EntityUpdate, kind: u32) -> EntityUpdate {
    entity.events.push(GameEvent { kind, ..Default::default() });
    entity
}

pub fn removal(id: u64) -> EntityUpdate {
    EntityUpdate { id, remove: true, ..Default::default() }
}

/// Its avatar is the entity with the same id.
pub fn viewer(id: u64) -> ViewerUpdate {
    ViewerUpdate { id, avatar: Some(id), ..Default::default() }
}

pub fn tick(number: u64, entities: impl IntoIterator<Item = EntityUpdate>) -> Tick {
    Tick { number, entities: entities.into_iter().collect(), ..Default::default() }
}

/// A tick that also declares viewer 1, with its avatar at the origin.
pub fn scene(number: u64, entities: impl IntoIterator<Item = EntityUpdate>) -> Tick {
    Tick { viewers: vec![viewer(1)], ..tick(number, [at(1, 0.0)].into_iter().chain(entities)) }
}

pub fn open_request(world: World) -> PublishRequest {
    PublishRequest { request: Some(publish_request::Request::Open(Open { world: Some(world) })) }
}

pub fn tick_request(tick: Tick) -> PublishRequest {
    PublishRequest { request: Some(publish_request::Request::Tick(tick)) }
}
