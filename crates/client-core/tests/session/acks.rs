//! When frames are acknowledged.

use super::*;

#[test]
fn small_frames_share_an_ack_that_is_due_from_the_first() {
    let mut it = Fixture::connected(WS);
    it.receive(frame(1, 0));
    it.pass(ACK_DELAY - MILLI);
    it.receive(frame(2, 0));
    assert!(it.sent_but_pings().is_empty());
    assert_eq!(it.wait(), MILLI);
    assert_eq!(it.sent_but_pings(), [ack(2)]);
    it.pass(ACK_DELAY);
    assert!(it.sent_but_pings().is_empty());
}

#[test]
fn enough_bytes_are_acknowledged_at_once_and_only_the_newest_ack_waits() {
    let mut it = Fixture::connected(WS);
    it.receive(frame(1, ACK_BYTES / 2));
    assert!(it.sent().is_empty());
    it.receive(frame(2, ACK_BYTES / 2));
    assert_eq!(it.sent(), [ack(2)]);
    it.receive(frame(3, ACK_BYTES));
    it.receive(frame(4, ACK_BYTES));
    it.receive(frame(5, 0));
    assert_eq!(it.sent(), [ack(4)]);
}

#[test]
fn an_ack_that_is_nearly_due_goes_when_a_datagram_arrives() {
    let mut it = Fixture::connected(HTTPS);
    it.receive(frame(1, 0));
    it.pass(ACK_DELAY - ACK_LEEWAY - MILLI);
    it.receive_datagram(b"");
    assert!(it.sent_but_pings().is_empty());
    it.pass(MILLI);
    it.receive_datagram(b"");
    assert_eq!(it.sent_but_pings(), [ack(1)]);
}
