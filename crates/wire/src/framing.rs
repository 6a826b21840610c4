//! Length-prefixed messages, as on WebTransport's stream and in a client's datagrams.

use std::ops::Range;

use crate::codec::{DecodeError, Reader, put_varint};

/// Appends one message, which is the pieces end to end.
pub fn put_message(out: &mut Vec<u8>, pieces: &[&[u8]]) {
    put_varint(out, pieces.iter().map(|piece| piece.len() as u64).sum());
    pieces.iter().for_each(|piece| out.extend_from_slice(piece));
}

/// Finds the first message, once all of it is there. A length over `max_bytes` fails at once.
pub fn first_message(bytes: &[u8], max_bytes: usize) -> Result<Option<Range<usize>>, DecodeError> {
    let mut reader = Reader(bytes);
    let len = match reader.varint("length") {
        Err(DecodeError::Truncated(_)) => return Ok(None),
        len => usize::try_from(len?).ok().filter(|&len| len <= max_bytes),
    };
    let len = len.ok_or(DecodeError::OutOfRange("length"))?;
    let start = bytes.len() - reader.0.len();
    Ok((len <= reader.0.len()).then(|| start..start + len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_found_only_when_whole_and_refused_by_its_length_alone() {
        let mut bytes = Vec::new();
        put_message(&mut bytes, &[&[1; 100], &[2; 200]]);
        assert_eq!(bytes[..3], [0xac, 0x02, 1]);
        assert!((0..bytes.len()).all(|len| first_message(&bytes[..len], 300) == Ok(None)));
        bytes.push(9);
        assert_eq!(first_message(&bytes, 300), Ok(Some(2..302)));
        assert!(first_message(&bytes[..2], 299).is_err());
        assert!(first_message(&[0xff; 10], usize::MAX).is_err());
    }
}
