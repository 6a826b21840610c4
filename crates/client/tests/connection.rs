//! The connection, against a scripted relay on a real socket.
#![cfg(feature = "websocket")]

mod support;

use std::time::Duration;

use futures_util::{FutureExt, SinkExt, StreamExt};
use support::{WELCOME, frame};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};
use viewcast_client::{Connection, Error};
use viewcast_wire::*;

const DEADLINE: Duration = Duration::from_secs(30);

struct Relay(WebSocketStream<TcpStream>);

impl Relay {
    async fn send(&mut self, message: Vec<u8>) {
        self.0.send(Message::binary(message)).await.unwrap();
    }

    async fn receive(&mut self) -> Message {
        loop {
            let message = self.receive_or_ping().await;
            let data = message.clone().into_data();
            if !matches!(ClientMessage::decode(&data), Ok(ClientMessage::Ping { .. })) {
                return message;
            }
        }
    }

    async fn receive_or_ping(&mut self) -> Message {
        tokio::time::timeout(DEADLINE, self.0.next()).await.unwrap().unwrap().unwrap()
    }

    async fn expect(&mut self, message: ClientMessage<'_>) {
        assert_eq!(ClientMessage::decode(&self.receive().await.into_data()), Ok(message));
    }

    async fn wait_for_ack(&mut self, wanted: u64) {
        loop {
            match ClientMessage::decode(&self.receive().await.into_data()).unwrap() {
                ClientMessage::Ack { sequence } if sequence < wanted => {}
                other => return assert_eq!(other, ClientMessage::Ack { sequence: wanted }),
            }
        }
    }
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    (listener, url)
}

async fn answer_hello(answer: Vec<u8>) -> (Relay, Result<Connection, Error>) {
    let (listener, url) = listen().await;
    let accepting = async {
        let (socket, _) = listener.accept().await.unwrap();
        // Dropping the socket with a ping unread resets it, which would lose a delayed message.
        socket.set_nodelay(true).unwrap();
        let mut relay = Relay(tokio_tungstenite::accept_async(socket).await.unwrap());
        relay
            .expect(ClientMessage::Hello { version: VERSION, capabilities: DATAGRAMS, token: "t" })
            .await;
        relay.send(answer).await;
        relay
    };
    tokio::join!(accepting, Connection::connect(&url, "t"))
}

async fn connect() -> (Relay, Connection) {
    let (relay, connection) = answer_hello(WELCOME.to_vec()).await;
    (relay, connection.unwrap())
}

fn close() -> Close {
    Close::new(CloseReason::Replaced, Retry::Never, "elsewhere")
}

fn fault(error: Error) -> String {
    let Error::Malformed(fault) = error else { panic!("{error:?} blames no message") };
    fault.to_string()
}

fn input(sequence: u64) -> ClientMessage<'static> {
    ClientMessage::Input { sequence, render_time_micros: Some(0), data: b"jump" }
}

#[tokio::test]
async fn a_small_frame_is_acknowledged_before_the_application_reads_it() {
    let (mut relay, mut connection) = connect().await;
    assert_eq!(connection.welcome(), &WELCOME.into());
    assert!(connection.next().now_or_never().is_none(), "cancelling loses nothing");
    relay.send(frame(1, &[])).await;
    relay.expect(ClientMessage::Ack { sequence: 1 }).await;
    let snapshot = connection.next().await.unwrap();
    assert_eq!((snapshot.header.sequence, snapshot.bytes), (1, frame(1, &[]).len()));
}

#[tokio::test]
async fn a_large_frame_is_acknowledged_without_waiting() {
    let (mut relay, mut connection) = connect().await;
    relay.send(frame(1, &[Record::Message { kind: 0, data: &[0; ACK_BYTES] }])).await;
    connection.next().await.unwrap();
    // A connection that is dropped sends no ack that it had put off.
    drop(connection);
    relay.expect(ClientMessage::Ack { sequence: 1 }).await;
}

#[tokio::test]
async fn acks_stop_with_the_application_and_resume_with_it() {
    let (mut relay, mut connection) = connect().await;
    for sequence in 1..=100 {
        relay.send(frame(sequence, &[])).await;
    }
    relay.wait_for_ack(32).await;
    connection.send_input(b"jump", Some(0)).unwrap();
    relay.expect(input(1)).await;
    for sequence in 1..=100 {
        assert_eq!(connection.next().await.unwrap().header.sequence, sequence);
    }
    relay.wait_for_ack(100).await;
}

#[tokio::test]
async fn a_refused_input_leaves_no_gap_and_dropping_sends_the_rest() {
    let (mut relay, mut connection) = connect().await;
    // On this single thread nothing is sent until the test waits.
    for sequence in 1..=512 {
        assert_eq!(connection.send_input(b"jump", Some(0)), Ok(sequence));
    }
    let refusal = connection.send_input(&[0; 4097], Some(0));
    assert!(matches!(refusal, Err(Error::InputTooLarge { .. })), "{refusal:?}");
    relay.expect(input(1)).await;
    // This earns the next input.
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert_eq!(connection.send_input(b"jump", Some(0)), Ok(513));
    drop(connection);
    for sequence in 2..=513 {
        relay.expect(input(sequence)).await;
    }
    assert!(relay.receive().await.is_close());
}

