//! Seeded messages survive encoding, and cut or random bytes are refused without a panic.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use viewcast_wire::*;

const SEEDS: u64 = 2_000;

fn for_each_seed(mut test: impl FnMut(&mut Rng)) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        test(&mut Rng::seed_from_u64(seed));
    }
}

/// Returns a number of any length in bits, and often at the edge of a length.
fn number(rng: &mut Rng) -> u64 {
    let bits = if rng.random_bool(0.3) { u64::MAX } else { rng.random() };
    bits.checked_shr(rng.random_range(0..=64)).unwrap_or(0)
}

fn data(rng: &mut Rng) -> &'static [u8] {
    static BYTES: [u8; 300] = [0xa5; 300];
    &BYTES[..[0, 1, 127, 128, 300][rng.random_range(0..5)]]
}

fn motion(rng: &mut Rng) -> Motion {
    let kind = [MotionKind::Delta, MotionKind::Absolute, MotionKind::Teleport];
    let position = [(); 3].map(|()| {
        let size = number(rng).min(2 * MAX_COORDINATE as u64) as i64;
        size * rng.random_range(-1..=1)
    });
    let yaw = PackedRotation::Yaw(rng.random());
    let rotation = [None, Some(yaw), Some(PackedRotation::Orientation(rng.random()))];
    Motion {
        kind: kind[rng.random_range(0..3)],
        position,
        rotation: rotation[rng.random_range(0..3)],
    }
}

fn record(rng: &mut Rng) -> Record<'static> {
    let mut any_slot = || Slot((number(rng) as u32).min(u32::MAX - 1));
    let (slot, other) = (any_slot(), any_slot());
    let other = rng.random_bool(0.5).then_some(other);
    let (wide, narrow, data) = (number(rng), number(rng) as u32, data(rng));
    match rng.random_range(0..18) {
        0 => Record::Enter { slot, id: wide, class: narrow, parent: other },
        1 => Record::Traits { slot, class: narrow, parent: other },
        2 => Record::Block { slot, id: rng.random_range(0..MAX_BLOCKS as u8), data },
        3 => Record::ClearBlocks { slot, mask: wide },
        4 => Record::Wake { slot, micros_ago: wide },
        5 => Record::Rest { slot, micros_ago: wide },
        6 => Record::Rate { slot, shift: rng.random_range(0..=MAX_RATE_SHIFT) },
        7 => Record::Event { slot, kind: narrow, data },
        8 => Record::Leave { slot, reason: LeaveReason::Removed },
        9 => Record::Leave { slot, reason: LeaveReason::OutOfView },
        10 => Record::Message { kind: narrow, data },
        11 => Record::Missed,
        12 => Record::InputAck { sequence: wide, state: data },
        13 => Record::Avatar { slot: other },
        _ => Record::Motion { slot, motion: motion(rng) },
    }
}

fn header(rng: &mut Rng) -> FrameHeader {
    let [more, synced, partial, restart] = rng.random();
    let [sequence, tick, time_micros] = [(); 3].map(|()| number(rng));
    FrameHeader { sequence, tick, time_micros, more, synced, partial, restart }
}

/// The whole decodes, with or without bytes appended, and every shorter start is truncated.
macro_rules! assert_only_whole_decodes {
    ($side:ident, $bytes:expr, $expected:expr) => {
        let (bytes, expected) = ($bytes, Ok($expected));
        assert_eq!($side::decode(&bytes), expected);
        assert_eq!($side::decode(&[&bytes[..], b"later"].concat()), expected);
        for cut in 0..bytes.len() {
            let decoded = $side::decode(&bytes[..cut]);
            assert!(matches!(decoded, Err(DecodeError::Truncated(_))), "{cut}: {decoded:?}");
        }
    };
}

#[test]
fn client_messages_round_trip() {
    for_each_seed(|rng| {
        let render_time_micros = rng.random_bool(0.7).then(|| number(rng).min(u64::MAX - 1));
        for message in [
            ClientMessage::Hello { version: number(rng), capabilities: number(rng), token: "t.ö" },
            ClientMessage::Ack { sequence: number(rng) },
            ClientMessage::Ping { number: number(rng) },
            ClientMessage::Input { sequence: number(rng), render_time_micros, data: data(rng) },
        ] {
            assert_only_whole_decodes!(ClientMessage, message.to_vec(), message);
        }
    });
}

