//! Inputs, their limits and their datagrams.

use super::*;

#[test]
fn inputs_wait_for_the_application_to_hear_of_each_connection() {
    let mut it = Fixture::new(config(WS, Some("t")));
    for _ in 0..2 {
        it.open();
        it.receive(WELCOME.to_vec());
        assert_eq!(it.send_input(b"", None), Err(Error::NotConnected));
        it.event();
        assert_eq!(it.send_input(b"", None), Ok(1));
        assert_eq!(it.session.poll_datagram(1000), None);
        it.lose();
        assert_eq!(it.send_input(b"", None), Err(Error::NotConnected));
        it.back_off();
    }
}

#[test]
fn a_refused_input_leaves_no_gap_and_closing_sends_the_rest() {
    let mut it = Fixture::connected(WS);
    for sequence in 1..=512 {
        assert_eq!(it.send_input(b"", None), Ok(sequence));
    }
    assert_eq!(it.send_input(b"", None), Err(Error::InputsWaiting));
    assert_eq!(it.session.poll_transmit(), Some(input(1, b"")));
    it.now += 2 * MILLI;
    assert_eq!(it.send_input(b"", None), Ok(513));
    it.session.close(Error::NotConnected);
    assert!(!it.session.is_finished());
    let unsent = (2..=513).map(|sequence| input(sequence, b"")).collect();
    assert_eq!(it.session.poll_action(), Some(Action::Close { unsent }));
    assert!(it.session.is_finished());
}

#[test]
fn inputs_keep_to_the_limits_of_the_welcome() {
    let mut it = Fixture::new(config(WS, Some("t")));
    it.open();
    let limits = InputLimits { max_bytes: 3, per_second: 100, at_once: 7 };
    it.receive(Welcome { input_limits: limits, ..WELCOME }.to_vec());
    it.event();
    let refusal = it.send_input(b"four", None);
    assert!(matches!(refusal, Err(Error::InputTooLarge { bytes: 4, limit: 3, .. })), "{refusal:?}");
    let last_sequences = [0, 255, 5000].map(|millis| {
        it.now += millis * MILLI;
        (0..1000).map_while(|_| it.send_input(b"one", None).ok()).last()
    });
    assert_eq!(last_sequences, [Some(7), Some(32), Some(132)]);
}

#[test]
fn a_link_that_takes_nothing_holds_a_bounded_number_of_inputs() {
    let mut it = Fixture::connected(WS);
    let sent = (0..20_000).map_while(|_| {
        it.now += 4 * MILLI;
        it.send_input(b"", None).ok()
    });
    assert_eq!(sent.last(), Some(8192));
}

#[test]
fn each_input_gets_a_datagram_with_as_many_before_it_as_fit() {
    let framed = |sequences: std::ops::RangeInclusive<u64>| {
        let mut out = Vec::new();
        sequences.for_each(|sequence| framing::put_message(&mut out, &[&input(sequence, b"x")]));
        out
    };
    let mut it = Fixture::connected(HTTPS);
    (0..11).for_each(|_| assert!(it.send_input(b"x", None).is_ok()));
    for newest in 1..=10_u64 {
        let oldest = newest.saturating_sub(7).max(1);
        assert_eq!(it.session.poll_datagram(1000), Some(framed(oldest..=newest)));
    }
    assert_eq!(it.session.poll_datagram(framed(10..=11).len()), Some(framed(10..=11)));
    it.send_input(&[0; 1000], None).unwrap();
    it.send_input(b"x", None).unwrap();
    assert_eq!(it.session.poll_datagram(1000), Some(framed(13..=13)));
    assert_eq!(it.session.poll_datagram(1000), None);
    assert_eq!(it.sent().len(), 13);
}
