//! What a relay would send.

use viewcast_wire::*;

pub const WELCOME: Welcome = Welcome {
    version: VERSION,
    capabilities: 0,
    viewer: 7,
    connection: 1,
    tick_rate: 20.0,
    precision: Precision(0.01),
    up_axis: UpAxis::Y,
    input_limits: InputLimits::DEFAULT,
};

pub fn frame(sequence: u64, records: &[Record<'_>]) -> Vec<u8> {
    frame_with(FrameHeader { sequence, tick: sequence, ..FrameHeader::default() }, records)
}

/// The header is written whole, so the frame needs none before it.
pub fn frame_with(header: FrameHeader, records: &[Record<'_>]) -> Vec<u8> {
    let (mut out, mut cursor) = (Vec::new(), Cursor::default());
    HeaderCoder::default().encode(header, &mut out);
    records.iter().for_each(|record| record.encode(&mut cursor, &mut out));
    out
}
