//! Which address and transport are tried, and in what order.

use super::*;

#[test]
fn the_fallback_starts_after_two_seconds_or_a_failure() {
    let mut it = Fixture::new(config(HTTPS, Some("t")));
    assert_eq!(it.dial().transport, WebTransport);
    assert_eq!(it.session.poll_action(), None);
    assert_eq!(it.wait(), 2 * SECOND);
    assert_eq!(it.fail_dial("refused").transport, WebSocket);
    assert_eq!(it.wait(), 4 * SECOND);
    let causes = "no answer over UDP; and at wss://relay.test:443/: refused";
    assert_eq!(it.disconnected().0.to_string(), format!("cannot connect to {HTTPS}: {causes}"));

    it.wait();
    assert_eq!(it.fail_dial("bad certificate").transport, WebTransport);
    assert_eq!(it.connect(), WebSocket);
}

#[test]
fn webtransport_can_still_win_after_the_fallback_has_failed() {
    let mut it = Fixture::new(config(HTTPS, Some("t")));
    it.dial();
    it.wait();
    it.fail_dial("refused");
    it.pass(3 * SECOND);
    it.session.handle_dial(it.now, WebTransport, Ok(()));
    it.receive(WELCOME.to_vec());
    assert!(matches!(it.event(), Some(Event::Connected { transport: WebTransport, .. })));
}

#[test]
fn the_fallback_leads_once_if_webtransport_brings_no_welcome() {
    let mut it = Fixture::new(config(HTTPS, Some("t")));
    assert_eq!(it.open(), WebTransport);
    assert_eq!(it.wait(), 10 * SECOND);
    assert_eq!((it.session.poll_action(), it.event()), (Some(Action::Abort), None));
    assert_eq!(it.fail_dial("refused").transport, WebSocket);
    assert_eq!(it.open(), WebTransport);
    assert_eq!(it.wait(), 10 * SECOND);
    it.back_off();
    assert_eq!(it.dial().transport, WebTransport);
}

#[test]
fn the_fallback_leads_only_after_webtransport_is_lost_early() {
    let leader_after = |lasted, error| {
        let mut it = Fixture::connected(HTTPS);
        it.pass(lasted);
        it.session.handle_error(it.now, error);
        it.back_off();
        let leader = it.connect();
        if leader == WebSocket {
            it.lose();
            it.back_off();
            assert_eq!(it.dial().transport, WebTransport);
        }
        leader
    };
    assert_eq!(leader_after(29 * SECOND, Error::ended()), WebSocket);
    assert_eq!(leader_after(30 * SECOND, Error::ended()), WebTransport);
    assert_eq!(leader_after(SECOND, Error::Closed(close(Retry::After(SECOND)))), WebTransport);
}

#[test]
fn the_fallback_is_plain_only_on_loopback_where_both_schemes_are_tried() {
    let assert_tries = |host: &str, token, schemes: &[&str], address: &str| {
        let mut it = Fixture::new(config(&format!("https://{host}"), Some(token)));
        it.fail_dial("refused");
        for scheme in schemes {
            let uri = it.fail_dial("refused").uri;
            assert_eq!(uri.to_string(), format!("{scheme}://{address}/v1/watch"));
        }
        let error = it.disconnected().0.to_string();
        let names = |scheme| error.contains(&format!("at {scheme}://{address}/: refused"));
        assert!(schemes.iter().all(names), "{error}");
        assert_eq!(error.contains("plain only on loopback"), token == PINNED && schemes == ["wss"]);
    };
    for host in ["localhost", "LOCALHOST", "127.0.0.1", "127.8.9.10", "[::1]"] {
        let address = format!("{host}:7401");
        assert_tries(&address, PINNED, &["ws", "wss"], &address);
        assert_tries(&address, "t", &["wss", "ws"], &address);
    }
    let names = ["relay.test", "localhost.relay.test", "127.0.0.1.relay.test", "notlocalhost"];
    for token in [PINNED, "t"] {
        for host in names.into_iter().chain(["192.168.0.127", "[fd00::1]"]) {
            assert_tries(host, token, &["wss"], &format!("{host}:443"));
        }
        assert_tries("localhost:1@relay.test", token, &["wss"], "relay.test:443");
    }
}

#[test]
fn the_second_scheme_is_tried_at_once_while_webtransport_is_silent() {
    let mut it = Fixture::new(config("https://localhost", Some(PINNED)));
    it.dial();
    it.wait();
    it.fail_dial("it answered HTTP 400");
    assert_eq!(it.connect(), WebSocket);
}

#[test]
fn a_url_gets_the_relays_path_and_keeps_its_own_path_and_query() {
    for (url, expected) in [
        ("ws://relay.test", "ws://relay.test/v1/watch"),
        ("ws://relay.test:1?region=eu", "ws://relay.test:1/v1/watch?region=eu"),
        ("wss://relay.test/eu?a=1", "wss://relay.test/eu?a=1"),
    ] {
        assert_eq!(Fixture::new(config(url, Some("t"))).dial().uri.to_string(), expected);
    }
}

#[test]
fn an_unusable_url_is_final() {
    let bad_fallback = Config { fallback: Fallback::Url(HTTPS.into()), ..config(HTTPS, Some("t")) };
    for config in [config("ftp://relay.test", Some("t")), bad_fallback] {
        let mut it = Fixture::new(config);
        let Some(Event::Disconnected { error, retry_in: None }) = it.event() else { panic!() };
        assert!(matches!(error, Error::UnusableUrl { .. }) && it.session.is_finished());
    }
}
