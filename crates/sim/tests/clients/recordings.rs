//! Makes the inputs of the conformance vectors.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use serde_json::{Value, json};
use viewcast_client::Predicted;
use viewcast_proto::{self as proto, EntityUpdate, Tick, ViewerUpdate};

use crate::runner::Walker;
use crate::session::*;

/// A welcome that states no input limits.
const WELCOME: &str = "01 01 00 07 01 0000000000003440 7b14ae47e17a843f 01";

pub fn all() -> Vec<(&'static str, Vec<Value>)> {
    vec![
        ("lifecycle", lifecycle()),
        ("family", family()),
        ("rates", rates()),
        ("budget", budget()),
        ("bad_link", bad_link()),
        ("restarts", restarts()),
        ("datagrams", datagrams()),
        ("malformed", malformed()),
        ("prediction", prediction()),
        ("welcomes", welcomes()),
    ]
}

fn session(world: &proto::World) -> Session {
    let mut session = Session::new(world);
    session.frame_seconds = 0.031;
    session.jitter = 0.01;
    session
}

fn circling(id: u64, number: u64) -> EntityUpdate {
    let (sine, cosine) = (number as f64 * 0.15).sin_cos();
    let position = Some(proto::Vec3 { x: 20.0 + 3.0 * cosine, y: -1.5, z: 3.0 * sine });
    EntityUpdate { position, ..entity(id) }.yaw(f32::to_radians(number as f32 * 17.0))
}

fn to_viewer(mut tick: Tick, acknowledged: u64, kind: u32) -> Tick {
    let ack = proto::InputAck { sequence: acknowledged, state: "at".into(), connection: None };
    let messages = vec![proto::ViewerMessage { kind, data: "gg".into() }];
    tick.viewers.push(ViewerUpdate { input_ack: Some(ack), messages, ..Default::default() });
    tick
}

fn becoming(avatar: u64, mut tick: Tick) -> Tick {
    tick.viewers.push(ViewerUpdate { avatar: Some(avatar), ..Default::default() });
    tick
}

/// Three movers take turns, and then a rate-limited rocket flies.
fn budget() -> Vec<Value> {
    let mut session = session(&world());
    let limit = |bytes_per_second, mut tick: Tick| {
        let settings = Some(proto::ViewerSettings { bytes_per_second, ..Default::default() });
        tick.viewers.push(ViewerUpdate { settings, ..Default::default() });
        tick
    };
    let step = |number| tick([3, 4, 5].map(|id| circling(id, number)));
    session.run(1, |number| limit(Some(350), pinning(&[3, 4, 5], step(number))));
    session.run(30, step);
    session.run(1, |number| limit(None, step(number)));
    session
        .run(1, |_| tick([3, 4, 5].map(|id| entity(id).removed()).into_iter().chain([at(1, 0.1)])));
    session.run(12, |number| tick([at(9, number as f64)]));
    session.run(1, |number| tick([at(9, number as f64).removed()]));
    session.wait(4);
    session.ops
}

fn lifecycle() -> Vec<Value> {
    const BIG: u64 = u64::MAX;
    let mut session = session(&world());
    session.epoch_micros = 30 * 86_400 * 1_000_000;
    session.run(36, |number| match number {
        1 => tick([
            at(BIG, 5.0).block(63, b"shut").block(0, b""),
            EntityUpdate { class_id: Some(2), ..entity(2) },
        ]),
        4 => to_viewer(tick([at(0, 0.5).yaw(f32::to_radians(90.0))]), 3, u32::MAX),
        6 => tick([entity(BIG).block(63, b"open").event_with(7, b"boom"), at(2, -4.0)]),
        8 => tick([EntityUpdate { cleared_blocks: vec![0], class_id: Some(1), ..entity(BIG) }]),
        10..14 => tick([at(9, number as f64)]),
        14 => tick([at(9, 14.0).event_with(1, b"boom").removed()]),
        17 => tick([entity(BIG).removed(), at(BIG, 30.0)]),
        20 => tick([at(9, 3.0).event_with(2, b"boom").removed()]),
        22 => tick([EntityUpdate { teleport: true, ..at(BIG, -60.0) }]),
        25 => tick([EntityUpdate { space: Some(1), ..entity(BIG) }]),
        27 => becoming(7, tick([at(7, 1.0)])),
        29 => becoming(0, tick([])),
        31 => tick([entity(0).event_with(3, b"boom").removed()]),
        _ => tick([]),
    });
    session.ops
}

fn family() -> Vec<Value> {
    let mut session = session(&proto::World { up_axis: proto::UpAxis::Z.into(), ..world() });
    let tumbling = |number| {
        let (sine, cosine) = (number as f32 * 0.21).sin_cos();
        entity(4).oriented([sine * 0.6, sine * -0.8, 0.0, cosine])
    };
    session.run(32, |number| match number {
        1 => tick([circling(3, 1), at(4, 1.0).parent(3), at(2, 0.5).parent(4)]),
        14 => tick([circling(3, number), at(2, 22.0).unrelated()]),
        19 => tick([circling(3, number), at(2, -1.0).parent(3)]),
        ..26 => tick([circling(3, number), tumbling(number)]),
        26 => tick([entity(3).removed()]),
        _ => tick([]),
    });
    session.ops
}

