//! What waits for the application.

use super::*;

#[test]
fn a_full_inbox_stops_the_reading_and_does_not_blame_the_relay() {
    for (padding, frames) in [(0, 32), (100 << 10, 3), (1 << 20, 1)] {
        let mut it = Fixture::connected(WS);
        for sequence in 1..=frames {
            assert!(it.session.can_receive());
            it.receive(frame(sequence, padding));
        }
        assert!(!it.session.can_receive());
        (0..100).for_each(|_| it.pass(SECOND));
        assert_eq!(it.sent(), [ack(frames)]);
        assert!(matches!(it.event(), Some(Event::Frame { .. })));
        assert!(it.session.can_receive());
    }
}

#[test]
fn events_keep_their_order_and_only_the_oldest_datagrams_are_dropped() {
    let mut it = Fixture::new(config(HTTPS, Some("t")));
    it.open();
    it.receive_datagram(b"before the welcome");
    it.receive(WELCOME.to_vec());
    assert!(matches!(it.event(), Some(Event::Connected { .. })));
    assert_eq!(it.event(), None);

    let mut expected = Vec::new();
    for number in 0..300_u64 {
        it.pass(MILLI);
        it.receive_datagram(&number.to_le_bytes());
        expected.extend((number >= 300 - 256).then(|| number.to_le_bytes().to_vec()));
        if number % 100 == 0 {
            it.pass(MILLI);
            it.receive(frame(number, 0));
            expected.push(frame(number, 0));
        }
    }
    assert_eq!(it.received(), expected);
}

#[test]
fn bytes_are_counted_over_a_whole_second() {
    let mut it = Fixture::connected(HTTPS);
    it.receive(frame(1, 100));
    it.receive_datagram(&[0; 50]);
    it.received();
    assert_eq!(it.session.bytes_per_second(), 0.0);
    it.pass(2 * SECOND);
    it.received();
    assert_eq!(it.session.bytes_per_second(), (frame(1, 100).len() + 50) as f64 / 2.0);
}
