//! The session's decisions, with no sockets and a clock that the test moves.

use std::{iter, time::Duration};

use viewcast_client_core::Transport::{WebSocket, WebTransport};
use viewcast_client_core::{
    Action, Config, Dial, Error, Event, Fallback, Replica, Session, Transport,
};
use viewcast_wire::*;

const WS: &str = "ws://relay.test";
const HTTPS: &str = "https://relay.test";
const PINNED: &str = "pinned";
const SECOND: Duration = Duration::from_secs(1);
const MILLI: Duration = Duration::from_millis(1);
const WELCOME: Welcome = Welcome {
    version: VERSION,
    capabilities: DATAGRAMS,
    viewer: 7,
    connection: 1,
    tick_rate: 20.0,
    precision: Precision(0.01),
    up_axis: UpAxis::Y,
    input_limits: None,
};

fn config(url: &str, token: Option<&str>) -> Config {
    Config {
        url: url.into(),
        fallback: Fallback::SamePort,
        token: token.map(Into::into),
        has_pins: |token| token == PINNED,
        reconnect: true,
        seed: 1,
    }
}

fn frame(sequence: u64, padding: usize) -> Vec<u8> {
    let mut out = Vec::new();
    FrameHeader { sequence, ..FrameHeader::default() }.encode(&mut out);
    Record::Message { kind: 0, data: &vec![0; padding] }.encode(&mut out);
    out
}

fn close(retry: Retry) -> Close {
    Close::new(CloseReason::Unknown, retry, "")
}

fn ack(sequence: u64) -> Vec<u8> {
    ClientMessage::Ack { sequence }.to_vec()
}

fn input(sequence: u64, data: &[u8]) -> Vec<u8> {
    ClientMessage::Input { sequence, render_time_micros: None, data }.to_vec()
}

fn is_ping(message: &[u8]) -> bool {
    matches!(ClientMessage::decode(message), Ok(ClientMessage::Ping { .. }))
}

/// The fixture plays both the driver and the application of a session.
struct Fixture {
    session: Session,
    now: Duration,
}

impl Fixture {
    fn new(config: Config) -> Self {
        let mut it = Self { session: Session::new(config), now: 1000 * SECOND };
        it.pass(Duration::ZERO);
        it
    }

    fn connected(url: &str) -> Self {
        let mut it = Self::new(config(url, Some("t")));
        it.connect();
        it
    }

    /// Opens the next dial, welcomes it, and takes the event.
    fn connect(&mut self) -> Transport {
        let transport = self.open();
        self.receive(WELCOME.to_vec());
        assert_eq!(self.event(), Some(Event::Connected { welcome: WELCOME.into(), transport }));
        transport
    }

    fn send_input(&mut self, data: &[u8], render_micros: Option<u64>) -> Result<u64, Error> {
        self.session.send_input(self.now, data, render_micros)
    }

    fn open(&mut self) -> Transport {
        let Dial { transport, token, .. } = self.dial();
        self.session.handle_dial(self.now, transport, Ok(()));
        let hello =
            ClientMessage::Hello { version: VERSION, capabilities: DATAGRAMS, token: &token };
        assert_eq!(self.sent(), [hello.to_vec()]);
        transport
    }

    fn dial(&mut self) -> Dial {
        match self.session.poll_action() {
            Some(Action::Dial(dial)) => dial,
            other => panic!("{other:?} is not a dial"),
        }
    }

    fn fail_dial(&mut self, cause: &str) -> Dial {
        let dial = self.dial();
        self.session.handle_dial(self.now, dial.transport, Err(cause.into()));
        dial
    }

    fn give_token(&mut self, token: &str) {
        assert_eq!(self.session.poll_action(), Some(Action::FetchToken));
        self.session.handle_token(self.now, Ok(token.into()));
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.session.handle_timeout(self.now);
    }

    /// Moves the clock to the session's deadline, and returns how far that was.
    fn wait(&mut self) -> Duration {
        let time = self.session.poll_timeout().expect("there is a deadline") - self.now;
        self.pass(time);
        time
    }

    fn receive(&mut self, message: Vec<u8>) {
        self.session.handle_message(self.now, message.into());
    }

    fn receive_datagram(&mut self, datagram: &[u8]) {
        self.session.handle_datagram(self.now, datagram.to_vec().into());
    }

    fn lose(&mut self) {
        self.session.handle_error(self.now, Error::ended());
    }

    fn sent(&mut self) -> Vec<Vec<u8>> {
        iter::from_fn(|| self.session.poll_transmit()).collect()
    }

    fn sent_but_pings(&mut self) -> Vec<Vec<u8>> {
        self.sent().into_iter().filter(|message| !is_ping(message)).collect()
    }

    fn event(&mut self) -> Option<Event> {
        let has_event = self.session.has_event();
        let event = self.session.poll_event(self.now);
        assert_eq!(event.is_some(), has_event);
        event
    }

    /// The bytes of the frames and datagrams that are waiting.
    fn received(&mut self) -> Vec<Vec<u8>> {
        let bytes = |event| match event {
            Event::Frame { bytes, .. } | Event::Datagram { bytes, .. } => bytes.to_vec(),
            other => panic!("{other:?} has no bytes"),
        };
        iter::from_fn(|| self.event()).map(bytes).collect()
    }