fn rates() -> Vec<Value> {
    let mut session = session(&world());
    let step = |number| tick([circling(5, number)]);
    session.run(1, |number| pinning(&[5], tick([at(1, 0.1), circling(5, number)])));
    session.run(8, step);
    session.run(1, |number| pinning(&[], step(number)));
    session.run(10, step);
    session.run(8, |_| tick([]));
    session.run(9, step);
    session.run(1, |_| tick([EntityUpdate { teleport: true, ..at(5, 70.0) }]));
    session.run(1, |number| tick([EntityUpdate { teleport: true, ..circling(5, number) }]));
    session.run(7, step);
    session.run(1, |number| pinning(&[5], step(number)));
    session.run(10, |number| if number % 3 == 0 { tick([]) } else { step(number) });
    session.run(1, |number| pinning(&[], step(number)));
    session.run(2, step);
    session.wait(14);
    session.ops
}

fn bad_link() -> Vec<Value> {
    let mut session = session(&world());
    let step = |number| tick([circling(5, number)]);
    session.jitter = 0.09;
    session.run(40, step);
    session.jitter = 0.005;
    session.latency = 0.45;
    session.run(14, step);
    session.latency = LATENCY;
    session.run(10, step);
    session.link().ready = false;
    session.run(6, |number| tick([circling(5, number).event_with(1, b"boom")]));
    session.link().ready = true;
    session.run(6, step);
    session.draws = false;
    session.receives = false;
    session.run(4, step);
    session.link().ready = false;
    session.run(2000, step);
    session.draws = true;
    session.receives = true;
    session.link().ready = true;
    session.run(16, step);
    session.ops
}

fn restarts() -> Vec<Value> {
    let mut session = session(&world());
    let step = |number| match number {
        1 => tick([circling(5, 1), at(6, 1.0).parent(5)]),
        _ => to_viewer(tick([circling(5, number)]), number / 4, 1),
    };
    session.run(12, step);
    session.restart();
    session.run(10, step);
    session.connect();
    session.run(10, step);
    session.ops
}

fn datagrams() -> Vec<Value> {
    let mut session = Session::on_link(&world(), true);
    session.frame_seconds = 0.031;
    session.jitter = 0.08;
    session.loss = 0.25;
    let step = |number| {
        let mut tick =
            tick([circling(5, number), at(0, number as f64 / 10.0).yaw(f32::to_radians(0.0))]);
        tick.entities.extend(match number {
            1 | 18 => vec![at(1, 0.1)],
            12 => vec![EntityUpdate { teleport: true, ..at(1, 9.0) }],
            22 => vec![at(1, 3.0).event_with(1, b"boom").removed()],
            23 => vec![at(8, 50.0)],
            24..30 => vec![at(8, 50.0 + number as f64)],
            ..22 if number > 5 => vec![at(1, number as f64 / 4.0)],
            _ => vec![],
        });
        let ack = proto::InputAck { sequence: number / 2, ..Default::default() };
        tick.viewers.push(ViewerUpdate { input_ack: Some(ack), ..Default::default() });
        tick
    };
    for (ticks, frames_held, datagrams_held) in
        [(11, 0.0, 0.0), (8, 0.2, 0.0), (3, 0.0, 0.3), (14, 0.0, 0.0)]
    {
        session.frames_held = frames_held;
        session.datagrams_held = datagrams_held;
        session.run(ticks, step);
    }
    session.datagrams_held = 0.25;
    session.run(1, step);
    session.restart();
    session.frames_held = 0.15;
    session.datagrams_held = 0.0;
    session.run(10, step);
    session.loss = 1.0;
    session.run(2, step);
    session.wait(16);
    for (about, bytes) in [
        ("a frame's kind", "02ff7f7f000100"),
        ("a truncated header", "05ff7f7f00"),
        ("a delta", "05ff7f7f000100810002"),
        ("a teleport", "05ff7f7f000100e10002"),
        ("a leave", "05ff7f7f0001000800"),
        ("valid: a slot that is not held", "05ff7f7f000100a17f02"),
    ] {
        session.ops.push(json!({"op": "datagram", "now": 9, "about": about, "bytes": bytes}));
    }
    session.ops
}

