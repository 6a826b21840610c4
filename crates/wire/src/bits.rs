//! Bit fields, lowest bit first, and the code that makes a small number short.

use crate::codec::{DecodeError, Reader, unzigzag, zigzag};

/// A coded number has at most this many bits, so that JavaScript's bit operators can read it.
const NUMBER_BITS: u32 = 31;
/// A signed number can be coded if its magnitude is under this.
pub const MAX_CODED: u64 = 1 << (NUMBER_BITS - 1);
/// A number's size is written in unary below this, and from here on in [`SIZE_BITS`].
const UNARY_SIZES: u32 = 8;
const SIZE_BITS: u32 = 5;

/// The number of bits up to the highest one that is set.
#[inline]
pub(crate) fn bit_length(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[inline]
pub(crate) fn low_bits(value: u64, count: u32) -> u64 {
    value & ((1 << count) - 1)
}

/// The number nearest to zero that has the same `count` low bits, of which there is at least one.
#[inline]
pub(crate) fn wrap(value: i64, count: u32) -> i64 {
    value << (64 - count) >> (64 - count)
}

/// Where bits are written.
pub trait BitSink {
    /// The most bits that one call of [`put`](Self::put) takes.
    const MAX_PUT: u32 = 56;

    /// Appends `count` bits. `value` has none above them.
    fn put(&mut self, value: u64, count: u32);

    /// Appends a number under 2^31. One of `order` bits or fewer takes a single bit more.
    #[inline]
    fn put_number(&mut self, number: u32, order: u32) {
        let size = bit_length(number.into()).saturating_sub(order);
        let (prefix, prefix_bits) = match size < UNARY_SIZES {
            true => (1 << size, size + 1),
            false => (u64::from(size) << UNARY_SIZES, UNARY_SIZES + SIZE_BITS),
        };
        // The size implies the highest bit.
        let rest = size.saturating_sub(1) + order;
        self.put(prefix | low_bits(number.into(), rest) << prefix_bits, prefix_bits + rest);
    }

    /// Appends a number whose magnitude is under [`MAX_CODED`].
    #[inline]
    fn put_signed(&mut self, number: i64, order: u32) {
        self.put_number(zigzag(number) as u32, order);
    }

    #[inline(always)]
    fn put_code(&mut self, code: &Code) {
        for start in (0..code.len).step_by(32) {
            let word = code.words[start as usize / 64] >> (start % 64);
            self.put(low_bits(word, 32), (code.len - start).min(32));
        }
    }
}

/// The bits of one entity's sample.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Code {
    /// The longest code has 233 bits, and `put` always touches the word after its own.
    words: [u64; 5],
    len: u32,
}

impl Code {
    #[inline]
    pub fn bit_count(&self) -> u32 {
        self.len
    }

    /// The first 64 bits.
    #[inline]
    pub fn first_word(&self) -> u64 {
        self.words[0]
    }
}

impl BitSink for Code {
    #[inline(always)]
    fn put(&mut self, value: u64, count: u32) {
        if self.len + count < u64::BITS {
            self.words[0] |= value << self.len;
        } else {
            self.words = spill(self.words, value, self.len);
        }
        self.len += count;
    }
}

/// The words go by value, so that a short code can stay in a register.
#[cold]
fn spill(mut words: [u64; 5], value: u64, at: u32) -> [u64; 5] {
    let (index, shift) = (at as usize / 64 % 4, at % 64);
    words[index] |= value << shift;
    words[index + 1] |= value >> 1 >> (63 - shift);
    words
}

/// Appends bits to a message. Dropping it writes the last of them, padded with zeros.
#[derive(Debug)]
pub struct BitWriter<'a> {
    out: &'a mut Vec<u8>,
    /// The bits that are not in the message yet, and their number.
    tail: u64,
    tail_bits: u32,
}

impl<'a> BitWriter<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, tail: 0, tail_bits: 0 }
    }

    /// The size of the whole message so far, in bits.
    #[inline]
    pub fn position(&self) -> usize {
        8 * self.out.len() + self.tail_bits as usize
    }
}

impl BitSink for BitWriter<'_> {
    #[inline(always)]
    fn put(&mut self, value: u64, count: u32) {
        self.tail |= value << self.tail_bits;
        self.tail_bits += count;
        if self.tail_bits >= u64::BITS {
            self.out.extend_from_slice(&self.tail.to_le_bytes());
            self.tail_bits -= u64::BITS;
            self.tail = value >> (count - self.tail_bits);
        }
    }
}

impl Drop for BitWriter<'_> {
    #[inline]
    fn drop(&mut self) {
        let len = self.position().div_ceil(8);
        self.out.extend_from_slice(&self.tail.to_le_bytes());
        self.out.truncate(len);
    }
}

/// Reads the bits at the front of a message. Each method takes the field's name for its error.
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    /// How many bits have been read.
    pub position: usize,
}

impl<'a> BitReader<'a> {
    #[inline]
    pub fn new(reader: &Reader<'a>) -> Self {
        Self { bytes: reader.0, position: 0 }
    }

    /// What follows the padding.
    #[inline]
    pub fn rest(&self) -> Reader<'a> {
        Reader(&self.bytes[self.position.div_ceil(8)..])
    }

    /// At least the next 56 bits, with zeros beyond the message's end.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = &self.bytes[self.position / 8..];
        let word = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.position % 8)
    }

    #[inline]
    fn skip(&mut self, count: u32, field: &'static str) -> Result<(), DecodeError> {
        if self.position + count as usize > 8 * self.bytes.len() {
            return Err(DecodeError::Truncated(field));
        }
        self.position += count as usize;
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, count: u32, field: &'static str) -> Result<u64, DecodeError> {
        let bits = low_bits(self.peek(), count);
        self.skip(count, field).map(|()| bits)
    }

    #[inline]
    pub fn flag(&mut self, field: &'static str) -> Result<bool, DecodeError> {
        Ok(self.take(1, field)? != 0)
    }

    #[inline]
    pub fn number(&mut self, order: u32, field: &'static str) -> Result<u32, DecodeError> {
        let bits = self.peek();
        let (size, prefix_bits) = match bits.trailing_zeros() {
            size @ ..UNARY_SIZES => (size, size + 1),
            _ => (low_bits(bits >> UNARY_SIZES, SIZE_BITS) as u32, UNARY_SIZES + SIZE_BITS),
        };
        if size + order > NUMBER_BITS {
            return Err(DecodeError::OutOfRange(field));
        }
        let rest = size.saturating_sub(1) + order;
        self.skip(prefix_bits + rest, field)?;
        Ok(low_bits(bits >> prefix_bits, rest) as u32 | u32::from(size > 0) << rest)
    }

    #[inline]
    pub fn signed(&mut self, order: u32, field: &'static str) -> Result<i64, DecodeError> {
        self.number(order, field).map(|number| unzigzag(number.into()))
    }
}
