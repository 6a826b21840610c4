//! How a connection ends, and when and with which token the next one starts.

use super::*;

#[test]
fn a_close_comes_after_the_frames_before_it_unless_one_is_rejected() {
    let fault = Replica::new(&WELCOME.into()).apply(&frame(2, 0)).unwrap_err();
    for is_rejected in [false, true] {
        let mut it = Fixture::connected(WS);
        it.receive(frame(1, 0));
        it.receive(frame(2, 0));
        it.receive(close(Retry::Never).to_vec());
        it.receive(frame(3, 0));
        it.lose();
        assert!(matches!(it.event(), Some(Event::Frame { .. })));
        if is_rejected {
            it.session.reject(fault.clone());
            assert_eq!(it.disconnected().0, fault.clone().into());
        } else {
            assert!(matches!(it.event(), Some(Event::Frame { .. })));
            assert_eq!(it.disconnected(), (Error::Closed(close(Retry::Never)), None));
            assert!(it.session.is_finished());
        }
        assert_eq!(it.event(), None);
    }
}

#[test]
fn news_of_a_transport_that_was_closed_is_ignored() {
    let mut it = Fixture::connected(WS);
    it.session.reject(Replica::new(&WELCOME.into()).apply(b"").unwrap_err());
    let retry_in = it.disconnected().1;
    it.receive(frame(1, 0));
    it.receive_datagram(b"");
    it.lose();
    assert_eq!((it.event(), it.session.poll_action()), (None, None));
    assert_eq!(Some(it.wait()), retry_in);
    it.connect();
}

#[test]
fn a_transport_that_brought_no_welcome_is_aborted_after_ten_seconds() {
    let mut it = Fixture::new(config(WS, Some("t")));
    it.pass(3 * SECOND);
    it.open();
    assert_eq!(it.wait(), 7 * SECOND);
    assert_eq!(it.session.poll_action(), Some(Action::Abort));
    assert!(matches!(it.event(), Some(Event::Disconnected { error: Error::Timeout { .. }, .. })));
}

#[test]
fn waits_double_up_to_a_limit_until_a_connection_lasts() {
    let mut it = Fixture::connected(WS);
    let mut wait_after = |lasted| {
        it.pass(lasted);
        it.lose();
        let wait = it.back_off();
        it.connect();
        wait.as_secs_f64()
    };
    let waits: Vec<_> = (0..100).map(|_| wait_after(9 * SECOND)).collect();
    for (failures, wait) in (0..).zip(&waits) {
        let longest = (0.25 * 2f64.powi(failures)).min(10.0);
        assert!((longest / 2.0..=longest).contains(wait), "{wait} after {failures}");
    }
    assert_ne!(waits[98], waits[99]);
    assert!(wait_after(10 * SECOND) <= 0.25);
}

#[test]
fn after_a_shutdown_the_waits_grow_slowly_until_the_next_connection() {
    let mut it = Fixture::connected(WS);
    it.receive(Close::new(CloseReason::ShuttingDown, Retry::After(Duration::ZERO), "").to_vec());
    for failures in 0..50 {
        let (wait, longest) =
            (it.back_off().as_secs_f64(), (0.25 * 1.1f64.powi(failures)).min(10.0));
        assert!((longest / 2.0..=longest).contains(&wait), "{wait} after {failures}");
        it.fail_dial("refused");
    }
    it.back_off();
    it.connect();
    it.pass(10 * SECOND);
    it.lose();
    for _ in 0..3 {
        it.back_off();
        it.fail_dial("refused");
    }
    assert!(it.back_off() >= SECOND, "the waits double again");
}

#[test]
fn clients_that_fail_together_come_back_spread_out() {
    let wait = |seed| {
        let mut it = Fixture::new(Config { seed, ..config(WS, Some("t")) });
        it.fail_dial("refused");
        it.back_off().as_millis() / 25
    };
    let buckets: std::collections::BTreeSet<_> = (0..100).map(wait).collect();
    assert_eq!(Vec::from_iter(buckets), [5, 6, 7, 8, 9]);
}

#[test]
fn the_back_off_starts_when_the_application_takes_the_error() {
    let mut it = Fixture::connected(WS);
    it.lose();
    assert_eq!(it.session.poll_timeout(), None);
    it.pass(100 * SECOND);
    assert!(!it.session.is_finished());
    assert!(it.back_off() >= 125 * MILLI);
    it.connect();
}

#[test]
fn a_close_is_obeyed() {
    let retry_in = |config, retry| {
        let mut it = Fixture::new(config);
        it.open();
        it.receive(close(retry).to_vec());
        let (_, retry_in) = it.disconnected();
        assert_eq!(it.session.is_finished(), retry_in.is_none());
        retry_in
    };
    let (fixed, later) = (|| config(WS, Some("t")), Retry::After(10 * SECOND));
    assert_eq!(retry_in(fixed(), Retry::Never), None);
    assert_eq!(retry_in(fixed(), Retry::WithFreshToken), None);
    assert!(retry_in(fixed(), later) > Some(10 * SECOND));
    assert_eq!(retry_in(Config { reconnect: false, ..fixed() }, later), None);
}

#[test]
fn a_token_is_fetched_again_only_when_the_relay_asks_or_the_fetch_fails() {
    let mut it = Fixture::new(config(WS, None));
    assert_eq!(it.session.poll_action(), Some(Action::FetchToken));
    assert_eq!(it.wait(), 10 * SECOND);
    it.back_off();
    assert_eq!(it.session.poll_action(), Some(Action::FetchToken));
    it.session.handle_token(it.now, Err("no backend".into()));
    assert_eq!(it.disconnected().0.to_string(), "cannot get a token: no backend");
    it.wait();

    it.give_token("first");
    assert_eq!(it.fail_dial("refused").token, "first");
    it.back_off();
    it.connect();
    it.receive(close(Retry::WithFreshToken).to_vec());
    it.back_off();
    it.give_token("second");
    assert_eq!(it.dial().token, "second");
}

#[test]
fn a_token_with_pins_is_replaced_when_webtransport_reaches_nothing() {
    for (url, token, is_replaced) in
        [(HTTPS, PINNED, true), (HTTPS, "t", false), (WS, PINNED, false)]
    {
        let mut it = Fixture::new(Config { fallback: Fallback::Off, ..config(url, None) });
        it.give_token(token);
        it.connect();
        it.lose();
        it.back_off();
        it.fail_dial("refused");
        it.back_off();
        assert_eq!(it.session.poll_action() == Some(Action::FetchToken), is_replaced);
    }
}