    /// Takes the action that drops the transport, and the event that says why.
    fn disconnected(&mut self) -> (Error, Option<Duration>) {
        let action = self.session.poll_action();
        assert!(matches!(action, Some(Action::Abort | Action::Close { .. })), "{action:?}");
        match self.event() {
            Some(Event::Disconnected { error, retry_in }) => (error, retry_in),
            other => panic!("{other:?} is not the end"),
        }
    }

    /// Waits out the back-off after a connection or an attempt has ended.
    fn back_off(&mut self) -> Duration {
        let retry_in = self.disconnected().1.expect("the session retries");
        assert_eq!(self.wait(), retry_in);
        retry_in
    }
}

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

#[test]
fn pongs_measure_the_round_trip_and_impossible_ones_do_not() {
    let mut it = Fixture::connected(WS);
    assert_eq!(it.session.round_trip(), None);
    for (delay, smoothed) in [(80, 0.08), (160, 0.09)] {
        it.wait();
        let sent = it.sent().concat();
        let Ok(ClientMessage::Ping { number }) = ClientMessage::decode(&sent) else { panic!() };
        it.pass(delay * MILLI);
        it.receive(Pong { number }.to_vec());
        it.receive(Pong { number: u64::MAX }.to_vec());
        assert!((it.session.round_trip().unwrap() - smoothed).abs() < 1e-9);
    }
    assert_eq!(it.event(), None);
}

#[test]
fn ten_pings_in_silence_end_the_connection_however_long_the_app_slept() {
    let interruptions: [fn(&mut Fixture); 2] =
        [|it| it.receive(Pong { number: 0 }.to_vec()), |it| it.receive(frame(1, ACK_BYTES))];
    for interrupt in interruptions {
        let mut it = Fixture::connected(HTTPS);
        (0..9).for_each(|_| it.pass(SECOND));
        interrupt(&mut it);
        it.received();
        it.sent();
        for _ in 0..10 {
            it.pass(100 * SECOND);
            assert!(matches!(&it.sent()[..], [ping] if is_ping(ping)));
        }
        assert_eq!(it.wait(), SECOND);
        assert!(matches!(it.disconnected().0, Error::Timeout { .. }));
    }
}

/// Passes so many seconds, in which datagrams arrive and the stream may answer.
fn play(it: &mut Fixture, seconds: u32, stream_answers: bool) {
    for _ in 0..seconds {
        it.pass(SECOND);
        it.receive_datagram(b"");
        if stream_answers {
            it.receive(Pong { number: 0 }.to_vec());
        }
        it.received();
    }
}

#[test]
fn a_stream_that_stalls_while_datagrams_go_on_gives_the_fallback_the_lead_for_good() {
    let mut it = Fixture::connected(HTTPS);
    play(&mut it, 40, true);
    play(&mut it, 10, false);
    assert_eq!(it.wait(), SECOND);
    let (error, _) = it.disconnected();
    assert!(matches!(error, Error::Timeout { detail, .. } if detail.contains("stream stalled")));
    it.wait();
    assert_eq!(it.connect(), WebSocket);
    it.lose();
    it.back_off();
    assert_eq!(it.connect(), WebSocket);
}

#[test]
fn a_busy_stream_has_stalled_if_the_last_datagram_was_frames_ahead_of_it() {
    for (follows_frame, leader) in [(14, WebTransport), (15, WebSocket)] {
        let mut it = Fixture::connected(HTTPS);
        play(&mut it, 40, true);
        it.receive(frame(10, 0));
        let mut datagram = Vec::new();
        DatagramHeader { follows_frame, ..Default::default() }.encode(&mut datagram);
        it.receive_datagram(&datagram);
        it.received();
        (0..11).for_each(|_| it.pass(SECOND));
        it.back_off();
        assert_eq!(it.connect(), leader);
    }
}

#[test]
fn neither_a_stall_that_passes_nor_a_dead_link_counts_against_webtransport() {
    let mut it = Fixture::connected(HTTPS);
    play(&mut it, 9, false);
    play(&mut it, 40, true);
    play(&mut it, 1, false);
    (0..10).for_each(|_| it.pass(SECOND));
    it.back_off();
    assert_eq!(it.connect(), WebTransport);
}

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
    for sequence in 1..=256 {
        assert_eq!(it.send_input(b"", None), Ok(sequence));
    }
    assert_eq!(it.send_input(b"", None), Err(Error::InputsWaiting));
    assert_eq!(it.session.poll_transmit(), Some(input(1, b"")));
    it.now += 4 * MILLI;
    assert_eq!(it.send_input(b"", None), Ok(257));
    it.session.close(Error::NotConnected);
    assert!(!it.session.is_finished());
    let unsent = (2..=257).map(|sequence| input(sequence, b"")).collect();
    assert_eq!(it.session.poll_action(), Some(Action::Close { unsent }));
    assert!(it.session.is_finished());
}

#[test]
fn inputs_keep_to_the_limits_of_the_welcome() {
    let mut it = Fixture::new(config(WS, Some("t")));
    it.open();
    let limits = viewcast_wire::InputLimits { max_bytes: 3, per_second: 100, at_once: 7 };
    it.receive(Welcome { input_limits: Some(limits), ..WELCOME }.to_vec());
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
