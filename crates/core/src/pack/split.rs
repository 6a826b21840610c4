//! Divides a revision's records between frames and datagrams, for a sink that has both.
//!
//! Plain motion goes in datagrams: if one is lost, the next replaces it. Everything else goes in
//! frames, with the motion that belongs to it. That includes the motion that ends at rest, so a
//! client converges whatever is lost.

use std::{ops::Range, time::Duration};

use foldhash::{HashMap, HashSet};
use viewcast_wire::{DatagramHeader, FrameHeader, MotionKind, Record, Records};

use crate::ids::WireSlot;
use crate::sink::{DatagramPath, FrameSink};
use crate::stats::Stats;

/// A header and a motion always fit.
const SMALLEST_DATAGRAM: usize = 128;
const HEADER_BYTES: usize = 51;

/// Where a record is, and its channel.
struct Item {
    bytes: Range<usize>,
    channel: Channel,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Channel {
    Frame,
    /// The record goes in a frame, and datagrams for the slot must wait for that frame.
    Fence(WireSlot),
    /// The record goes in a datagram, unless its slot is in `forced_reliable`.
    Motion(WireSlot),
    /// The input ack, with the avatar's motion if there is one.
    Ack(Option<WireSlot>),
}

/// Working memory, reused from viewer to viewer.
#[derive(Default)]
pub(super) struct Scratch {
    items: Vec<Item>,
    /// Where the items of each frame's worth of records end.
    ends: Vec<usize>,
    /// Slots whose motion must arrive with their other records.
    forced_reliable: HashSet<WireSlot>,
    out: Vec<u8>,
}

/// One revision's records for one viewer.
pub(super) struct Batch<'a, C> {
    pub records: &'a [u8],
    /// Where the records may be cut into frames, and their end.
    pub cuts: C,
    /// The header of its frames, but for `sequence` and `more`.
    pub header: FrameHeader,
    /// The timeline needs this revision's time.
    pub is_tick: bool,
    pub avatar: Option<WireSlot>,
    /// An input ack may be lost, because it will be repeated.
    pub ack_may_be_lost: bool,
}

/// What one connection's datagrams depend on.
#[derive(Default)]
pub(super) struct Splitter {
    /// The last frame's header.
    last: FrameHeader,
    datagrams: u64,
    /// The frame with each slot's last enter, teleport or new parent, until that is acknowledged.
    /// Motion that overtook that frame would land on another entity, or in another place.
    fences: HashMap<WireSlot, u64>,
    fences_cleared_to: u64,
    /// Every datagram needs the frame in which the clock last went back.
    restart_frame: u64,
}

impl Splitter {
    /// Returns the bytes sent.
    pub fn send(
        &mut self,
        batch: Batch<'_, impl Iterator<Item = usize>>,
        (sink, path, now): (&mut impl FrameSink, DatagramPath, Duration),
        scratch: &mut Scratch,
        stats: &mut Stats,
    ) -> usize {
        if std::mem::replace(&mut self.fences_cleared_to, path.frames_acked) != path.frames_acked {
            self.fences.retain(|_, frame| *frame > path.frames_acked);
        }
        let Batch { records, header, is_tick, .. } = batch;
        let max_bytes = path.max_bytes.max(SMALLEST_DATAGRAM);
        scratch.sort(batch, max_bytes - HEADER_BYTES);

        let mut bytes = 0;
        self.send_frames(records, header, scratch, |frame, sequence| {
            sink.send(&[frame], sequence, now);
            bytes += frame.len();
            stats.frames += 1;
        });
        let FrameHeader { tick, time_micros, .. } = header;
        let header = DatagramHeader {
            follows_frame: self.last.sequence,
            tick,
            time_micros,
            ..Default::default()
        };
        self.send_datagrams(records, (header, max_bytes, is_tick), scratch, |datagram| {
            sink.send_datagram(datagram, now);
            bytes += datagram.len();
            stats.datagrams += 1;
        });
        bytes
    }

    fn send_frames(
        &mut self,
        records: &[u8],
        mut header: FrameHeader,
        scratch: &mut Scratch,
        mut send: impl FnMut(&[u8], u64),
    ) {
        let Scratch { items, ends, out, .. } = scratch;
        let is_framed = |item: &Item| matches!(item.channel, Channel::Frame | Channel::Fence(_));
        let flags = |header: FrameHeader| (header.synced, header.partial);
        let is_news =
            self.last.sequence == 0 || header.restart || flags(header) != flags(self.last);
        let Some(last) = items.iter().rposition(is_framed).or(is_news.then_some(0)) else {
            return;
        };
        let mut start = 0;
        for &end in ends.iter() {
            let (part, more) = (&items[start..end], end <= last && end < items.len());
            start = end;
            if more && !part.iter().any(is_framed) {
                continue;
            }
            let sequence = self.last.sequence + 1;
            let synced = if more { self.last.synced } else { header.synced };
            self.last = FrameHeader { sequence, more, synced, ..header };
            out.clear();
            self.last.encode(out);
            if std::mem::take(&mut header.restart) {
                self.restart_frame = sequence;
            }
            for item in part.iter().filter(|item| is_framed(item)) {
                out.extend_from_slice(&records[item.bytes.clone()]);
                if let Channel::Fence(slot) = item.channel {
                    self.fences.insert(slot, sequence);
                }
            }
            send(out, sequence);
            if !more {
                return;
            }
        }
    }