#[test]
fn welcomes_and_closes_round_trip() {
    for_each_seed(|rng| {
        let welcome = Welcome {
            version: number(rng),
            capabilities: number(rng),
            viewer: number(rng),
            connection: number(rng),
            tick_rate: rng.random_range(0.1..1000.0),
            precision: Precision(rng.random_range(1e-6..10.0)),
            up_axis: if rng.random() { UpAxis::Y } else { UpAxis::Z },
            input_limits: None,
        };
        let [max_bytes, per_second, at_once] = [(); 3].map(|()| number(rng));
        let input_limits = Some(InputLimits { max_bytes, per_second, at_once });
        let newer = Welcome { input_limits, ..welcome };
        let (bytes, older_len) = ([&newer.to_vec()[..], b"later"].concat(), welcome.to_vec().len());
        for cut in 0..=bytes.len() {
            match RelayMessage::decode(&bytes[..cut]) {
                decoded if cut == older_len => {
                    assert_eq!(decoded, Ok(RelayMessage::Welcome(welcome)));
                }
                decoded if cut >= newer.to_vec().len() => {
                    assert_eq!(decoded, Ok(RelayMessage::Welcome(newer)));
                }
                decoded => assert!(matches!(decoded, Err(DecodeError::Truncated(_))), "{cut}"),
            }
        }
        let pong = Pong { number: number(rng) };
        assert_only_whole_decodes!(RelayMessage, pong.to_vec(), RelayMessage::Pong(pong));

        let after = Retry::After(Duration::from_millis((number(rng) as u32).into()));
        let retry = [Retry::Never, after, Retry::WithFreshToken][rng.random_range(0..3)];
        let close = Close::new(CloseReason::TooSlow, retry, "très lent");
        assert_only_whole_decodes!(RelayMessage, close.to_vec(), RelayMessage::Close(close));
    });
}

#[test]
fn a_frame_cut_at_any_byte_gives_its_whole_records_and_then_an_error() {
    for_each_seed(|rng| {
        let (header, records) = (header(rng), [(); 4].map(|()| record(rng)));
        let mut bytes = Vec::new();
        header.encode(&mut bytes);
        assert!(bytes.len() <= FrameHeader::MAX_BYTES);
        let mut ends = vec![bytes.len()];
        for record in records {
            record.encode(&mut bytes);
            ends.push(bytes.len());
        }
        for cut in 0..=bytes.len() {
            let frame = match RelayMessage::decode(&bytes[..cut]) {
                Err(DecodeError::Truncated(_)) if cut < ends[0] => continue,
                Ok(RelayMessage::Frame(frame)) if cut >= ends[0] => frame,
                other => panic!("cut at {cut}: {other:?}"),
            };
            assert_eq!(frame.header, header);
            let mut decoded: Vec<_> = frame.records.collect();
            if !ends.contains(&cut) {
                assert!(matches!(decoded.pop(), Some(Err(DecodeError::Truncated(_)))));
            }
            let whole = ends[1..].iter().filter(|&&end| end <= cut).count();
            assert_eq!(decoded, records.map(Ok)[..whole]);
        }
    });
}

#[test]
fn garbage_is_refused_or_is_a_record_that_round_trips() {
    let (mut accepted, mut refused) = (0, 0);
    for_each_seed(|rng| {
        for first in 0..=u8::MAX {
            let mut bytes = vec![first];
            let byte = |rng: &mut Rng| [0, 1, 0x80, 0xff, rng.random()][rng.random_range(0..5)];
            bytes.extend((0..rng.random_range(0..40)).map(|_| byte(rng)));
            assert!(
                ClientMessage::decode(&bytes).is_err() || RelayMessage::decode(&bytes).is_err()
            );
            for record in Records::new(&bytes) {
                let Ok(record) = record else {
                    refused += 1;
                    continue;
                };
                let mut again = Vec::new();
                record.encode(&mut again);
                assert!(Records::new(&again).eq([Ok(record)]), "{bytes:02x?}");
                accepted += 1;
            }
        }
    });
    assert!(accepted > SEEDS && refused > SEEDS, "{accepted} accepted, {refused} refused");
}

#[test]
fn values_outside_the_protocol_are_refused_by_name() {
    use DecodeError::{OutOfRange, Truncated, UnknownRecord};
    let varint = |tag: &[u8], length, last| [tag, &vec![0xff; length], &[last]].concat();
    let records = [
        (vec![0x00], UnknownRecord(0x00)),
        (vec![0x0e], UnknownRecord(0x0e)),
        (vec![0xc0, 0], UnknownRecord(0xc0)),
        (vec![0x98, 0], UnknownRecord(0x98)),
        (vec![0x06, 0, 8], OutOfRange("rate")),
        (varint(&[0x08], 4, 0x10), OutOfRange("slot")),
        (varint(&[0x03, 0], 9, 0x02), OutOfRange("block mask")),
        (varint(&[0x81, 0], 7, 0x0f), OutOfRange("position")),
        (varint(&[0x40, 0], 9, 0x01), Truncated("block")),
    ];
    for (bytes, error) in records {
        assert_eq!(Records::new(&bytes).collect::<Vec<_>>(), [Err(error)]);
    }

    let welcome = |rate: f64, precision: f64, up: u8| {
        [&[1, 1, 0, 0, 0][..], &rate.to_le_bytes(), &precision.to_le_bytes(), &[up]].concat()
    };
    let messages = [
        (welcome(f64::NAN, 1.0, 1), "tick rate"),
        (welcome(1.0, 0.0, 1), "precision"),
        (welcome(1.0, 1.0, 0), "up axis"),
        (vec![3, 1, 3, 0, 0], "retry"),
        (vec![3, 1, 0, 0, 1, 0xff], "close detail"),
    ];
    for (bytes, field) in messages {
        assert_eq!(RelayMessage::decode(&bytes), Err(OutOfRange(field)));
    }
}
