//! Random and mangled bytes at every layer. The relay is a process, so that any panic shows on its
//! stderr.

use std::{io::Read, process::Stdio};

use prost::Message;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fixture::*;

fn mangle(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..=bytes.len());
        match rng.random_range(0..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.splice(at..at, [0xff; 9])),
            2 => bytes = (0..rng.random_range(0..200)).map(|_| rng.random()).collect(),
            _ if at < bytes.len() => bytes[at] = rng.random(),
            _ => bytes.push(rng.random()),
        }
    }
    bytes
}

/// A codec that sends requests exactly as given.
struct Verbatim;

impl tonic::codec::Codec for Verbatim {
    type Encode = Vec<u8>;
    type Decode = PublishResponse;
    type Encoder = Self;
    type Decoder = tonic_prost::ProstDecoder<PublishResponse>;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self::Decoder {
        Default::default()
    }
}

impl tonic::codec::Encoder for Verbatim {
    type Item = Vec<u8>;
    type Error = tonic::Status;

    fn encode(
        &mut self,
        item: Vec<u8>,
        out: &mut tonic::codec::EncodeBuf<'_>,
    ) -> Result<(), Self::Error> {
        bytes::BufMut::put_slice(out, &item);
        Ok(())
    }
}

pub async fn publish_bytes(relay: &Relay, messages: Vec<Vec<u8>>) -> Result<(), tonic::Status> {
    let mut grpc = tonic::client::Grpc::new(relay.channel.clone());
    grpc.ready().await.unwrap();
    let request = tonic::Request::new(futures_util::stream::iter(messages));
    let path = "/viewcast.v1.RelayService/Publish".parse().unwrap();
    let mut responses = grpc.streaming(request, path, Verbatim).await?.into_inner();
    soon(responses.trailers()).await.map(drop)
}

/// Runs `abuse` beside a healthy world, whose client must get every tick.
async fn survives(rounds: u64, mut abuse: impl AsyncFnMut(&Relay, &mut Rng)) {
    // A refused join would keep the rest of its garbage from being read.
    let flags = ["--limits-joins-per-second", "1000"];
    let mut relay = Relay::spawn(Relay::command().args(flags).stderr(Stdio::piped()));
    let mut stderr = relay.child().stderr.take().unwrap();
    let logs = std::thread::spawn(move || {
        let mut logs = String::new();
        stderr.read_to_string(&mut logs).map(|_| logs)
    });
    let mut game = relay.open_with([]).await;
    let mut client = relay.join("ws", 1).await;
    for seed in 2..rounds + 2 {
        println!("seed {seed}");
        abuse(&relay, &mut Rng::seed_from_u64(seed)).await;
        game.apply(tick(seed, [at(1, seed as f64)])).await;
        reach(&mut client, seed).await;
        assert_eq!(view(&client), [(1, seed as f64)]);
    }
    drop(relay);
    assert_eq!(logs.join().unwrap().unwrap(), "", "the relay panicked or logged an error");
}

#[tokio::test]
async fn from_clients() {
    survives(200, async |relay, rng| {
        let hello = hello(&relay.token(WORLD, 2).await);
        let mut messages = [hello, input(1, b"left"), ack(0), input(2, b"right")];
        let victim = &mut messages[rng.random_range(0..4)];
        *victim = mangle(rng, victim.clone());
        let mut client = relay.raw(ALL_TRANSPORTS[rng.random_range(0..3)]).await;
        // The last message is never valid, so that there is always a close to wait for.
        for message in messages.into_iter().chain([vec![]]) {
            client.send(message).await;
        }
        assert_ne!(client.closed().await.reason, CloseReason::Internal);
    })
    .await;
}

#[tokio::test]
async fn from_publishers() {
    survives(600, async |relay, rng| {
        let relations = Some(Relations { parent: Some(1), team: Some(2), ..Default::default() });
        let child = EntityUpdate { relations, ..at(2, 1.5) }.block(1, b"abc").event(3);
        let motions = Motions {
            ids: vec![1],
            positions: vec![1.5; 3],
            yaws: vec![0.5],
            ..Default::default()
        };
        let busy =
            |number| Tick { motions: Some(motions.clone()), ..scene(number, [child.clone()]) };
        let requests =
            [open_request(world("mangled")), tick_request(busy(1)), tick_request(busy(2))];
        let mut messages = requests.map(|request| request.encode_to_vec());
        let victim = &mut messages[rng.random_range(0..3)];
        *victim = mangle(rng, victim.clone());
        if let Err(status) = publish_bytes(relay, messages.into()).await {
            let expected = [Code::InvalidArgument, Code::ResourceExhausted];
            assert!(expected.contains(&status.code()), "{status}");
        }
    })
    .await;
}

#[tokio::test]
async fn below_the_messages() {
    let upgrade = "GET /v1/watch HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    survives(150, async |relay, rng| {
        let port =
            [relay.control, relay.clients, relay.clients, relay.admin][rng.random_range(0..4)];
        let greeting = ["", upgrade, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"][rng.random_range(0..3)];
        let frame = b"\x82\x83mask\x11\x01\x00\0\0\0\x04\0\0\0\0\0".to_vec();
        let mut socket = TcpStream::connect(port).await.unwrap();
        socket.write_all(greeting.as_bytes()).await.unwrap();
        // The relay may hang up at any point from here on.
        if greeting == upgrade {
            let _ = soon(socket.read(&mut [0; 1024])).await;
        }
        let _ = socket.write_all(&mangle(rng, frame)).await;
        let _ = socket.shutdown().await;
        let _ = soon(socket.read(&mut [0; 1024])).await;
    })
    .await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_message_that_would_swell_a_hundredfold_is_refused_undecoded() {
    let relay = Relay::spawn(&mut Relay::command());
    // These bytes are two million empty entities: field 5 of a tick, which is field 2 of the
    // request.
    let entities = [5 << 3 | 2, 0].repeat(2_000_000);
    let mut message = vec![2 << 3 | 2];
    prost::encode_length_delimiter(entities.len(), &mut message).unwrap();
    message.extend(entities);
    let before = relay.memory("VmHWM");
    let outcome =
        publish_bytes(&relay, vec![open_request(world(WORLD)).encode_to_vec(), message]).await;
    assert_refused(outcome, Code::ResourceExhausted, &["2000000", "500000"]);
    let grown = relay.memory("VmHWM") - before;
    assert!(grown < 2_000_000 * size_of::<EntityUpdate>() / 8, "it grew by {grown} bytes");
}