    /// Fenced motion has datagrams of its own, so that a lost frame holds up only its own entities.
    fn send_datagrams(
        &mut self,
        records: &[u8],
        (header, max_bytes, is_tick): (DatagramHeader, usize, bool),
        scratch: &mut Scratch,
        mut send: impl FnMut(&[u8]),
    ) {
        let Scratch { items, out, .. } = scratch;
        let Self { datagrams, fences, restart_frame, .. } = self;
        let mut newest_fence = 0;
        for is_fenced in [false, true] {
            let needs_frame = newest_fence.max(*restart_frame);
            let mut begin = |out: &mut Vec<u8>| {
                *datagrams += 1;
                DatagramHeader { number: *datagrams, needs_frame, ..header }.encode(out);
            };
            out.clear();
            if is_tick && !is_fenced {
                begin(out);
            }
            for item in items.iter() {
                let fence = match item.channel {
                    Channel::Frame | Channel::Fence(_) => continue,
                    Channel::Motion(slot) | Channel::Ack(Some(slot)) => fences.get(&slot).copied(),
                    Channel::Ack(None) => None,
                };
                newest_fence = newest_fence.max(fence.unwrap_or(0));
                if fence.is_some() != is_fenced {
                    continue;
                }
                if out.len() + item.bytes.len() > max_bytes {
                    send(out);
                    out.clear();
                }
                if out.is_empty() {
                    begin(out);
                }
                out.extend_from_slice(&records[item.bytes.clone()]);
            }
            if !out.is_empty() {
                send(out);
            }
            if newest_fence == 0 {
                return;
            }
        }
    }
}

impl Scratch {
    /// Gives each record its channel. `room` is what a datagram holds.
    fn sort(&mut self, batch: Batch<'_, impl Iterator<Item = usize>>, room: usize) {
        self.items.clear();
        self.ends.clear();
        self.forced_reliable.clear();
        let mut start = 0;
        for end in batch.cuts {
            let mut records = Records::new(&batch.records[start..end]);
            while let Some(Ok(record)) = records.next() {
                let mut item = Item {
                    bytes: start..end - records.bytes_left(),
                    channel: self.channel_of(record),
                };
                start = item.bytes.end;
                if let Channel::Ack(_) = item.channel {
                    let is_avatars =
                        |last: &mut Item| batch.avatar.map(Channel::Motion) == Some(last.channel);
                    let is_in_part = self.items.len() > self.ends.last().copied().unwrap_or(0);
                    if let Some(motion) = self.items.pop_if(|last| is_in_part && is_avatars(last)) {
                        item.bytes.start = motion.bytes.start;
                    }
                    item.channel = Channel::Ack(batch.avatar);
                    if !batch.ack_may_be_lost || item.bytes.len() > room {
                        item.channel = Channel::Frame;
                        self.forced_reliable.extend(batch.avatar);
                    }
                }
                self.items.push(item);
            }
            debug_assert_eq!(start, end, "every record that is packed can be decoded");
            self.ends.push(self.items.len());
        }
        if !self.forced_reliable.is_empty() {
            for item in &mut self.items {
                if let Channel::Motion(slot) | Channel::Ack(Some(slot)) = item.channel
                    && self.forced_reliable.contains(&slot)
                {
                    item.channel = Channel::Frame;
                }
            }
        }
    }

    #[inline]
    fn channel_of(&mut self, record: Record<'_>) -> Channel {
        let (slot, channel) = match record {
            Record::Motion { slot, motion } if motion.kind != MotionKind::Teleport => {
                return Channel::Motion(slot);
            }
            Record::Motion { slot, .. }
            | Record::Enter { slot, .. }
            | Record::Traits { slot, .. }
            | Record::Avatar { slot: Some(slot) } => (slot, Channel::Fence(slot)),
            Record::Rest { slot, .. } | Record::Event { slot, .. } | Record::Leave { slot, .. } => {
                (slot, Channel::Frame)
            }
            Record::InputAck { .. } => return Channel::Ack(None),
            _ => return Channel::Frame,
        };
        self.forced_reliable.insert(slot);
        channel
    }
}
