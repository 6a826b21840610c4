//! Divides a step's records between frames and datagrams, for a link that has both.
//!
//! Plain motion goes in datagrams: if one is lost, the next replaces it. Everything else goes in
//! frames, with the motion that belongs to it. That includes the motion that ends at rest, so a
//! client converges whatever is lost.

use std::{ops::Range, time::Duration};

use foldhash::{HashMap, HashSet};
use viewcast_wire::{DatagramHeader, FrameHeader, MotionKind, Record, Records, Slot};

use crate::{DatagramPath, FrameSink, Stats};

/// A header and a motion always fit.
const SMALLEST_DATAGRAM: usize = 128;
const HEADER_BYTES: usize = 51;

/// A record, and the slot that decides its way if it could go in a datagram.
struct Item {
    bytes: Range<usize>,
    way: Way,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Frame,
    /// In a frame, and datagrams for the slot must wait for that frame.
    Fence(Slot),
    /// In a datagram, unless the slot is anchored.
    Motion(Slot),
    /// The input ack, with the avatar's motion if there is one.
    Ack(Option<Slot>),
}

/// Working memory, reused from viewer to viewer.
#[derive(Default)]
pub(super) struct Scratch {
    items: Vec<Item>,
    /// Where the items of each frame's worth of records end.
    ends: Vec<usize>,
    /// Slots whose motion must arrive with their other records.
    anchored: HashSet<Slot>,
    out: Vec<u8>,
}

/// One step's records for one viewer.
pub(super) struct Parcel<'a, C> {
    pub records: &'a [u8],
    /// Where the records may be cut into frames, and their end.
    pub cuts: C,
    /// For its frames, but for `sequence` and `more`.
    pub header: FrameHeader,
    /// The timeline needs this step's time.
    pub is_tick: bool,
    pub avatar: Option<Slot>,
    /// An input ack may be lost, because it will be repeated.
    pub ack_may_be_lost: bool,
}

/// What one connection's datagrams depend on.
#[derive(Default)]
pub(super) struct Splitter {
    /// The last frame's header.
    last: FrameHeader,
    datagrams: u64,
    /// By slot: the frame with its last enter, teleport or new parent, until that is acknowledged.
    /// Motion that overtook it would land on another entity, or in another place.
    fences: HashMap<Slot, u64>,
    fences_cleared_to: u64,
    /// Every datagram needs the frame in which the clock last went back.
    restart_frame: u64,
}

impl Splitter {
    /// Returns the bytes sent.
    pub fn send(
        &mut self,
        parcel: Parcel<'_, impl Iterator<Item = usize>>,
        (link, path, now): (&mut impl FrameSink, DatagramPath, Duration),
        scratch: &mut Scratch,
        stats: &mut Stats,
    ) -> usize {
        if std::mem::replace(&mut self.fences_cleared_to, path.frames_acked) != path.frames_acked {
            self.fences.retain(|_, frame| *frame > path.frames_acked);
        }
        let Parcel { records, header, is_tick, .. } = parcel;
        let max_bytes = path.max_bytes.max(SMALLEST_DATAGRAM);
        scratch.sort(parcel, max_bytes - HEADER_BYTES);

        let mut bytes = 0;
        self.send_frames(records, header, scratch, |frame, sequence| {
            link.send(&[frame], sequence, now);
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
            link.send_datagram(datagram, now);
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
        let is_framed = |item: &Item| matches!(item.way, Way::Frame | Way::Fence(_));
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
                if let Way::Fence(slot) = item.way {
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
                let fence = match item.way {
                    Way::Frame | Way::Fence(_) => continue,
                    Way::Motion(slot) | Way::Ack(Some(slot)) => fences.get(&slot).copied(),
                    Way::Ack(None) => None,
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
    /// Gives each record its way. `room` is what a datagram holds.
    fn sort(&mut self, parcel: Parcel<'_, impl Iterator<Item = usize>>, room: usize) {
        self.items.clear();
        self.ends.clear();
        self.anchored.clear();
        let mut start = 0;
        for end in parcel.cuts {
            let mut records = Records::new(&parcel.records[start..end]);
            while let Some(Ok(record)) = records.next() {
                let mut item =
                    Item { bytes: start..end - records.bytes_left(), way: self.way_of(record) };
                start = item.bytes.end;
                if let Way::Ack(_) = item.way {
                    let is_avatars =
                        |last: &mut Item| parcel.avatar.map(Way::Motion) == Some(last.way);
                    let is_in_part = self.items.len() > self.ends.last().copied().unwrap_or(0);
                    if let Some(motion) = self.items.pop_if(|last| is_in_part && is_avatars(last)) {
                        item.bytes.start = motion.bytes.start;
                    }
                    item.way = Way::Ack(parcel.avatar);
                    if !parcel.ack_may_be_lost || item.bytes.len() > room {
                        item.way = Way::Frame;
                        self.anchored.extend(parcel.avatar);
                    }
                }
                self.items.push(item);
            }
            self.ends.push(self.items.len());
        }
        if !self.anchored.is_empty() {
            for item in &mut self.items {
                if matches!(item.way, Way::Motion(slot) | Way::Ack(Some(slot)) if self.anchored.contains(&slot))
                {
                    item.way = Way::Frame;
                }
            }
        }
    }

    #[inline]
    fn way_of(&mut self, record: Record<'_>) -> Way {
        let (slot, way) = match record {
            Record::Motion { slot, motion } if motion.kind != MotionKind::Teleport => {
                return Way::Motion(slot);
            }
            Record::Motion { slot, .. }
            | Record::Enter { slot, .. }
            | Record::Traits { slot, .. }
            | Record::Avatar { slot: Some(slot) } => (slot, Way::Fence(slot)),
            Record::Rest { slot, .. } | Record::Event { slot, .. } | Record::Leave { slot, .. } => {
                (slot, Way::Frame)
            }
            Record::InputAck { .. } => return Way::Ack(None),
            _ => return Way::Frame,
        };
        self.anchored.insert(slot);
        way
    }
}
