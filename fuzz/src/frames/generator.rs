//! What a relay sends: mostly frames that follow from the ones before, and sometimes anything.

use viewcast_fuzz::Draw;
use viewcast_wire::*;

/// Two payloads of this size overflow what a scene keeps waiting.
static LARGE: [u8; 9 << 20] = [0; 9 << 20];

#[derive(Default)]
pub struct Generator {
    sequence: u64,
    time_micros: u64,
    held: Vec<Slot>,
    large_messages: u8,
}

impl Generator {
    pub fn welcome(&mut self, draw: &mut Draw) -> Vec<u8> {
        *self = Self { large_messages: self.large_messages, ..Self::default() };
        let welcome = Welcome {
            version: VERSION,
            capabilities: draw.pick(&[0, DATAGRAMS]),
            viewer: 0,
            connection: 0,
            tick_rate: draw.usually(&[20.0, 128.0, 0.001, 10_000.0]),
            precision: Precision(draw.usually(&[0.01, 1e-9, 1e6])),
            up_axis: draw.pick(&[UpAxis::Y, UpAxis::Z]),
            input_limits: draw.maybe(|_| Default::default()),
        };
        draw.damaged(welcome.to_vec())
    }

    pub fn frame(&mut self, draw: &mut Draw) -> Vec<u8> {
        self.sequence += 1;
        let step = draw.usually(&[50_000, 50_000, 50_000, 0, 1, 7_000_000, -100_000]);
        self.time_micros = self.time_micros.wrapping_add_signed(step);
        let header = FrameHeader {
            sequence: self.sequence,
            tick: self.sequence,
            time_micros: self.time_micros,
            more: draw.one_in(8),
            synced: true,
            partial: draw.one_in(8),
            restart: draw.one_in(32),
        };
        let mut frame = Vec::new();
        header.encode(&mut frame);
        for _ in 0..draw.below(8) {
            self.record(draw).encode(&mut frame);
        }
        draw.damaged(frame)
    }

    /// Makes a datagram that is in its place among the frames, or early, or late.
    pub fn datagram(&mut self, draw: &mut Draw) -> Vec<u8> {
        self.time_micros = self.time_micros.wrapping_add(draw.pick(&[50_000, 0]));
        let frame = self.sequence.wrapping_add_signed(draw.usually(&[0, 0, 1, -1]));
        let header = DatagramHeader {
            number: draw.small(8),
            follows_frame: frame,
            needs_frame: draw.pick(&[frame, 0]),
            tick: 0,
            time_micros: self.time_micros.saturating_sub(draw.usually(&[0, 0, 200_000])),
        };
        let mut datagram = Vec::new();
        header.encode(&mut datagram);
        for _ in 0..draw.below(4) {
            let motion = Motion { kind: MotionKind::Absolute, ..motion(draw) };
            let record = match self.slot(draw) {
                Some(slot) if !draw.one_in(4) => Record::Motion { slot, motion },
                _ => Record::InputAck { sequence: draw.small(8), state: draw.bytes(2) },
            };
            record.encode(&mut datagram);
        }
        draw.damaged(datagram)
    }

    /// When ticks stop, everything comes to rest.
    pub fn last_frame(&self, time_micros: u64) -> Vec<u8> {
        let sequence = self.sequence + 1;
        let mut frame = Vec::new();
        FrameHeader { sequence, time_micros, ..Default::default() }.encode(&mut frame);
        for &slot in &self.held {
            Record::Rest { slot, micros_ago: 0 }.encode(&mut frame);
        }
        frame
    }

    fn slot(&self, draw: &mut Draw) -> Option<Slot> {
        match draw.one_in(64) {
            true => Some(Slot(draw.any::<u32>().min(u32::MAX - 1))),
            false => (!self.held.is_empty()).then(|| draw.pick(&self.held)),
        }
    }

    fn record<'a>(&mut self, draw: &mut Draw<'a>) -> Record<'a> {
        let (subject, other) = (self.slot(draw), draw.maybe(|draw| self.slot(draw)).flatten());
        let micros = |draw: &mut Draw| draw.usually(&[0, 50_000, 200_000, u64::MAX]);
        match (draw.below(18), subject) {
            (0 | 1, _) | (_, None) => {
                let slot = (0..).map(Slot).find(|slot| !self.held.contains(slot)).unwrap();
                self.held.push(slot);
                Record::Enter { slot, id: draw.usually(&[slot.0.into()]), class: 0, parent: other }
            }
            (2..6, Some(slot)) => Record::Motion { slot, motion: motion(draw) },
            (6, Some(slot)) => Record::Traits { slot, class: draw.usually(&[0, 1]), parent: other },
            (7, Some(slot)) => Record::Block { slot, id: draw.below(64), data: draw.bytes(2) },
            (8, Some(slot)) => Record::ClearBlocks { slot, mask: draw.usually(&[1, u64::MAX]) },
            (9, Some(slot)) => Record::Wake { slot, micros_ago: micros(draw) },
            (10, Some(slot)) => Record::Rest { slot, micros_ago: micros(draw) },
            (11, Some(slot)) => Record::Rate { slot, shift: draw.below(MAX_RATE_SHIFT + 1) },
            (12, Some(slot)) => Record::Event { slot, kind: 0, data: draw.bytes(2) },
            (13, Some(slot)) => {
                self.held.retain(|&held| held != slot);
                let reason = draw.pick(&[LeaveReason::Removed, LeaveReason::OutOfView]);
                Record::Leave { slot, reason }
            }
            (14, _) if self.large_messages < 2 && draw.one_in(128) => {
                self.large_messages += 1;
                Record::Message { kind: 0, data: &LARGE }
            }
            (14, _) => Record::Message { kind: 0, data: draw.bytes(2) },
            (15, _) => Record::InputAck { sequence: draw.small(8), state: draw.bytes(2) },
            (16, _) => Record::Avatar { slot: other },
            _ => Record::Missed,
        }
    }
}

fn motion(draw: &mut Draw) -> Motion {
    let coordinate = |_| draw.usually(&[0, 0, 1, -70, 300, MAX_COORDINATE, -MAX_COORDINATE]);
    Motion {
        position: [(); 3].map(coordinate),
        kind: draw.pick(&[MotionKind::Absolute, MotionKind::Delta, MotionKind::Teleport]),
        rotation: match draw.below(4) {
            2 => Some(PackedRotation::Yaw(draw.any())),
            3 => Some(PackedRotation::Orientation(draw.any())),
            _ => None,
        },
    }
}
