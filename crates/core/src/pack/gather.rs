//! Reads one viewer's words: the loop that most of a tick is spent in.

use viewcast_wire::{BitSink, Cursor, Record};

use super::samples::{SampleCode, Samples};
use crate::encode::{Delivery, Key, Lanes, Stream, Word};
use crate::view::Roster;

/// Keys are read this many at a time, and a run is a whole number of such batches.
const BATCH: usize = 64;
/// The longest code, and the eight bytes that each write touches.
const CODE_BYTES: usize = 30 + 8;
/// Memory beyond this is given back after an unusually large view.
const KEPT_BYTES: usize = 1 << 20;

/// Entities that may have fragments: one, or a run whose slots and handles both count up by one.
#[derive(Clone, Copy)]
pub(super) struct Flagged {
    /// The first one's index in the roster.
    pub index: u32,
    pub count: u32,
    pub flags: Word,
}

/// Working memory, reused from viewer to viewer.
#[derive(Default)]
pub(super) struct Gathered {
    /// A `Motions` record, and spare room.
    record: Vec<u8>,
    /// The size of the codes, or of the samples for a sink with datagrams.
    pub bit_count: usize,
    pub flagged: Vec<Flagged>,
}

impl Gathered {
    #[inline]
    pub fn motions_record(&self) -> &[u8] {
        &self.record[..1 + self.bit_count.div_ceil(8)]
    }

    pub fn gather_codes(&mut self, roster: &Roster, lanes: &Lanes) {
        if self.record.is_empty() || self.record.len() > KEPT_BYTES {
            *self = Self::default();
            Record::Motions.encode(&mut Cursor::default(), &mut self.record);
        }
        let (keys, words) = (roster.keys(), lanes.words(Delivery::Reliable));
        self.record.resize(self.record.len().max(1 + (keys.len() + 1) * CODE_BYTES), 0);
        self.flagged.clear();
        let mut bits = Bits { out: &mut self.record[1..], at: 0, tail: 0, tail_bits: 0 };
        let mut index = 0;
        while index < keys.len() {
            let (first, count) = (keys[index], run_length(roster, index));
            if let Some(shift) = first.shift().filter(|_| count > 0) {
                bits.copy(lanes.stream(shift), first.slot().0 as usize, count);
                let flags = words.mask(first) & Word::ANY_FRAGMENT;
                self.flagged.push(Flagged { index: index as u32, count: count as u32, flags });
                index += count;
                continue;
            }
            let (batch, mut flagged) = (&keys[index..keys.len().min(index + BATCH)], 0u64);
            for (at, &key) in batch.iter().enumerate() {
                let word = words.get(key);
                flagged |= u64::from(word.has(Word::ANY_FRAGMENT)) << at;
                lanes.put_code(word, &mut bits);
            }
            while flagged != 0 {
                let at = index + flagged.trailing_zeros() as usize;
                self.flagged.push(Flagged {
                    index: at as u32,
                    count: 1,
                    flags: words.get(keys[at]),
                });
                flagged &= flagged - 1;
            }
            index += batch.len();
        }
        self.bit_count = 8 * bits.at + bits.tail_bits as usize;
    }

    pub fn gather_samples(&mut self, roster: &Roster, lanes: &Lanes, samples: &mut Samples) {
        let words = lanes.words(Delivery::Lossy);
        self.flagged.clear();
        samples.clear();
        for (index, (&key, &handle)) in roster.keys().iter().zip(roster.handles()).enumerate() {
            let word = words.get(key);
            if word.has(Word::ANY_CODE) {
                samples.push(handle, SampleCode::Shared(word), lanes);
            }
            if word.has(Word::ANY_FRAGMENT) {
                self.flagged.push(Flagged { index: index as u32, count: 1, flags: word });
                samples.fenced.extend(word.has(Word::FENCE).then_some(handle));
            }
        }
        self.bit_count = samples.bit_count;
    }
}

/// The length of the run that starts at `index`, if the viewer follows its entities.
#[inline]
fn run_length(roster: &Roster, index: usize) -> usize {
    let (keys, handles) = (&roster.keys()[index..], &roster.handles()[index..]);
    let first = keys[0];
    let continues = |&(count, batch): &(usize, &[Key; BATCH])| {
        let start = first.0.wrapping_add((count * BATCH) as u32);
        let differences =
            |all, (at, key): (usize, &Key)| all | key.0 ^ start.wrapping_add(at as u32);
        let last = (count + 1) * BATCH - 1;
        batch[BATCH - 1].0 == first.0.wrapping_add(last as u32)
            && first.shift().is_some()
            && (handles[last].0 - handles[0].0) as usize == last
            && batch.iter().enumerate().fold(0, differences) == 0
    };
    BATCH * keys.as_chunks().0.iter().enumerate().take_while(continues).count()
}

/// Writes bits into memory that is known to be large enough, eight bytes at a time.
struct Bits<'a> {
    out: &'a mut [u8],
    at: usize,
    /// The bits of the byte at `at`, and their number.
    tail: u64,
    tail_bits: u32,
}

impl BitSink for Bits<'_> {
    #[inline(always)]
    fn put(&mut self, value: u64, count: u32) {
        let (bits, count) = (self.tail | value << self.tail_bits, self.tail_bits + count);
        self.out[self.at..self.at + 8].copy_from_slice(&bits.to_le_bytes());
        self.at += count as usize / 8;
        self.tail = bits >> (count & !7);
        self.tail_bits = count % 8;
    }
}

impl Bits<'_> {
    /// Appends the codes of `count` slots.
    #[inline]
    fn copy(&mut self, Stream { bytes, starts }: &Stream, first_slot: usize, count: usize) {
        let (mut from, to) = (starts[first_slot], starts[first_slot + count]);
        while from < to {
            let word_count = (to - from) / 64;
            if self.tail_bits == 0 && word_count > 0 {
                shift_words(
                    &bytes[from / 8..],
                    from % 8,
                    &mut self.out[self.at..][..8 * word_count],
                );
                self.at += 8 * word_count;
                from += 64 * word_count;
                continue;
            }
            // This leaves whole bytes, so that words can follow.
            let count = (to - from).min((Self::MAX_PUT - self.tail_bits) as usize);
            let word = u64::from_le_bytes(*bytes[from / 8..].first_chunk().expect("zeros follow"));
            self.put(word >> (from % 8) & ((1 << count) - 1), count as u32);
            from += count;
        }
    }
}

/// Fills `out` with the bits of `source` from bit `shift` on, which is under 8.
fn shift_words(source: &[u8], shift: usize, out: &mut [u8]) {
    let (words, next) = (source.as_chunks().0.iter(), source[1..].as_chunks().0.iter());
    for (out, (&word, &next)) in out.as_chunks_mut().0.iter_mut().zip(words.zip(next)) {
        *out = (u64::from_le_bytes(word) >> shift | u64::from_le_bytes(next) << (8 - shift))
            .to_le_bytes();
    }
}
