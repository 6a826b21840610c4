//! Puts a recording with datagrams back in the order that the relay sent it, so that each message
//! can be compared with its own tick.

use viewcast_wire::{DatagramHeader, HeaderCoder};

/// After a lost datagram, an entity that has stopped may be out of date until its rest is sent.
const TICKS_TO_RECOVER: u64 = 20;

pub(super) struct Sent<'a> {
    pub message: &'a [u8],
    /// Whether the replica should now be current: no part of this tick is still to come, or was lost.
    pub completes_view: bool,
}

struct Placed<'a> {
    message: &'a [u8],
    /// The frame that the message is or follows, and then its number if it is a datagram.
    order: (u64, u64),
    tick: u64,
}

pub(super) fn as_sent(messages: &[Box<[u8]>]) -> Vec<Sent<'_>> {
    let mut headers = HeaderCoder::default();
    let mut placed = Vec::new();
    for message in messages {
        let (order, tick) = match (DatagramHeader::decode(message), headers.decode(message)) {
            (Ok(header), _) => ((header.follows_frame, header.number), header.tick),
            (_, Ok(header)) => ((header.sequence, 0), header.tick),
            _ => ((headers.last().sequence, 0), 0),
        };
        placed.push(Placed { message, order, tick });
    }
    if placed.iter().all(|each| each.order.1 == 0) {
        return messages.iter().map(|message| Sent { message, completes_view: true }).collect();
    }
    // The recording may have ended before the frame that its last datagrams follow.
    placed.retain(|each| each.order.0 <= headers.last().sequence);
    placed.sort_by_key(|each| each.order);

    let (mut number, mut recovers_at) = (0, 0);
    let sent = placed.iter().enumerate().map(|(index, each)| {
        if each.order.1 != 0 {
            if each.order.1 != number + 1 {
                recovers_at = each.tick.saturating_add(TICKS_TO_RECOVER);
            }
            number = each.order.1;
        }
        let mut later = placed[index + 1..].iter();
        let completes_view = each.tick >= recovers_at
            && later.clone().next().is_some_and(|next| next.tick > each.tick)
            && later.find(|next| next.order.1 != 0).is_some_and(|next| next.order.1 == number + 1);
        Sent { message: each.message, completes_view }
    });
    sent.collect()
}