#[tokio::test]
async fn a_close_comes_after_the_frames_before_it_and_stays() {
    let (mut relay, mut connection) = connect().await;
    relay.send(frame(1, &[])).await;
    relay.send(close().to_vec()).await;
    drop(relay);
    connection.next().await.unwrap();
    assert_eq!(connection.next().await, Err(Error::Closed(close())));
    assert_eq!(connection.next().await, Err(Error::Closed(close())));
    assert_eq!(connection.send_input(b"", None), Err(Error::Closed(close())));
}

#[tokio::test]
async fn anything_but_a_welcome_fails_the_handshake() {
    assert_eq!(answer_hello(close().to_vec()).await.1.unwrap_err(), Error::Closed(close()));
    let cases = [
        (frame(1, &[]), "a frame before the welcome"),
        (Welcome { version: 1, ..WELCOME }.to_vec(), "another version's welcome"),
        (Vec::new(), "the message ends inside its kind"),
    ];
    for (answer, expected) in cases {
        assert_eq!(fault(answer_hello(answer).await.1.unwrap_err()), expected);
    }
}

#[tokio::test]
async fn a_faulty_message_ends_the_connection() {
    let cases = [
        (
            Message::binary(frame(2, &[])),
            "a frame's sequence ends in the byte 2, where frame 1 was due",
        ),
        (Message::binary(WELCOME.to_vec()), "a second welcome"),
        (Message::binary(vec![0x7f]), "unknown message kind 0x7f"),
        (Message::text("hello"), "a text message"),
    ];
    for (message, expected) in cases {
        let (mut relay, mut connection) = connect().await;
        relay.0.send(message).await.unwrap();
        assert_eq!(fault(connection.next().await.unwrap_err()), expected);
    }
}

#[tokio::test]
async fn an_end_without_a_close_is_the_networks_fault() {
    let (mut relay, mut connection) = connect().await;
    relay.0.send(Message::Close(None)).await.unwrap();
    let error = connection.next().await.unwrap_err();
    assert!(matches!(&error, Error::Network { detail, .. } if detail.contains("ended")), "{error}");
}

#[tokio::test]
async fn an_oversized_message_is_refused() {
    let (mut relay, mut connection) = connect().await;
    tokio::spawn(async move { relay.0.send(Message::binary(vec![0; 17 << 20])).await });
    let error = connection.next().await.unwrap_err();
    assert!(
        matches!(&error, Error::Network { detail, .. } if detail.contains("too long")),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_silent_peer_times_out() {
    let (_listener, url) = listen().await;
    let error = Connection::connect(&url, "t").await.unwrap_err();
    assert_eq!(error.to_string(), "no welcome from the relay within 10s");
}

#[tokio::test]
async fn a_relay_that_answers_no_pings_is_given_up() {
    let (_relay, mut connection) = connect().await;
    tokio::time::pause();
    let error = connection.next().await.unwrap_err();
    assert!(
        matches!(&error, Error::Timeout { detail, .. } if detail.contains("10 pings")),
        "{error}"
    );
}

#[tokio::test]
async fn an_application_that_takes_no_frames_does_not_blame_the_relay() {
    let (mut relay, mut connection) = connect().await;
    for sequence in 1..=40 {
        relay.send(frame(sequence, &[])).await;
    }
    relay.wait_for_ack(32).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(100)).await;
    tokio::time::resume();
    for sequence in 1..=40 {
        assert_eq!(connection.next().await.unwrap().header.sequence, sequence);
    }
}

#[tokio::test]
async fn a_pong_is_not_shown_to_the_application() {
    let (mut relay, mut connection) = connect().await;
    let ping = relay.receive_or_ping().await.into_data();
    let Ok(ClientMessage::Ping { number }) = ClientMessage::decode(&ping) else {
        panic!("no ping")
    };
    for number in [number, u64::MAX] {
        relay.send(Pong { number }.to_vec()).await;
    }
    relay.send(frame(1, &[])).await;
    assert_eq!(connection.next().await.unwrap().header.sequence, 1);
}

#[tokio::test]
async fn a_bad_url_says_what_is_wrong() {
    let (_listener, url) = listen().await;
    let cases = [
        (url.replace("ws://", ""), "expected ws://HOST:PORT"),
        (url.replace("ws:", "ftp:"), "expected ws://HOST:PORT"),
        (format!("{url}00000"), "the port must be a number"),
        (String::new(), "expected ws://HOST:PORT"),
    ];
    for (url, problem) in cases {
        let error = Connection::connect(&url, "t").await.unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
