//! Short ways to write a frame, and to collect what a decoder makes of a message.

use viewcast_wire::*;

/// The header of a connection's first frame.
pub const FIRST_HEADER: [u8; 4] = [0x80, 1, 0, 0];

pub fn encode(records: &[Record<'_>], mut out: Vec<u8>) -> Vec<u8> {
    let mut cursor = Cursor::default();
    records.iter().for_each(|record| record.encode(&mut cursor, &mut out));
    out
}

/// The header of the frame that the decoder expects next.
pub fn next_header(decoder: &Decoder) -> Vec<u8> {
    vec![0x80, (decoder.last_header().sequence + 1) as u8, 0, 0]
}

/// Returns the items before any error, too.
pub fn read_frame<'a>(
    decoder: &mut Decoder,
    frame: &'a [u8],
) -> (Vec<Item<'a>>, Result<FrameHeader, DecodeError>) {
    let mut items = Vec::new();
    let header = decoder.frame(frame, |item, _| {
        items.push(item);
        Ok(())
    });
    (items, header)
}

pub fn read_datagram<'a>(
    decoder: &mut Decoder,
    datagram: &'a [u8],
) -> (Vec<Item<'a>>, Result<Option<DatagramHeader>, DecodeError>) {
    let mut items = Vec::new();
    let header = decoder.datagram(datagram, |item, _| {
        items.push(item);
        Ok(())
    });
    (items, header)
}
