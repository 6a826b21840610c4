//! `docs/protocol.md` says what the encoder does.

use std::{f32::consts::FRAC_PI_2, time::Duration};

use viewcast_wire::*;

const PAGE: &str = include_str!("../../../docs/protocol.md");
const PRECISION: Precision = Precision(0.01);

fn example_on_the_page() -> Vec<Vec<u8>> {
    let lines: Vec<_> = PAGE.lines().skip_while(|&line| line != "```hex").skip(1).collect();
    let block = lines.split(|&line| line == "```").next().unwrap();
    let bytes_of = |line: &&str| -> Vec<u8> {
        let pairs = line.split_whitespace().take_while(|&word| word != "#");
        pairs.map(|pair| u8::from_str_radix(pair, 16).unwrap()).collect()
    };
    let messages = block.split(|line| line.is_empty());
    messages.map(|message| message.iter().flat_map(bytes_of).collect()).collect()
}

fn header(sequence: u64, tick: u64) -> FrameHeader {
    FrameHeader { sequence, tick, time_micros: tick * 50_000, synced: true, ..Default::default() }
}

fn frame(header: FrameHeader, records: &[Record<'_>]) -> Vec<u8> {
    let mut out = Vec::new();
    header.encode(&mut out);
    records.iter().for_each(|record| record.encode(&mut out));
    out
}

fn motion(slot: Slot, kind: MotionKind, at: [f64; 3], turn: Option<Rotation>) -> Record<'static> {
    let (position, rotation) = (PRECISION.quantise(at).unwrap(), turn.and_then(Rotation::pack));
    Record::Motion { slot, motion: Motion { kind, position, rotation } }
}

#[test]
fn the_worked_example_is_what_the_encoder_writes() {
    use MotionKind::{Absolute, Delta, Teleport};
    let (slot, child) = (Slot(0), Slot(3));
    let welcome = Welcome {
        version: VERSION,
        capabilities: 0,
        viewer: 7,
        connection: 1,
        tick_rate: 20.0,
        precision: PRECISION,
        up_axis: UpAxis::Y,
        input_limits: Some(InputLimits { max_bytes: 4096, per_second: 512, at_once: 512 }),
    };
    let join = [
        Record::Enter { slot, id: 12, class: 1, parent: None },
        motion(slot, Absolute, [1.0, 0.0, -2.5], Some(Rotation::Yaw(FRAC_PI_2))),
        Record::Block { slot, id: 0, data: b"hi" },
        Record::Avatar { slot: Some(slot) },
        Record::Enter { slot: child, id: 300, class: 2, parent: Some(slot) },
        motion(child, Absolute, [0.0, 1.5, 0.0], Some(Rotation::Orientation([0.0, 0.6, 0.0, 0.8]))),
    ];
    let step = [
        Record::Wake { slot, micros_ago: 50_000 },
        motion(slot, Delta, [0.25, 0.0, 0.0], None),
        Record::InputAck { sequence: 1, state: b"" },
        Record::Event { slot: child, kind: 4, data: b"boom" },
        Record::Leave { slot: child, reason: LeaveReason::Removed },
    ];
    let jump = [
        Record::Traits { slot, class: 5, parent: None },
        motion(slot, Teleport, [90.0, 0.0, 0.0], None),
        Record::ClearBlocks { slot, mask: 1 },
        Record::Missed,
        Record::Message { kind: 1, data: b"gg" },
    ];
    let rest = [
        Record::Avatar { slot: None },
        Record::Rest { slot, micros_ago: 200_000 },
        Record::Rate { slot, shift: 2 },
    ];
    let leave = [Record::Leave { slot, reason: LeaveReason::OutOfView }];
    let retry = Retry::After(Duration::from_secs(1));
    let encoded = [
        ClientMessage::Hello { version: VERSION, capabilities: 0, token: "a.b.c" }.to_vec(),
        welcome.to_vec(),
        frame(header(1, 7), &join),
        ClientMessage::Ack { sequence: 1 }.to_vec(),
        ClientMessage::Input { sequence: 1, render_time_micros: Some(300_000), data: b"w" }
            .to_vec(),
        ClientMessage::Ping { number: 300 }.to_vec(),
        Pong { number: 300 }.to_vec(),
        frame(header(2, 8), &step),
        frame(FrameHeader { partial: true, ..header(3, 12) }, &jump),
        frame(header(4, 16), &rest),
        frame(FrameHeader { more: true, restart: true, ..header(5, 1) }, &leave),
        Close::new(CloseReason::ShuttingDown, retry, "bye").to_vec(),
    ];
    assert_eq!(example_on_the_page(), encoded);
}

#[test]
fn the_page_lists_every_close_reason_under_its_code() {
    for code in 0..=u8::MAX {
        let Ok(RelayMessage::Close(close)) = RelayMessage::decode(&[3, code, 0, 0, 0]) else {
            panic!("code {code} is refused");
        };
        if close.reason == CloseReason::Unknown {
            assert!(!PAGE.contains(&format!("\n| {code} | `")), "code {code} is listed");
        } else {
            assert_eq!(close.to_vec()[1], code);
            let row = format!("\n| {code} | `{}` |", close.reason.name());
            assert!(PAGE.contains(&row), "no row {row}");
        }
    }
}

#[test]
fn the_page_has_the_limits() {
    let figures = [
        format!("This is version {VERSION}."),
        format!("A frame is at most {} KiB", FRAME_BYTES / 1024),
        format!("no later than **{} ms**", ACK_INTERVAL.as_millis()),
        format!("at once when **{} KiB**", ACK_BYTES / 1024),
        format!("shift `u8`, at most {MAX_RATE_SHIFT}"),
    ];
    for figure in figures {
        assert!(PAGE.contains(&figure), "{figure}");
    }
}