/// Each case is a connection with two entities, the second a child, and then one more frame.
fn malformed() -> Vec<Value> {
    const FIRST: &str = "02 02 01 01 00  01 00 0c 01 00  a1 00 02  01 03 0d 01 01";
    let cases = [
        ("an empty message", ""),
        ("an unknown kind", "7f"),
        ("a truncated header", "02 00 02 01"),
        ("a gap in the sequence", "02 00 03 01 00"),
        ("a varint of 11 bytes", "02 00 02 ffffffffffffffffffff01 00"),
        ("a varint over 64 bits", "02 00 02 ffffffffffffffffff02 00"),
        ("an unknown record", "+ 3f"),
        ("a slot over 32 bits", "+ 08 8080808010"),
        ("a block longer than the frame", "+ 40 00 ffffffffffffffff7f 00"),
        ("a truncated yaw", "+ 88 00 01"),
        ("a yaw with an orientation", "+ 98 00 00000000000000"),
        ("a teleport that is not absolute", "+ c0 00"),
        ("a coordinate out of range", "+ a1 00 8080808080808008"),
        ("a delta that leaves the range", "+ 81 00 feffffffffffff07"),
        ("a delta without a position", "+ 81 03 02"),
        ("a rate shift of 8", "+ 06 00 08"),
        ("a slot that is not held", "+ 07 05 00 00"),
        ("a parent that is not held", "+ 01 04 0e 00 09"),
        ("an avatar that is not held", "+ 0d 09"),
        ("a slot that is held", "+ 01 00 0e 00 00"),
        ("an id that is held", "+ 01 04 0c 00 00"),
        ("a parent cycle", "+ 02 00 01 04"),
        ("a parent that leaves first", "+ 08 00"),
        ("valid: padded varints, an unknown flag, a missed", "02 80 8200 01 00  81 8000 8200  0b"),
        (
            "valid: the largest tick and wake",
            "02 00 02 ffffffffffffffffff01 00  04 00 ffffffffffffffffff01",
        ),
        ("valid: every unknown flag", "02 f0 02 01 00"),
        ("valid: an orientation with its spare bits set", "+ b0 00 ff87ecfff7"),
    ];
    let receive = |text: &str| {
        let bytes = text.replace('+', "02 00 02 01 00").replace(' ', "");
        json!({"op": "receive", "now": 0, "bytes": bytes})
    };
    let case = |(about, text): (&str, &str)| {
        let mut last = receive(text);
        last["about"] = about.into();
        [receive(WELCOME), receive(FIRST), last]
    };
    let mut ops: Vec<_> = cases.into_iter().flat_map(case).collect();
    for (about, text) in [
        ("a tick rate of 0", WELCOME.replace("0000000000003440", "0000000000000000")),
        (
            "a precision that is not a number",
            WELCOME.replace("7b14ae47e17a843f", "000000000000f87f"),
        ),
        ("an unknown up axis", WELCOME.replace("3f 01", "3f 03")),
        ("valid: a welcome with a field appended", format!("{WELCOME} 6c61746572")),
    ] {
        ops.push(
            json!({"op": "receive", "now": 0, "about": about, "bytes": text.replace(' ', "")}),
        );
    }
    ops
}

/// Welcomes with and without input limits. The first has two empty frames after it.
fn welcomes() -> Vec<Value> {
    let receive = |text: &str| json!({"op": "receive", "now": 0, "bytes": text.replace(' ', "")});
    let welcome = |(about, appended, limits): (&str, &str, Option<[u64; 3]>)| {
        let mut op = receive(&format!("{WELCOME} {appended}"));
        op["about"] = about.into();
        if let Some(limits) = limits {
            op["input_limits"] = json!(limits);
        }
        op
    };
    let cases = [
        ("valid: input limits", "8020 8004 8004", Some([4096, 512, 512])),
        ("valid: no input limits", "", Some([4096, 256, 256])),
        ("valid: no input allowed yet", "808040 14 00", Some([1 << 20, 20, 0])),
        ("valid: a field after the input limits", "8020 8004 0c ff", Some([4096, 512, 12])),
        ("a welcome that ends inside an input limit", "8020 8004 80", None),
    ];
    let mut ops = Vec::from(cases.map(welcome));
    ops.splice(1..1, ["02 00 01 01 00", "02 00 02 02 00"].map(receive));
    ops
}

/// A server that is three inputs behind, and disagrees in every way in turn.
fn prediction() -> Vec<Value> {
    let mut rng = Rng::seed_from_u64(2);
    let mut ops = vec![json!({"op": "start", "tick_rate": 30.0})];
    let (mut server, mut inputs) = (Walker::default(), Vec::new());
    for frame in 0..110 {
        if frame == 95 {
            inputs.clear();
            ops.push(json!({"op": "restart"}));
        }
        let input = [f64::from(rng.random_range(-10..10)) / 50.0, 0.125];
        inputs.push(input);
        ops.push(json!({"op": "predict", "sequence": inputs.len(), "turn": input[0], "distance": input[1]}));
        if let Some(sequence) = inputs.len().checked_sub(3).filter(|&sequence| sequence > 0) {
            server.step(&inputs[sequence - 1]);
            match frame {
                8 => server.x += 0.4,
                10 => server.yaw += 0.3,
                20..35 => server.z += 0.05,
                45 => server.x += 10.0,
                50..58 => server.x += 0.1 * f64::from(frame - 49),
                68 => server.z += 1.2,
                82 => server.yaw += 2.0,
                _ => {}
            }
            let ack = |sequence, Walker { x, z, yaw }| json!({"op": "reconcile", "sequence": sequence, "x": x, "z": z, "yaw": yaw});
            ops.push(ack(sequence, server));
            if frame == 40 {
                ops.push(ack(sequence - 1, Walker::default()));
            }
        }
        ops.push(json!({"op": "draw", "dt": 0.0331, "alpha": f64::from(frame % 5) / 4.0}));
    }
    ops
}
