//! What a relay would send.

use viewcast_wire::{FrameHeader, Precision, Record, UpAxis, VERSION, Welcome};

pub const WELCOME: Welcome = Welcome {
    version: VERSION,
    capabilities: 0,
    viewer: 7,
    connection: 1,
    tick_rate: 20.0,
    precision: Precision(0.01),
    up_axis: UpAxis::Y,
    input_limits: None,
};

pub fn frame(sequence: u64, records: &[Record<'_>]) -> Vec<u8> {
    let mut out = Vec::new();
    FrameHeader { sequence, tick: sequence, ..FrameHeader::default() }.encode(&mut out);
    records.iter().for_each(|record| record.encode(&mut out));
    out
}
